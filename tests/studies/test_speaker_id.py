import shutil
from pathlib import Path

import pytest

import phonokern
from phonokern.core.errors import FileError
from phonokern.studies.speaker_id import protocol, run

VOICES = Path(phonokern.__file__).parent / "demo_corpus" / "test"


def test_no_trial_is_part_of_an_enrolment():
    for enrolment, trials in protocol(VOICES).values():
        assert (enrolment.duration, {trial.duration for trial in trials}) == (10, {1})
        heard = enrolment.samples.tobytes()
        assert not any(trial.samples[:4000].tobytes() in heard for trial in trials)


def test_the_kernel_systems_tell_two_unlike_voices_apart(tmp_path):
    for voice in ("voice09", "voice10"):
        shutil.copytree(VOICES / voice, tmp_path / voice)
    accuracies = {name: accuracy.value for name, accuracy, _ in run(tmp_path, 600).table.rows}
    assert len(accuracies) == 13
    assert min(value for name, value in accuracies.items() if "GMM" not in name) > 85


def test_one_speaker_is_too_few():
    with pytest.raises(FileError, match="two speakers or more"):
        protocol(VOICES / "voice09")
