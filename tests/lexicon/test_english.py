import pytest

from phonokern.formats.records import Pronunciation
from phonokern.lexicon.cmudict import cmudict_phones
from phonokern.lexicon.dictionary import prepare_dictionary
from phonokern.lexicon.english import ENGLISH_PHONES, english_lexicon
from phonokern.lexicon.english_g2p import JointSequenceModel, cmudict_entries
from phonokern.lexicon.numbers import readings
from phonokern.lexicon.storage import dump_dictionary, load_dictionary
from phonokern.lexicon.tokens import Tokeniser


def said(text, lexicon=None):
    lexicon = lexicon or english_lexicon()
    ((_, (key,)),) = Tokeniser(lexicon).words(text)
    return [" ".join(way.phones) for way in lexicon[key]]


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("Read,", ["R EH1 D", "R IY1 D"]),
        ("naïve", ["N AY2 IY1 V"]),
        ("giraffe’s", ["JH ER0 AE1 F S"]),
        ("jumpin'", ["JH AH1 M P IH0 N"]),
        ("2nd", ["S EH1 K AH0 N D"]),
    ],
)
def test_words_have_their_stress_marks(word, phones):
    assert said(word) == phones


@pytest.mark.parametrize(
    ("token", "wanted"),
    [
        ("1984", "nineteen eighty four|one thousand nine hundred and eighty four"),
        ("2005", "two thousand and five|twenty oh five"),
        ("150", "one hundred fifty|a hundred and fifty|one fifty"),
        ("1,000,000", "one million|a million"),
        ("23rd", "twenty third"),
        ("5", "five|fifth"),
        ("'80s", "eighties"),
        ("3.14", "three point one four"),
        ("$1", "one dollar|a dollar"),
        ("£3.50", "three pounds and fifty pence|three fifty"),
        ("$2.5 million", "two point five million dollars"),
        ("12%", "twelve percent"),
        ("10:05pm", "ten oh five p. m."),
        ("2½", "two and a half"),
        ("3/4", "three quarters"),
        ("10-12", "ten to twelve"),
        ("-4", "minus four"),
        ("555-0199", "five five five oh one nine nine"),
        ("5km", "five kilometers"),
        ("b12", "b. twelve"),
    ],
)
def test_numbers_are_read_out_in_each_usual_way(token, wanted):
    assert set(wanted.split("|")) <= set(readings(token))
    for reading in wanted.split("|"):
        phones = " ".join(p for word in reading.split() for p in cmudict_phones(word)[0])
        assert phones in said(token)


def test_a_number_keeps_its_spelling_and_is_not_unknown():
    words = Tokeniser(english_lexicon()).words("In 1984, the U.S. paid $5 million (3.5%). Zorbing!")
    known = ["In", "1984", "the", "U.S.", "paid", "$5 million", "3.5%"]
    assert [word.spelling for word in words if word.keys] == known
    assert [word.spelling for word in words if not word.keys] == ["Zorbing"]


def test_new_words_are_guessed_with_stress_and_initials_by_their_names():
    guesses = english_lexicon().guesses
    assert guesses("zorbing")[0].phones == ("Z", "AO1", "R", "B", "IH0", "NG")
    assert " ".join(guesses("XQJ")[0].phones) == "EH1 K S K Y UW1 JH EY1"
    assert guesses("да") == []


def test_a_model_of_an_eighth_of_cmudict_says_many_other_words_exactly():
    entries = cmudict_entries()
    assert {phone for _, phones in entries for phone in phones} <= set(ENGLISH_PHONES)
    model, held = JointSequenceModel.train(entries[::8]), entries[4::800]
    assert sum(phones in model.pronounce(word) for word, phones in held) > 0.5 * len(held)


def test_a_user_s_arpabet_entries_go_before_cmudict_and_a_model_keeps_both():
    own = prepare_dictionary({"tomato": [Pronunciation(("T", "AH0", "M", "AA1", "T", "OW0"))]})
    stored = dump_dictionary(english_lexicon().replaced_by(own))
    assert list(stored["lexicon"]) == ["tomato"]
    assert said("tomato", load_dictionary(stored)) == ["T AH0 M AA1 T OW0"]
    assert said("cat", load_dictionary(stored)) == ["K AE1 T"]
    in_ipa = prepare_dictionary({"chat": [Pronunciation(("ʃ", "a"))]})
    assert english_lexicon().replaced_by(in_ipa).key("cat") is None
