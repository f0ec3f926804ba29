"""A model is a container of optional parts, each with its own front end."""

import shlex
from collections import Counter

import pytest
from click.testing import CliRunner

import phonokern
from phonokern.cli.main import main
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.tasks.demo import CORPUS

TRAIN, LEXICON = CORPUS / "train" / "voice01", CORPUS / "lexicon.dict"
TIMED = CORPUS / "test" / "voice09" / "voice09_01.flac"
USES = {
    "aligner": phonokern.align,
    "recognizer": phonokern.recognize,
    "classifier": phonokern.classify,
}


@pytest.mark.parametrize("name", USES)
def test_one_part_works_alone_and_the_others_are_named_as_missing(name):
    model = phonokern.train(TRAIN, lexicon=LEXICON, only=name).model
    assert USES[name](model, TIMED).annotations
    for other in USES.keys() - {name}:
        with pytest.raises(phonokern.PhonokernError, match=f"has no {other}.*--only {other}"):
            USES[other](model, TIMED)


def test_the_advised_command_adds_the_part_and_keeps_the_others(tmp_path):
    path = tmp_path / "my model"
    aligner = phonokern.train(
        TRAIN, path, lexicon=LEXICON, only=["aligner"], encoder="none"
    ).model.parts["aligner"]
    with pytest.raises(phonokern.PhonokernError) as refusal:
        phonokern.recognize(path, TIMED)
    command = shlex.split(str(refusal.value).split("`")[1])[1:]
    command = [str(TRAIN) if word == "CORPUS" else word for word in command]
    assert CliRunner().invoke(main, command).exit_code == 0
    model = phonokern.SpeechModel.load(path)
    assert set(model.parts) == {"aligner", "recognizer"}
    assert all((model.parts["aligner"][name] == array).all() for name, array in aligner.items())


@pytest.mark.parametrize("options", [{"only": "aligner,x"}, {"only": "aligner", "acoustic": "gmm"}])
def test_a_wrong_part_or_a_setting_of_an_absent_part_is_refused(options):
    with pytest.raises(phonokern.PhonokernError, match="--only"):
        phonokern.train(TRAIN, **options)


def test_training_computes_no_features_twice(monkeypatch):
    reads, read = Counter(), CepstralFrontEnd.read

    def counted(front_end, segment, **options):
        reads[front_end, segment.path] += 1
        return read(front_end, segment, **options)

    monkeypatch.setattr(CepstralFrontEnd, "read", counted)
    phonokern.train(TRAIN, lexicon=LEXICON, encoder="none", jobs=1)
    assert set(reads.values()) == {1}
