"""A model of each format, trained on the demo corpus, keeps giving the same results."""

import json
from pathlib import Path

import pytest

import phonokern
from phonokern.tasks.demo import CORPUS

MODELS = Path(__file__).resolve().parents[1] / "models"
RECORDING = CORPUS / "train" / "voice01" / "voice01_01.flac"
TIMED = CORPUS / "test" / "voice09" / "voice09_01.flac"


def results(model):
    """As stored beside each model."""
    found = {
        "align": phonokern.align(model, RECORDING),
        "recognize": phonokern.recognize(model, RECORDING),
        "classify": phonokern.classify(model, TIMED),
    }
    return {
        f"{task} {tier.name}": [list(row[:3]) for row in tier.intervals]
        for task, one in found.items()
        for annotation in one.annotations.values()
        for tier in annotation.tiers
    }


# Processors round differently, and more so in the encoder's 8-bit arithmetic.
@pytest.mark.parametrize(("version", "seconds", "other_classes"), [(1, 0.011, 0), (2, 0.025, 2)])
def test_a_released_model_opens_whole_and_gives_the_same_results(
    version, seconds, other_classes, tmp_path, request
):
    if version > 1:
        request.getfixturevalue("encoder")
    path = MODELS / f"format{version}.model"
    model = phonokern.SpeechModel.load(path)
    expected, found = json.loads(path.with_suffix(".json").read_text("utf-8")), results(model)
    assert found.keys() == expected.keys()
    for name, rows in expected.items():
        changed = sum(new[2] != old[2] for new, old in zip(found[name], rows, strict=True))
        assert changed <= (other_classes if name.startswith("classify") else 0)
        times = [[time for row in side for time in row[:2]] for side in (found[name], rows)]
        assert times[0] == pytest.approx(times[1], abs=seconds)
    model.save(tmp_path / "again")
    assert phonokern.SpeechModel.load(tmp_path / "again").digest() == model.digest()
