from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import annotation, put, put_audio, put_grid

from phonokern import PhonokernError, check, convert, read_corpus, recognize
from phonokern.corpus.checks import warn_of_unmarked_stretches
from phonokern.corpus.roles import read_tiers
from phonokern.corpus.tier_content import inside

FIRST, SECOND = [(0.1, 2, "we saw the boat")], [(2.2, 4, "she found apples")]
WORDS = [(0.2, 0.5, "we"), (0.5, 0.9, "saw"), (0.9, 1.2, "the"), (1.2, 1.8, "boat")]
PHONES = [(n / 10, (n + 1) / 10, phone) for n, phone in enumerate("wisoðəbout", 2)]
STORY = [(n, n + 0.8, f"part {n} of it") for n in range(4)]


def roles(tiers, **attributes):
    """Each tier's role and speaker. `attributes` gives ELAN's, by the tier's place."""
    made = list(annotation(tiers).tiers)
    for key, values in attributes.items():
        made = [replace(tier, **{key: value}) for tier, value in zip(made, values, strict=True)]
    readings = (tier.reading for tier in read_tiers(made))
    return [None if one.role == "notes" else one[:2] for one in readings]


def said(tmp_path, tiers, **options):
    put_grid(tmp_path / "s" / "a.TextGrid", tiers, 5)
    corpus = read_corpus(put_audio(tmp_path / "s" / "a.wav", 5), **options)
    return [(u.speaker, u.text) for r in corpus.recordings for u in r.utterances]


@pytest.mark.parametrize(
    "name",
    [
        "MOT",
        "GE",
        "PH",
        "WD",
        "TX",
        "NT",
        "FT",
        "MAU",
        "REF",
        "Tone",
        "Ort",
        "mot",
        "ge",
        "ph",
    ],
)
@pytest.mark.parametrize("turn", [SECOND, [(2.2, 2.6, "yes"), (3.4, 4, "no")]])
def test_a_short_name_is_a_speakers_if_its_tier_takes_turns(name, turn):
    assert roles({name: turn, "CHI": FIRST}) == [("utterances", name), ("utterances", "CHI")]


@pytest.mark.parametrize(
    ("tiers", "wanted"),
    [
        ({"ana": FIRST, "mot": WORDS, "ph": PHONES}, "utterances words phones"),
        ({"ana": FIRST, "MOT": WORDS, "PH": PHONES}, "utterances words phones"),
        ({"ana": FIRST, "2": WORDS, "3": PHONES}, "utterances words phones"),
        ({"ORT": WORDS, "KAN": [(*w[:2], "a b") for w in WORDS], "MAU": PHONES}, "words - phones"),
        ({"TX": FIRST, "FT": [(0.1, 2, "on a vu le bateau")]}, "utterances -"),
        ({"ana": FIRST, "ge": [(0.1, 2, "1PL see.PST DEF boat")]}, "utterances -"),
        ({"Mboshi": STORY, "French": [(*row[:2], "la la") for row in STORY]}, "utterances -"),
        ({"segments": FIRST + SECOND}, "utterances"),
        ({"text": FIRST, "Interviewer": SECOND}, "utterances utterances"),
        ({"ana - words": WORDS, "bo": SECOND}, "words utterances"),
        ({"phones": PHONES, "creak": [(2, 3, "c")]}, "phones -"),
        ({"phones": [(0, 1, "creaky voice"), (1, 2, "modal voice")]}, "phones"),
        ({"ana": FIRST, "translation (fr)": SECOND, "comments": SECOND}, "utterances - -"),
    ],
)
def test_roles_follow_from_names_and_labels(tiers, wanted):
    assert " ".join(role[0] if role else "-" for role in roles(tiers)) == wanted


def test_elan_tiers_belong_to_their_participants_and_ancestors():
    flex = {
        "A_phrase-segnum-en": [(0.1, 2, "1")],
        "A_phrase-txt-mdw": FIRST,
        "A_phrase-gls-en": FIRST,
        "Bo": [(2.2, 4, "")],
        "Mboshi": SECOND,
    }
    parents = [None, "A_phrase-segnum-en", "A_phrase-segnum-en", None, "Bo"]
    found = roles(flex, parent=parents, participant=["Ana", None, None, None, None])
    assert found == [None, ("utterances", "Ana"), None, None, ("utterances", "Bo")]
    copies = {"transcription": FIRST, "transcription-cp": SECOND}
    assert roles(copies, participant=["Ana", "Bo"]) == [("utterances", "Ana"), ("utterances", "Bo")]
    assert len(set(roles(copies))) == 2
    assert len(set(roles({"A": FIRST, "B": SECOND}, participant=["unknown"] * 2))) == 2


def test_words_that_only_divide_an_utterance_give_no_times():
    timed = {"timed": [True, False], "parent": [None, "tx@A"]}
    assert roles({"tx@A": FIRST, "words@A": WORDS}, **timed) == [("utterances", "A"), None]


@pytest.mark.parametrize(
    ("tier", "wanted"),
    [
        (None, "ana bo"),
        ("bo", "bo"),
        (["ANA", "translation"], "ana s"),
        ("ana=notes", "bo"),
        ({"translation": "utterances"}, "ana s bo"),
        ("3", "s"),
    ],
)
def test_the_option_settles_which_tiers_are_speech(tmp_path, tier, wanted):
    tiers = {"ana": FIRST, "bo": SECOND, "translation": FIRST}
    assert " ".join(speaker for speaker, _ in said(tmp_path, tiers, tier=tier)) == wanted


@pytest.mark.parametrize("tier", ["cy", ["ana", "cy"], "cy=phones"])
def test_a_tier_that_is_not_there_is_an_error(tmp_path, tier):
    with pytest.raises(PhonokernError, match=r"tier 'cy'.*ana"):
        said(tmp_path, {"ana": FIRST}, tier=tier)


def test_any_tier_can_be_chosen_for_its_times(tmp_path):
    put_grid(tmp_path / "a.TextGrid", {"phones": PHONES, "codes": [(2, 3, "creaky")]}, 5)
    corpus = read_corpus(put_audio(tmp_path / "a.wav", 5), need="phone_times", tier="codes")
    assert [row.label for row in corpus.recordings[0].utterances[0].phones if row.label] == [
        "creaky"
    ]


def test_check_shows_each_tier_and_warns_of_one_that_may_be_speech(tmp_path):
    said(tmp_path, {"text": FIRST, "Bo": [(0.5, 1.5, "over and above")], "notes": SECOND})
    report = check(tmp_path)
    assert [use[:2] for use in report.tiers] == [
        ("text", "utterances"),
        ("Bo", "notes"),
        ("notes", "notes"),
    ]
    assert "Bo: not used, as it lies over text (s/a)" in str(report)
    assert [
        "'Bo'" in warning.cause for warning in report.warnings if "--tier" in warning.cause
    ] == [True]


def test_a_transcript_file_does_not_hide_the_speakers_of_its_words(tmp_path):
    put(tmp_path / "s" / "a.txt", "We saw the boat. She found apples.")
    assert [row[0] for row in said(tmp_path, {"ana": FIRST, "bo": SECOND})] == ["ana", "bo"]


@pytest.mark.parametrize(
    "tiers", [{"words": WORDS, "phones": PHONES}, {"sentence": FIRST}, {"vowels": PHONES[1:4:2]}]
)
def test_a_reference_does_not_guide_recognition(tiers):
    (one,) = read_corpus((np.zeros(80000), 16000, annotation(tiers)), need="audio").recordings
    assert [(u.start, u.end, u.text, u.words) for u in one.utterances] == [(0, 5, None, ())]
    assert one.annotation is None


@pytest.mark.parametrize("late", [(5.05, 5.4), (4.95, 5.4), (4, 9), (20, 21)])
def test_an_utterance_past_the_end_is_listed_and_the_rest_are_used(tmp_path, late):
    put_grid(tmp_path / "a.TextGrid", {"ana": [*FIRST, (*late, "yes")]}, 30)
    corpus = read_corpus(put_audio(tmp_path / "a.wav", 5))
    assert [one.text for one in corpus.recordings[0].utterances] == ["we saw the boat"]
    (problem,) = read_corpus(corpus).problems
    assert "'yes'" in problem.cause and "past the end" in problem.cause


NAMES = ["ana", "bo", "MOT", "GE", "PH", "TX", "text", "tx@ana", "ana - words", "words", "phones"]
CONTENTS = [FIRST, SECOND, STORY, WORDS, PHONES, [(4.2, 4.9, "right at the end")], [(0, 5, "")]]


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(NAMES), st.sampled_from(CONTENTS), min_size=1, max_size=4))
def test_sentences_at_times_of_their_own_are_used_or_named(tiers):
    try:
        (one,) = read_corpus((np.zeros(5000), 1000, annotation(tiers, 5)), warn=False).recordings
    except PhonokernError:
        assert not any(" " in row[2] for rows in tiers.values() for row in rows)
        return
    heard = annotation({"heard": [(u.start, u.end, "x") for u in one.utterances]}).tiers[0]
    named = " ".join(warning.cause for warning in one.warnings)
    for tier in one.annotation.tiers:
        sentences = [row for row in tier.intervals if " " in row.label]
        assert inside(sentences, heard.intervals) == sentences or repr(tier.name) in named


@pytest.mark.parametrize(("tier", "end", "is_named"), [(None, 2, True), ("*=notes", 40, False)])
def test_audio_outside_the_speakers_tiers_is_named(caplog, tier, end, is_named):
    source = np.zeros(40_000), 1000, annotation({"ana": FIRST})
    (recording,) = read_corpus(source, need="audio", tier=tier).recordings
    warn_of_unmarked_stretches([recording])
    assert (recording.utterances[-1].end, "2.0 to 40.0 s" in caplog.text) == (end, is_named)


@pytest.mark.parametrize("name", ["a.TextGrid", "a.eaf"])
def test_short_stretches_outside_the_tiers_of_either_format_are_named(tmp_path, caplog, name):
    convert(annotation({"ana": [(0.1, 2, "we saw it"), (4, 5, "it was red")]}, 5), tmp_path / name)
    warn_of_unmarked_stretches(
        read_corpus(put_audio(tmp_path / "a.wav", 5), need="audio").recordings
    )
    assert "(2.0 to 4.0 s)" in caplog.text


LOOK, YES = [(0.2, 0.8, "look"), (3, 3.7, "doggie")], [(2, 2.6, "yes"), (4, 4.7, "kitty")]
CHINESE = [(0.1, 1.5, "我们看见了小船"), (3.1, 4.6, "它是红色的")]


@pytest.mark.parametrize("name", ["MOT", "PH", "GE"])
@pytest.mark.parametrize(
    ("own", "other"),
    [(LOOK, YES), (CHINESE, [(2, 3, "是的")]), (CHINESE, [(0.5, 1, "是的")])],
    ids=["single words", "no spaces", "no spaces, overlapping"],
)
def test_a_speaker_needs_no_spaces_in_their_turns(name, own, other):
    assert roles({name: own, "CHI": other}) == [("utterances", name), ("utterances", "CHI")]


@pytest.mark.parametrize("name", ["MOT", "PH", "GE"])
def test_a_word_within_anothers_turn_is_used_or_named(tmp_path, caplog, name):
    heard = said(tmp_path, {"CHI": FIRST, name: [(0.5, 1, "mhm")]})
    assert (name, "mhm") in heard or repr(name) in caplog.text


def test_a_lone_tier_of_whole_words_holds_no_phones():
    assert roles({"PH": LOOK}) == [("utterances", "PH")]
    assert roles({"PH": [(0.2, 0.8, "aː"), (3, 3.7, "iː")]}) == [("phones", None)]


@pytest.mark.parametrize(("format", "is_named"), [("txt", True), ("eaf", False)])
def test_recognize_names_the_gaps_that_it_does_not_draft(tmp_path, caplog, format, is_named):
    convert(annotation({"ana": FIRST}, 5), tmp_path / "a.eaf")
    model = Path(__file__).parents[1] / "models" / "format1.model"
    recognize(model, put_audio(tmp_path / "a.wav", 5), format=format, jobs=1)
    assert ("(2.0 to 5.0 s)" in caplog.text) == is_named
