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


@pytest.mark.parametrize(
    ("text", "label", "expected"),
    [
        ("yá moyo nyama kyéma ay", "y", "glide"),
        ("y y y ya yo mayo hay", "y", "glide"),  # Spanish
        ("ty lyn nyaʒ ʁy", "y", "vowel"),  # French in IPA
        ("yksi työ käy syksy löytää", "y", "vowel"),  # Finnish
        ("ty dobrý ya", "ý", "vowel"),
        ("cwm bwrdd drwg twp cwch wedi", "w", "vowel"),  # Welsh
        ("wa kwa two wrap", "w", "glide"),
        ("v v v v v vlk voda", "v", "fricative"),  # Czech
    ],
)
def test_a_letter_is_a_vowel_if_it_stands_where_vowels_do(text, label, expected):
    words = text.split()
    assert PhoneSet("".join(words), words=words).types[label] == expected


def test_a_label_of_no_known_sound_may_be_the_vowel_of_its_word():
    assert PhoneSet(["w", "FLEECE"], words=[["w", "FLEECE"]] * 9).types["w"] == "glide"


def test_only_a_set_that_leaves_room_for_doubt_is_a_guess():
    sets = ["y a", "ы т", "j w v ˈa ə", "Y W AA1", "y w aa iy"]
    found = [PhoneSet(one.split(), words=[one.split()]).is_guess for one in sets]
    assert found == [True, True, False, False, False]
    assert PhoneSet("ya", ["y", "a"], ["ya"]).types["y"] == "vowel"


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
