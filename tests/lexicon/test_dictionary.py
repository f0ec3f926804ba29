import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonokern.evaluation.tokens import WordSplitter
from phonokern.formats.records import Pronunciation
from phonokern.lexicon.dictionary import Dictionary, prepare_dictionary
from phonokern.lexicon.english import english_lexicon
from phonokern.lexicon.tokens import Tokeniser


def numbered(entries):
    """A dictionary in which each entry's one phone is its place among the entries."""
    return prepare_dictionary(
        {w: [Pronunciation((str(n),))] for n, w in enumerate(entries.split("|"))}
    )


def found(lexicon, text):
    return " ".join(
        f"{word}=" + "+".join("/".join(way.phones[0] for way in lexicon[key]) for key in keys)
        for word, keys in Tokeniser(lexicon).words(text)
    )


@pytest.mark.parametrize(
    ("entries", "text", "wanted"),
    [
        ("Tin|tin|baD|bad", "Tin tin, baD bad TIN", "Tin=0 tin=1 baD=2 bad=3 TIN=1/0"),
        ("Tin|tin|can", "Tin-can tin-can", "Tin-can=0+2 tin-can=1+2"),
        ("t`a|t'a", "t`a t'a", "t`a=0 t'a=1"),
        ("k{t|bl{k|n}U", "k{t bl{k n}U. {cough}", "k{t=0 bl{k=1 n}U=2 {cough}="),
        ("<in|Da|>an", "<in Da >an <door slams>", "<in=0 Da=1 >an=2 <door slams>="),
        ("a{b}c|[x]y|(h)", "a{b}c [x]y (h) [z]", "a{b}c=0 [x]y=1 (h)=2 [z]="),
        ("s|i:|?|S|...|;", "s i: ? S ! ... ;", "s=0 i:=1 ?=2 S=3 ...=4 ;=5"),
        ("a,b|c/d|u.s.|r2d2|7", "“a,b” c/d U.S. R2D2 7.", "a,b=0 c/d=1 U.S.=2 R2D2=3 7=4"),
        ("new|new york|new york city", "New  York City, new york.", "New York City=2 new york=1"),
        ("new|york|new york", "new, york", "new=0 york=1"),
        ("ılık|ilik|istanbul", "ILIK İLİK Ilık İstanbul", "ILIK=0 İLİK=1 Ilık=0 İstanbul=2"),
        ("ILIK|İLİK", "ılık ilik", "ılık=0 ilik=1"),
        ("it|is", "IT Is", "IT=0 Is=1"),
        ("straße|καλός", "STRASSE ΚΑΛΟΣ", "STRASSE=0 ΚΑΛΟΣ=1"),
        ("мама|мой|ёж", "ма́ма мои еж", "ма́ма=0 мои= еж=2"),
        ("за́мок|замо́к|мука́", "замок замо́к му́ка", "замок=0/1 замо́к=1 му́ка="),
        ("كتب|دَرْس", "كَتَبَ درس كـتب", "كَتَبَ=0 درس=1 كـتب=0"),
        ("שלום", "שָׁלוֹם", "שָׁלוֹם=0"),
        ("bísí", "bisi", "bisi="),
        ("अच्छा|می\u200cروم", "अच्\u200dछा میروم", "अच्\u200dछा=0 میروم=1"),
        ("我们|今天|去|学校|学", "我们今天去学校。", "我们=0 今天=1 去=2 学校=3"),
        ("研究|研究生|生命|起源", "研究生命起源", "研究=0 生命=2 起源=3"),
        ("我|用|iphone", "我用iPhone拍照，我", "我=0 用=1 iPhone=2 拍照= 我=0"),
        ("我|用", "我“用”我", "我=0 用=1 我=0"),
        ("ฉัน|กิน|ข้าว|ข", "ฉันกินข้าว", "ฉัน=0 กิน=1 ข้าว=2"),
        ("a|b|ab", "abab", "abab="),
    ],
)
def test_the_dictionary_decides_before_any_clean_up(entries, text, wanted):
    assert found(numbered(entries), text) == wanted


def test_spellings_that_are_said_alike_are_one_word():
    ways = [Pronunciation(("x",))]
    assert prepare_dictionary({"The": ways, "THE": ways}) == {"the": ways}


@pytest.mark.parametrize(
    ("reference", "labels"),
    [
        ("alo:ha lani:", "alo:ha|lani:"),
        ("ILIK ışık", "ILIK|ışık"),
        ("我们今天去学校。", "我们|今天|去|学校"),
        ("We saw New York.", "We|saw|New York"),
        ("<in Da $i si >an", "<in|Da|$i|si|>an"),
        ("k{t bl{k n}U", "k{t|bl{k|n}U"),
        ("He said: 'don't go.'", "He|said|don't|go"),
    ],
)
def test_a_transcript_and_its_aligned_words_are_scored_as_the_same(reference, labels):
    scored = WordSplitter().scored
    units = [unit for label in labels.split("|") for unit in scored(label, reference, False)]
    assert units == scored(reference, reference, False)
    assert len(units) >= len(labels.split("|"))


def test_a_language_model_counts_the_dictionary_s_entries():
    split = WordSplitter(numbered("Tin|tin|new york|我们|去"))
    assert split("Tin tin New York 我们去 zork") == [
        "Tin",
        "tin",
        "new york",
        "我们",
        "去",
        "<unk>",
    ]


LEXICONS = [
    Dictionary(),
    numbered("a|A|a b|我|?|<a|ı|за́|'a"),
    prepare_dictionary({}, {"a": "a", "'": "ʔ", "b": "", "7": "ʔ", ":": "ː"}),
    english_lexicon(),
]


@settings(max_examples=400)
@given(st.text("aAbIı7 0'’:-.,?<>[]{}$/%我가́ा्क\u200d\n½²") | st.text(), st.sampled_from(LEXICONS))
def test_every_key_of_any_text_has_phones(text, lexicon):
    for word in Tokeniser(lexicon).words(text):
        assert word.spelling
        assert all(lexicon[key] and all(way.phones for way in lexicon[key]) for key in word.keys)
        assert all(way.phones for way in lexicon.guesses(word.spelling))


@pytest.mark.parametrize("lexicon", LEXICONS)
def test_a_dictionary_reaches_a_worker_whole(lexicon):
    assert repr(pickle.loads(pickle.dumps(lexicon))) == repr(lexicon)
