import pytest

from phonokern.corpus.words import fold, is_noise, is_silence
from phonokern.formats.records import Pronunciation
from phonokern.lexicon.dictionary import fold_lexicon
from phonokern.lexicon.tokens import Tokeniser

ENTRIES = (
    "No no. dr. 'tis tis don't l' eau john 's s well known sea-lion café [noise] 7 ?a kʼa today"
)
SPELLER = Tokeniser(fold_lexicon({word: [Pronunciation(("x",))] for word in ENTRIES.split()}))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("“NO.” Dr. — Don’t!", [("NO", "no"), ("Dr.", "dr."), ("Don’t", "don't")]),
        ("'Tis 'well', cafe\u0301", [("'Tis", "'tis"), ("well", "well"), ("café", "café")]),
        ("l’eau, John's", [("l’eau", "l'+eau"), ("John's", "john+'s")]),
        (
            "well-known Sea‑lion to-day",
            [("well-known", "well+known"), ("Sea‑lion", "sea-lion"), ("to-day", "today")],
        ),
        ("well--no,known…7", [("well", "well"), ("no", "no"), ("known", "known"), ("7", "7")]),
        (
            "well[Noise], <door slams>",
            [("well", "well"), ("[Noise]", "[noise]"), ("<door slams>", "")],
        ),
        ("(well known) (laughs).", [("well", "well"), ("known", "known"), ("(laughs)", "")]),
        ("<s> ?a k'a <sil> </s>", [("?a", "?a"), ("k'a", "kʼa")]),
        (
            "Zork, well-zork 1,000 & 'a'ole",
            [("Zork", ""), ("well-zork", ""), ("1,000", ""), ("&", ""), ("'a'ole", "")],
        ),
    ],
)
def test_transcripts_as_people_type_them(text, wanted):
    assert [(word.spelling, "+".join(word.keys)) for word in SPELLER.words(text)] == wanted


def test_words_that_fold_together_pool_their_pronunciations():
    one, two = Pronunciation(("a",)), Pronunciation(("b",))
    assert fold_lexicon({"live~n": [one], "live~v": [two, one]}) == {"live": [one, two]}
    assert fold("İ\u00adSTE\u0301") == "isté"


def test_silences_and_noises():
    assert all(map(is_silence, ["", "SIL", "h#", "<eps>"]))
    assert not any(map(is_silence, ["s", "spn"]))
    assert [is_noise(word) for word in ("{cough}", "++UM++", "cough")] == [True, True, False]
