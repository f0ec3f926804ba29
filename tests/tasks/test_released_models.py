"""A model of each released format, trained on the demo corpus, keeps giving the same results."""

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


@pytest.mark.parametrize("version", [1])
def test_a_released_model_opens_whole_and_gives_the_same_results(version, tmp_path):
    path = MODELS / f"format{version}.model"
    model = phonokern.SpeechModel.load(path)
    expected, found = json.loads(path.with_suffix(".json").read_text("utf-8")), results(model)
    assert found.keys() == expected.keys()
    for name, rows in expected.items():
        assert [row[2] for row in found[name]] == [row[2] for row in rows]
        times = [[time for row in side for time in row[:2]] for side in (found[name], rows)]
        assert times[0] == pytest.approx(times[1], abs=0.011)  # processors round differently
    model.save(tmp_path / "again")
    assert phonokern.SpeechModel.load(tmp_path / "again").digest() == model.digest()
