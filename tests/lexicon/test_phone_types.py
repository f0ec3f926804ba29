import pytest

from phonokern.lexicon.phone_types import PhoneSet


@pytest.mark.parametrize(
    "pairs",
    [
        "AH0:vowel ER1:vowel OY2:vowel Y:glide V:fricative CH:affricate NG:nasal T:stop L:liquid",
        "ax-h:vowel ix:vowel aw:vowel tcl:stop t:stop dx:flap en:nasal hv:fricative q:stop",
        "aː:vowel ɛ̃:vowel aj:vowel y:vowel t͡ʃ:affricate kʷ:stop mb:stop ɬ:fricative ka:other",
        "{:vowel V:vowel @:vowel 3':vowel S:fricative tS:affricate",
        "á:vowel ω:vowel ы:vowel ш:fricative FLEECE:other",
    ],
)
def test_labels_are_understood_in_their_own_alphabet(pairs):
    expected = dict(pair.split(":") for pair in pairs.split())
    assert PhoneSet([*expected, "", "sil", "spn", "[cough]"]).types == expected


def test_the_user_can_name_the_vowels():
    found = PhoneSet(["á", "y", "r", "s"], vowels=["a", "r"]).types
    assert found == {"á": "vowel", "y": "other", "r": "vowel", "s": "fricative"}


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("AH0 B AW1 T IY2", [0, None, 1, None, 2]),
        ("ə ˈb aʊ t ˌi", [0, None, 1, None, 2]),
        ("m a1 m a2", [None] * 4),  # tones
    ],
)
def test_stress_is_read_only_where_it_is_marked(word, expected):
    assert PhoneSet(word.split()).stresses(word.split()) == expected
