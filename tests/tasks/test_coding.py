import logging

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from recordings import put_grid
from tone_corpus import write_tone_corpus

import phonokern
from phonokern.classification.token_pattern import TokenPattern
from phonokern.cli.commands.classify import command
from phonokern.corpus.records import Utterance
from phonokern.formats.records import Interval
from phonokern.lexicon.phone_types import PhoneSet

CODES = {"ix": "lax one", "iy": "tense"}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("t", [2, 4, 7, 10]),
        ("t / vowel _ vowel", [2, 4]),
        ("T/V_#V", None),
        ("T / V _ # V", [4]),
        ("t / stressed _ unstressed", [2]),
        ("t, v / _ pause", [7]),
        ("t / # _", [10]),
        ("[V]", [6]),
        ("AE / _ consonant", [5]),
        ("t / glide * _", [2]),
    ],
)
def test_tokens_are_chosen_by_their_context(pattern, expected):
    words = ["W AO1 T ER0 T", "AE1 V T", "", "spn", "T UW1"]
    phones, spans = [], []
    for word in words:
        first = len(phones)
        phones += [Interval(n, n + 1, label) for n, label in enumerate(word.split(" "), first)]
        spans += [Interval(first, len(phones), word)] if word else []
    utterance = Utterance("ana", 0, 12, phones=tuple(phones), words=tuple(spans))
    labels = PhoneSet(phone.label for phone in phones)
    if expected is None:
        with pytest.raises(phonokern.PhonokernError, match="no phone of the corpus is '#V'"):
            TokenPattern.parse(pattern, labels)
    else:
        assert [p.start for p in TokenPattern.parse(pattern, labels).tokens(utterance)] == expected


def test_a_pattern_takes_x_sampa_diacritics_and_names_a_mistyped_alternative(caplog):
    phones = tuple(Interval(n, n + 1, label) for n, label in enumerate(["t_h", "@", "t", "@"]))
    with caplog.at_level(logging.WARNING):
        pattern = TokenPattern.parse("@ / t_h,nasl _", PhoneSet(p.label for p in phones))
    assert list(pattern.tokens(Utterance("ana", 0, 4, phones=phones))) == [phones[1]]
    assert "no phone of the corpus is 'nasl'" in caplog.text


def coded_corpus(folder, uncoded, with_phones=True):
    """The phones tier merges two vowels, which the first two speakers' codes tell apart."""
    truth = []
    for one in phonokern.read_corpus(write_tone_corpus(folder, 3), need="phone_times").recordings:
        phones, is_coded = one.utterances[0].phones, not one.name.startswith("speaker2")
        tokens = [p for p in phones if p.label in CODES]
        tiers = {"phones": [(*p[:2], "ih" if p in tokens else p.label) for p in phones]}
        tiers = tiers if with_phones else {}
        if is_coded or uncoded:
            tiers["variant"] = [(*p[:2], CODES[p.label] if is_coded else uncoded) for p in tokens]
        truth += [] if is_coded else [CODES[p.label] for p in tokens]
        one.path.with_suffix(".phn").unlink()
        put_grid(one.path.with_suffix(".TextGrid"), tiers, one.duration)
    return truth


def test_the_command_codes_the_chosen_tokens_and_adds_them_to_the_table(tmp_path):
    corpus, out, table, saved = (tmp_path / name for name in ("corpus", "out", "t.csv", "model"))
    truth = coded_corpus(corpus, uncoded="")
    before = phonokern.measure(corpus, table, plots=False).to_pandas()
    options = ["--learn", "variant", "--tokens", "ih", "--encoder", "none", "--table", table]
    result = CliRunner().invoke(command, list(map(str, [corpus, out, *options, "--save", saved])))
    assert result.exit_code == 0 and "36 coded tokens. Held out in turn, 100%" in result.output
    after = pd.read_csv(table)
    np.testing.assert_array_equal(after.f1, before.f1)
    ours = after.variant_auto_probability.notna()
    assert after.variant_auto[ours].tolist() == truth
    assert after.variant_auto[~ours].fillna("").equals(after.variant[~ours].fillna(""))
    assert after.variant_auto.notna().equals(after.phone == "ih")
    own, written = (phonokern.read_labels(one / "speaker0/sx0.TextGrid") for one in (corpus, out))
    assert {*written.tiers} > {*own.tiers}
    assert phonokern.classify(saved, corpus / "speaker2").to_pandas().label.tolist() == truth


def test_a_tier_alone_is_enough_and_its_gaps_stay_blank(tmp_path):
    truth = coded_corpus(tmp_path, uncoded="?", with_phones=False)
    found = phonokern.classify(None, tmp_path, tmp_path / "out", learn="variant", encoder="none")
    assert [one.label for one in found.segments] == truth
    written = phonokern.read_labels(found.paths["speaker2/sx0"])
    times = [[row[:2] for row in written.tier(n).intervals] for n in ("variant", "variant_auto")]
    assert times[0] == times[1]


def test_codes_that_the_sound_cannot_tell_get_no_confidence(tmp_path):
    coded_corpus(tmp_path, uncoded="?", with_phones=False)
    rng = np.random.default_rng(0)
    for path in sorted(tmp_path.glob("speaker[01]/*.TextGrid")):
        labels = phonokern.read_labels(path)
        rows = [(*row[:2], rng.choice(["a", "b"])) for row in labels.tiers[0].intervals]
        put_grid(path, {"variant": rows}, labels.end)
    found = phonokern.classify(None, tmp_path, learn="variant", encoder="none")
    assert found.agreement.share < 0.75 and found.to_pandas().probability.mean() < 0.7


def test_what_cannot_be_used_is_named_and_nothing_is_overwritten(tmp_path, caplog, demo):
    coded_corpus(tmp_path, uncoded="")
    options = {"learn": "variant", "encoder": "none"}
    with caplog.at_level(logging.WARNING), pytest.raises(phonokern.PhonokernError, match="two or"):
        phonokern.classify(None, tmp_path, tokens="s", **options)
    assert "36 code(s) lie on no token" in caplog.text
    with pytest.raises(phonokern.PhonokernError, match="no recording has a tier 'varient'"):
        phonokern.classify(None, tmp_path, learn="varient", tokens="ih")
    with pytest.raises(phonokern.PhonokernError, match="more than a coding"):
        phonokern.classify(None, tmp_path, save=demo.folder / "synthetic.model", **options)
    (tmp_path / "mine.csv").write_text("a,b\n")
    with pytest.raises(phonokern.PhonokernError, match="not an unchanged table"):
        phonokern.classify(None, tmp_path, table=tmp_path / "mine.csv", **options)
