import kaldialign
import pytest

from phonokern.formats.lexicon import read_lexicon
from phonokern.formats.records import Pronunciation
from phonokern.lexicon.dictionary import fold_lexicon
from phonokern.lexicon.g2p import G2P
from phonokern.lexicon.letters import letters
from phonokern.lexicon.phonology import nearest_phone
from phonokern.search.hmm import FILLER
from phonokern.search.vocabulary import Vocabulary

ENTRIES = "ship SH IH P,shop SH AA P,sip S IH P,hit HH IH T,pot P AA T,top T AA P,"
ENTRIES += "fox F AA K S,fix F IH K S,fit F IH T"
LEXICON = {w: [Pronunciation(tuple(p))] for w, *p in map(str.split, ENTRIES.split(","))}


@pytest.mark.parametrize(
    ("word", "phones"),
    [("shot", "SH AA T"), ("six", "S IH K S"), ("híp", "HH IH P"), ("zip", ""), ("r2", "")],
)
def test_a_word_is_said_like_those_that_are_spelled_like_it(word, phones):
    assert G2P(LEXICON).pronounce(word) == tuple(phones.split())


@pytest.mark.parametrize(
    ("word", "phones"),
    [("tʰaː-n", "tʰ aː n"), ("ˈt͡ʃɛ̃", "t͡ʃ ɛ̃"), ("ʻae", "ʻ a e"), ("да", "д а")],
)
def test_letters_keep_their_diacritics_and_ties(word, phones):
    assert letters(word) == tuple(phones.split())


def test_nothing_is_predicted_from_a_dictionary_of_syllabic_signs():
    assert G2P({"馬": [Pronunciation(("m", "a", "3"))]}).pronounce("媽") == ()


def test_an_unknown_word_may_be_its_guess_or_the_filler_but_a_noise_only_the_filler():
    vocabulary = Vocabulary(["sil", "spn", "SH", "AA", "T"], LEXICON)
    found = map(vocabulary.pronunciations, vocabulary.tokeniser.words("Shot [pop] 42"))
    filler = (FILLER,)
    assert [[way[0] for way in ways] for ways in found] == [[(2, 3, 4), filler], [filler], [filler]]


@pytest.mark.parametrize(
    ("label", "phones", "alike"),
    [
        ("ʂ", "a t ʃ m", "ʃ"),
        ("ɔː", "i o s n", "o"),
        ("AO1", "IY0 EH1 S AA0 ZH", "AA0"),
        ("с", "a s m", "s"),
    ],
)
def test_an_unheard_phone_is_likened_to_its_nearest_kin(label, phones, alike):
    assert phones.split()[nearest_phone(label, phones.split())] == alike


def test_most_phones_of_held_out_english_words_are_predicted(shared_data):
    lexicon = fold_lexicon(read_lexicon(shared_data / "librispeech" / "lexicon.dict"))
    held = {word: lexicon.pop(word)[0].phones for word in sorted(lexicon)[::20]}
    g2p = G2P(lexicon)
    errors = sum(kaldialign.edit_distance(p, g2p.pronounce(w))["total"] for w, p in held.items())
    assert errors / sum(map(len, held.values())) < 0.17
