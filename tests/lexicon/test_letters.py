import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonokern.corpus.words import fold
from phonokern.formats.records import Pronunciation
from phonokern.lexicon.ipa import as_ipa, base_label
from phonokern.lexicon.letters import graphemes, spellings
from phonokern.lexicon.phonology import feature_matrix, nearest_phone, part_features
from phonokern.lexicon.storage import load_dictionary
from phonokern.lexicon.tokens import Tokeniser


def spelled(text, lexicon=None):
    tokeniser = Tokeniser(lexicon or {})
    ways = (
        tokeniser.lexicon[w.keys[0]][0].phones if w.keys else "∅" for w in tokeniser.words(text)
    )
    return " | ".join(map(" ".join, ways))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("'aina pu’u ali'i", "' a i n a | p u ' u | a l i ' i"),
        ("k'ak' a'", "k' a k' | a '"),
        ("‘na ma’ 'a, ma.' 'an", "n a | m a | a | m a | ' a n"),
        ("alo:ha lani:", "a l o: h a | l a n i:"),
        ("said: no", "s a i d | n o"),
        ("wo3 xi1an1 pu7u 7a", "w o3 | x i1 a n1 | p u 7 u | 7 a"),
        ("ma˥˩ ma⁵⁵ ³ma", "m a˥˩ | m a⁵⁵ | ³m a"),
        ("pa?an? ka.ta", "p a ? a n | k a t a"),
        ("?a !a ¿a?", "? a | ! a | a"),
        ("ᵐbaⁿda dⁿa😀", "ᵐb a ⁿd a | dⁿ a"),
        ("42 [cough]", "∅ | ∅"),
        ("ILIK ışık", "ı l ı k | ı ş ı k"),
        ("KIM", "k i m"),
        ("오늘", "\u1169 \u1102 \u1173 \u11af"),
        ("دَرَّسَ", "د \u064e رّ \u064e س \u064e"),
        ("हम हैं अच्\u200dछा", "ह अ म | ह ै ं | अ च् छ ा"),
        ("เมา", "ม เ า"),
    ],
)
def test_without_a_dictionary_every_letter_and_mark_is_kept(text, wanted):
    assert spelled(text) == wanted


def test_the_audio_chooses_among_an_indic_word_s_unwritten_vowels():
    ways = ["".join(way) for way in spellings("समझना")]
    assert ways == ["सअमअझअना", "सअमअझना", "समझना"]


def test_a_final_apostrophe_may_be_a_glottal_stop_or_only_a_mark():
    assert spellings("na'") == [("n", "a", "'"), ("n", "a'")]
    assert as_ipa(["a'", "k'"]) == ["a", "kʼ"]


def test_a_model_of_whole_syllables_spells_new_words_with_those_that_it_has():
    lexicon = load_dictionary({"lexicon": {"오늘": [Pronunciation(("오", "늘"))]}})
    assert spelled("오늘 늘오 가", lexicon) == "오 늘 | 늘 오 | \u1100 \u1161"


@given(st.text())
def test_graphemes_join_to_give_the_word(word):
    assert "".join(graphemes(fold(word))) == fold(word)


def test_graphemes_hold_their_marks():
    assert graphemes("t͡ʃʰɛ̃́-k'a") == ("t͡ʃʰ", "ɛ̃́", "-", "k", "'", "a")


def test_tone_and_stress_do_not_make_another_phone():
    same = {
        "a": "á à ǎ â ā a3 a⁵⁵ a˥˩ ˈa",
        "AA": "AA0 AA1",
        "ε": "έ",
        "n": "ń",
        "ã": "ã́",
        "aː": "áː",
    }
    assert {base: set(map(base_label, labels.split())) for base, labels in same.items()} == {
        base: {base} for base in same
    }
    others = ["š", "ć", "й", "ä", "7", "a:", "kʼ", "sil"]
    assert list(map(base_label, others)) == others


@pytest.mark.parametrize(
    ("labels", "ipa"),
    [
        ("AA1 AH0 AH1 NG Y", "ɑ ə ʌ ŋ j"),
        ("@ S tS i: t_h {", "ə ʃ tʃ iː tʰ æ"),
        ("á š ñ ng ' k' 7 ω", "a ʃ ɲ ŋ ʔ kʼ ʔ ɔ"),
        ("б ж я θ ბ", "b ʒ ja θ b"),
        ("ख ा ب \u0650 \u1100 \u1161 か", "kʰ a b i g a ka"),
    ],
)
def test_labels_of_any_script_are_read_as_ipa(labels, ipa):
    assert as_ipa(labels.split()) == ipa.split()


@pytest.mark.parametrize(
    ("label", "alike"),
    [
        ("म", "M"),
        ("\u1175", "IY1"),
        ("ش", "SH"),
        ("č", "CH"),
        ("ώ", "AO1"),
        ("pʰ", "P"),
        ("ს", "S"),
    ],
)
def test_a_letter_of_any_script_finds_its_english_kin(label, alike):
    phones = ["AA1", "AO1", "IY1", "UW1", "B", "CH", "K", "M", "N", "P", "S", "SH", "T"]
    assert phones[nearest_phone(label, phones, version=2)] == alike


def test_diacritics_have_their_meaning_in_version_2_alone():
    start, _, end = part_features(["ᵐb"], version=2)
    assert start["nasal"] > 0 == end.get("nasal", 0)
    assert "nasal" in part_features(["ã"], version=2)[1]
    assert "nasal" not in part_features(["ã"])[1]
    assert np.array_equal(*feature_matrix(["á", "a3"], version=2))
