"""Spelling rules and letters, from the command line to the phones of a result."""

import logging
from pathlib import Path

import pytest
from click.testing import CliRunner
from recordings import put

import phonokern
from phonokern.cli.main import main
from phonokern.formats.records import Pronunciation
from phonokern.lexicon.dictionary import Dictionary, prepare_dictionary
from phonokern.lexicon.warnings import spelling_warnings
from phonokern.tasks.demo import CORPUS as DEMO

VOICE = Path(DEMO) / "train" / "voice01"
AUDIO = VOICE / "voice01_01.flac"
RULES = "".join(f"{letter}\t{letter.upper()}\n" for letter in "abcdefghijklmnopqrstuvwy")
RULES += "sh\tʃ\nx\tK S\n"


def labels(results, tier):
    return [row.label for row in results.annotation.tier(tier).intervals if row.label]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spelling")
    table = put(folder / "rules.txt", RULES + "z\tS\n")
    arguments = ["train", VOICE, folder / "m", "--only", "aligner", "--g2p", table]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    table.unlink()
    return folder / "m"


def test_a_model_keeps_its_rules_and_a_new_word_is_not_unknown(model):
    results = phonokern.align(model, AUDIO, text="Shox mesh")
    assert labels(results, "phones") == ["ʃ", "O", "K", "S", "M", "E", "ʃ"]
    assert "unknown word" not in {check.kind for check in results.checks}


def test_other_rules_replace_the_model_s_even_for_the_words_of_its_training(model):
    word = min(phonokern.SpeechModel.load(model).lexicon, key=len)
    results = phonokern.align(model, AUDIO, text=word, g2p={word: "A B"})
    assert labels(results, "phones") == ["A", "B"]


def test_a_letter_that_no_rule_covers_is_named(model, caplog):
    with caplog.at_level(logging.WARNING, "phonokern"):
        phonokern.align(model, AUDIO, text="niño 12")
    assert "covers ñ (as in niño);" in caplog.text
    (warning,) = phonokern.check(AUDIO, text="Zoo", g2p={"o": "o"}).warnings
    assert "covers z (as in Zoo);" in warning.cause


@pytest.mark.parametrize("separator", ["\t", " -> "])
def test_rules_given_as_a_dictionary_are_pointed_to_their_option(tmp_path, separator):
    table = put(tmp_path / "rules.txt", RULES.replace("\t", separator))
    for command in (["train", VOICE, tmp_path / "m"], ["check", VOICE]):
        result = CliRunner().invoke(main, [*map(str, command), "--lexicon", str(table)])
        assert result.exit_code == 1
        assert "rules.txt: lists letters and their sounds" in result.stderr
        assert "--g2p" in result.stderr


def test_a_dictionary_of_short_words_is_no_rule_table():
    lexicon = {word: [Pronunciation((word,))] for word in ("a", "b", "ab")}
    assert [w.name for w in phonokern.check(AUDIO, lexicon, text="a b ab ba").unknown_words] == [
        "ba"
    ]


def test_words_that_an_older_model_spells_without_a_letter_are_named():
    older = Dictionary({"pu'u": [Pronunciation(tuple("puu"))]}, spells=True)
    (warning,) = spelling_warnings(phonokern.read_corpus(AUDIO, text="pu’u"), older)
    assert "pu'u (p u u)" in warning.cause


def test_an_entry_with_a_space_is_one_word_of_a_language_model(tmp_path):
    lexicon = put(tmp_path / "d", "new york\tn u\nin\ti n\n")
    phonokern.lm(put(tmp_path / "t.txt", "in New York\n"), tmp_path / "m.arpa", lexicon=lexicon)
    words = phonokern.read_arpa(tmp_path / "m.arpa").vocabulary
    assert set(map(prepare_dictionary(lexicon).key, words)) == {None, "in", "new york"}
