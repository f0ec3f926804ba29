"""Speaker and SVM models of each format keep giving the answers they gave.

Each speaker model has a few seconds of two demo voices, and the SVMs were trained on made-up
rows. The JSON file beside each model holds the answers of the version that wrote it.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from phonokern.formats.model_file import read_model
from phonokern.speakers.model import SpeakerModel
from phonokern.tasks.demo import CORPUS
from phonokern.tasks.speakers import KIND, enroll, identify
from phonokern.tasks.svm_files import svm_predict

MODELS = Path(__file__).resolve().parents[1] / "models"
SPEAKERS = MODELS / "format1_speakers.model"
VOICES = CORPUS / "train"


def released_answers(model):
    return json.loads(model.with_suffix(".json").read_text("utf-8"))


def speaker_model(path):
    metadata, arrays = read_model(path, KIND)
    return SpeakerModel.from_arrays(metadata["speakers"], arrays)


@pytest.mark.parametrize("version", [1, 2])
def test_a_speaker_model_gives_the_answers_it_gave(version):
    model = MODELS / f"format{version}_speakers.model"
    for name, (speaker, probability) in released_answers(model).items():
        (answer,) = identify(model, VOICES / name).answers
        assert answer.speaker == speaker
        assert answer.probability == pytest.approx(probability, abs=1e-3)


def test_a_speaker_can_be_enrolled_into_an_old_model(tmp_path):
    model = Path(shutil.copy(SPEAKERS, tmp_path))
    (tmp_path / "new" / "voice07").mkdir(parents=True)
    for path in sorted((VOICES / "voice07").glob("*.flac"))[:2]:
        shutil.copy(path, tmp_path / "new" / "voice07")
    assert enroll(tmp_path / "new", model).enrolled == ("voice07",)
    for voice in ("voice01", "voice02", "voice07"):
        (answer,) = identify(model, VOICES / voice / f"{voice}_11.flac").answers
        assert answer.speaker == voice
    old, new = speaker_model(SPEAKERS), speaker_model(model)
    assert (new.settings, new.calibration) == (old.settings, old.calibration)
    np.testing.assert_array_equal(new.voices["voice01"].runs, old.voices["voice01"].runs)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("kind", "suffix"), [("dense", "csv"), ("sparse", "svm")])
def test_an_svm_model_gives_the_answers_it_gave(version, kind, suffix, tmp_path):
    model = MODELS / f"format{version}_svm_{kind}.model"
    expected, rows = released_answers(model), tmp_path / f"rows.{suffix}"
    rows.write_text("\n".join(expected["rows"]) + "\n", "utf-8")
    found = svm_predict(model, rows, probabilities=bool(expected["probabilities"]))
    assert found.labels.tolist() == expected["labels"]
    if expected["probabilities"]:
        np.testing.assert_allclose(found.probabilities, expected["probabilities"], atol=1e-4)
