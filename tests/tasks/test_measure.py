import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from recordings import put_grid
from scipy.signal import butter, sosfilt
from synthetic_vowels import RATE, vowel

import phonokern
from phonokern.cli.commands.measure import command
from phonokern.formats.records import Annotation, Interval, Tier

MAN = {
    "i": (300, 2250, 2950),
    "a": (740, 1250, 2500),
    "o": (480, 860, 2400),
    "ɝ": (470, 1350, 1700),
}
FORMANTS = ["f1", "f2", "f3"]


def spoken(sounds, labels, rate=RATE):
    """A recording in memory, with 50 ms of silence on each side of each sound of 250 ms."""
    rows = tuple(Interval(0.35 * n + 0.05, 0.35 * n + 0.3, one) for n, one in enumerate(labels))
    samples = np.concatenate([np.pad(sound, RATE // 20) for sound in sounds])
    return (
        soxr.resample(samples, RATE, rate),
        rate,
        Annotation((Tier("phones", rows),), rows[-1].end),
    )


def voice(f0, scale, **options):
    rng, truth = np.random.default_rng(0), scale * np.array(list(MAN.values()))
    return spoken([vowel(f0, formants, rng) for formants in truth], MAN, **options), truth


@pytest.mark.parametrize(("f0", "scale"), [(95, 0.92), (130, 1), (215, 1.18), (290, 1.4)])
@pytest.mark.parametrize("rate", [16000, 44100])
def test_men_women_and_children_need_no_settings(f0, scale, rate):
    recording, truth = voice(f0, scale, rate=rate)
    table = phonokern.measure(recording).to_pandas()
    np.testing.assert_allclose(table.f0, f0, rtol=0.01)
    np.testing.assert_allclose(table.f1, truth[:, 0], rtol=0.2)  # a harmonic can pull a low F1
    np.testing.assert_allclose(table[["f2", "f3"]], truth[:, 1:], rtol=0.06)


@pytest.mark.parametrize("stored_at", [8000, 44100])
def test_a_narrow_band_is_found_whatever_the_files_rate(stored_at):
    (samples, _, tiers), truth = voice(120, 1, rate=8000)
    table = phonokern.measure(
        (soxr.resample(samples, 8000, stored_at), stored_at, tiers)
    ).to_pandas()
    np.testing.assert_allclose(table[FORMANTS], truth, rtol=0.13)


def test_a_moving_formant_is_followed_along_the_vowel():
    rng = np.random.default_rng(0)
    halves = [vowel(120, MAN[label], rng, seconds=0.125) for label in "ai"]
    (row,) = phonokern.measure(spoken([np.concatenate(halves)], ["ai"])).rows
    assert (row["f2_20"], row["f2_80"]) == pytest.approx((1250, 2250), rel=0.05)


def test_an_unusual_token_keeps_its_formants_and_is_marked_as_noise_is():
    rng = np.random.default_rng(0)
    sounds = [*(vowel(120, MAN[label], rng) for label in "aaaaaaai"), rng.normal(0, 0.1, 4000)]
    table = phonokern.measure(spoken(sounds, "a" * 9)).to_pandas()
    assert table.doubtful.tolist() == [False] * 7 + [True] * 2
    assert (table.f2[7], table.doubt[7]) == (pytest.approx(2250, rel=0.03), "outlier")
    assert "unvoiced" in table.doubt[8]
    scores = (table.f2 - table.f2[:7].mean()) / table.f2[:7].std()
    np.testing.assert_allclose(table.f2_lobanov, scores, atol=1e-3)


def test_a_close_vowels_f1_that_is_drawn_to_the_second_harmonic_is_marked():
    rng = np.random.default_rng(0)
    sounds = [vowel(f0, MAN[label], rng) for f0, label in [(178, "i"), (115, "i"), (240, "o")]]
    table = phonokern.measure(spoken(sounds, "iio")).to_pandas()
    assert table.f1[0] > 1.1 * MAN["i"][0]
    assert ["harmonic" in doubt for doubt in table.doubt] == [True, False, False]


def test_tokens_of_any_tone_show_up_outliers_even_where_these_are_many():
    rng = np.random.default_rng(0)
    f2s = [700, 780, 860, 950, 1050, 2350, 2400, 2450]
    sounds = [vowel(120, (380, f2, 2900), rng) for f2 in f2s]
    doubts = phonokern.measure(spoken(sounds, "uúùuúùuú")).columns["doubt"]
    assert ["outlier" in doubt for doubt in doubts] == [f2 > 2000 for f2 in f2s]


def test_moments_and_intensity_agree_with_praat():
    noise = np.random.default_rng(0).normal(0, 0.1, 4000)
    bands = [
        butter(2, band, "band", fs=RATE, output="sos") for band in ([2000, 4000], [5000, 7000])
    ]
    sounds = [
        *(sosfilt(band, noise) for band in bands),
        vowel(120, MAN["a"], np.random.default_rng(0)),
    ]
    table = phonokern.measure(spoken(sounds, "ʃsa")).to_pandas()
    for sound, row in zip(sounds[:2], table.itertuples(), strict=False):
        spectrum = parselmouth.Sound(sound[900:3100] * np.hanning(2200) ** 0.2, RATE).to_spectrum()
        assert row.cog == pytest.approx(spectrum.get_centre_of_gravity(), rel=0.02)
        assert row.spectral_sd == pytest.approx(spectrum.get_standard_deviation(), rel=0.06)
        assert row.skewness == pytest.approx(spectrum.get_skewness(), abs=0.25)
        assert row.kurtosis == pytest.approx(spectrum.get_kurtosis(), abs=0.7)
    expected = parselmouth.Sound(sounds[2], RATE).to_intensity().get_value(0.125)
    assert table.intensity[2] == pytest.approx(expected, abs=0.5)
    assert table.f1[:2].isna().all() and np.isnan(table.cog[2])


def test_real_vowels_agree_with_praat_and_spread_no_more(shared_data):
    folder = shared_data / "timit_sample/corpus/dr3-madc0"
    table = phonokern.measure(folder).to_pandas().query("type == 'vowel' and duration >= 0.05")
    theirs = []
    for name, own in table.groupby("recording"):
        audio = phonokern.read_audio(folder / f"{name}.wav")
        track = parselmouth.Sound(audio.samples.astype(float), RATE).to_formant_burg(None, 5, 5000)
        theirs += [
            [track.get_value_at_time(n, t) for n in (1, 2, 3)] for t in (own.start + own.end) / 2
        ]
    ours, theirs = np.log(table[FORMANTS]), pd.DataFrame(np.log(theirs), table.index, FORMANTS)
    assert ((ours - theirs).abs().median() < 0.02).all()
    spreads = [
        (one - one.groupby(table.phone).transform("mean")).std().sum() for one in (ours, theirs)
    ]
    assert spreads[0] <= spreads[1]


@pytest.fixture
def sentence(tmp_path):
    (folder := tmp_path / "corpus/ana").mkdir(parents=True)
    rng = np.random.default_rng(0)
    sounds = [vowel(200, MAN[label], rng, seconds=0.1) for label in "aaiaaaoi"]
    soundfile.write(folder / "one.wav", np.concatenate(sounds), RATE)
    labels = ["AH0", "B", "IY1", "T", "", "spn", "OW1", "IY0"]
    tiers = {
        "words": [(0, 0.3, "a,bee"), (0.3, 0.4, "=t"), (0.5, 0.6, "xx"), (0.6, 0.8, "owy")],
        "phones": [(n / 10, (n + 1) / 10, label) for n, label in enumerate(labels) if label],
        "style": [(0, 0.4, "careful")],
    }
    put_grid(folder / "one.TextGrid", tiers, 0.8)
    return tmp_path / "corpus"


def test_the_command_writes_a_tidy_table_and_a_plot(sentence, tmp_path):
    (sentence / "ana/broken.wav").write_text("no audio")
    result = CliRunner().invoke(command, [str(sentence), str(tmp_path / "table.csv")])
    assert result.exit_code == 1 and "broken.wav" in result.output
    table = pd.read_csv(tmp_path / "table.csv")
    assert " ".join(table.columns[:14]) == (
        "recording speaker word phone previous next start end duration f0 f1 f2 f3 confidence"
    )
    names = "word phone previous next base stress position syllable word_position style"
    assert table[names.split()].astype(object).fillna("").to_numpy().tolist() == [
        ["a,bee", "AH0", "", "B", "AH", 0, "initial", 1, "initial", "careful"],
        ["a,bee", "B", "AH0", "IY1", "B", "", "medial", "", "initial", "careful"],
        ["a,bee", "IY1", "B", "T", "IY", 1, "final", 2, "initial", "careful"],
        ["'=t", "T", "IY1", "", "T", "", "only", "", "final", "careful"],
        ["owy", "OW1", "", "IY0", "OW", 1, "initial", 1, "only", ""],
        ["owy", "IY0", "OW1", "", "IY", 0, "final", 2, "only", ""],
    ]
    assert set(table.duration) == {0.1} and table.doubtful.dtype == bool
    f2 = table.f2[table.type == "vowel"]
    np.testing.assert_allclose(table.f2_lobanov.dropna(), (f2 - f2.mean()) / f2.std(), atol=1e-3)
    assert (tmp_path / "table_vowels/ana.png").read_bytes().startswith(b"\x89PNG")


def test_a_consonant_y_is_no_vowel_and_the_guess_is_named(sentence, caplog):
    phones = [(n / 10, (n + 1) / 10, label) for n, label in enumerate("bayábyoi")]
    put_grid(sentence / "ana/one.TextGrid", {"phones": phones}, 0.8)
    table = phonokern.measure(sentence).to_pandas()
    assert table.phone[table.f1_lobanov.notna()].tolist() == list("aáoi")
    assert "took a i o for the vowels" in caplog.text


def test_a_table_that_the_user_has_changed_is_kept(sentence, tmp_path):
    for _ in range(2):
        phonokern.measure(sentence, tmp_path / "table.csv", plots=False)
    (tmp_path / "table.csv").write_text("my notes")
    with pytest.raises(phonokern.PhonokernError, match=r"table\.csv"):
        phonokern.measure(sentence, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "my notes"


def test_each_speaker_is_measured_on_their_own_channel_and_plotted_safely(tmp_path):
    (left, _, tiers), _ = voice(110, 1)
    (right, *_), _ = voice(260, 1.3)
    soundfile.write(tmp_path / "talk.wav", np.column_stack([left, right]), RATE)
    rows = [row[:3] for row in tiers.tiers[0].intervals]
    put_grid(tmp_path / "talk.TextGrid", {"../$x^$ - phones": rows, "Bo - phones": rows}, 1.4)
    found = phonokern.measure(tmp_path / "talk.wav", tmp_path / "out/t.csv")
    f0 = found.to_pandas().groupby("speaker").f0.median()
    assert f0.to_dict() == pytest.approx({"../$x^$": 110, "Bo": 260}, rel=0.01)
    assert [path.parent for path in found.plots.values()] == [tmp_path / "out/t_vowels"] * 2


@pytest.mark.parametrize(("start", "end"), [(0, 0.001), (0, 0.01), (0.009, 0.01)])
def test_silence_and_slivers_give_blanks(start, end):
    tiers = Annotation((Tier("phones", (Interval(start, end, "a"),)),), 0.01)
    (row,) = phonokern.measure((np.zeros(160), RATE, tiers)).rows
    assert np.isnan([row["f0"], row["f1"], row["intensity"]]).all()


@pytest.fixture(scope="module")
def aligned(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aligned")
    timed = shutil.ignore_patterns("*.TextGrid")
    shutil.copytree(demo.folder / "test/voice10", folder / "corpus/voice10", ignore=timed)
    return folder, phonokern.align(
        demo.folder / "synthetic.model", folder / "corpus", folder / "out"
    )


def test_confidences_come_from_results_on_disk_or_in_memory(aligned):
    folder, results = aligned
    from_disk = phonokern.measure(folder / "corpus", labels=folder / "out").to_pandas()
    in_memory = phonokern.measure(folder / "corpus", labels=results).to_pandas()
    pd.testing.assert_frame_equal(from_disk, in_memory, atol=1e-3)
    phones = results.to_pandas().query("tier == 'phones'")
    np.testing.assert_allclose(from_disk.confidence, phones.confidence, atol=1e-3)
    assert from_disk.confidence.nunique() > 10 and set(phones.speaker) == {"voice10"}
    with pytest.raises(phonokern.PhonokernError, match="--labels"):
        phonokern.measure(folder / "corpus")


def test_a_phone_that_the_user_moved_has_no_confidence(aligned, tmp_path):
    folder, results = aligned
    out, (name, annotation) = (
        shutil.copytree(folder / "out", tmp_path / "out"),
        min(results.annotations.items()),
    )
    rows = [row[:3] for row in annotation.tier("phones").intervals]
    rows[0] = rows[0][0] + 0.01, *rows[0][1:]
    put_grid(out / f"{name}.TextGrid", {"phones": rows}, annotation.end)
    found = phonokern.measure(folder / f"corpus/{name}.flac", labels=out).columns
    assert np.flatnonzero(np.isnan(found["confidence"])).tolist() == [0]


@pytest.fixture
def beside(aligned, tmp_path):
    """One recording's audio, its result, and that result's words and phones."""
    folder, results = aligned
    name, result = min(results.paths.items())
    tiers = phonokern.read_labels(result).tiers
    rows = {tier.name: [list(row[:3]) for row in tier.intervals] for tier in tiers}
    return Path(shutil.copy(folder / f"corpus/{name}.flac", tmp_path)), result, rows


def save_beside(audio, rows, result, later):
    path = audio.with_suffix(".TextGrid")
    put_grid(path, rows, soundfile.info(audio).duration)
    os.utime(path, (result.stat().st_mtime + later,) * 2)


@pytest.mark.parametrize("later", [60, -60])
@pytest.mark.parametrize("change", ["time", "label"])
def test_corrections_beside_the_audio_are_used_whatever_their_date(beside, later, change, caplog):
    audio, result, rows = beside
    first, second = rows["phones"][:2]
    if change == "time":
        first[1] = second[0] = round(first[1] + 0.0107, 4)
    else:
        second[2] = "ZH"
    save_beside(audio, rows, result, later)
    row = phonokern.measure(audio, labels=result.parent).rows[1]
    assert [row["start"], row["end"], row["phone"]] == pytest.approx(second, abs=1e-6)
    assert np.isnan(row["confidence"]) and "beside the audio are used" in caplog.text
    assert "align again" not in caplog.text


@pytest.mark.parametrize(("later", "is_used"), [(60, True), (-60, False)])
def test_ones_own_tiers_replace_only_an_older_result(beside, later, is_used):
    audio, result, rows = beside
    save_beside(audio, {"phones": [(0.1, 0.2, "a")]}, result, later)
    found = phonokern.measure(audio, labels=result.parent)
    assert len(found) == (1 if is_used else len(rows["phones"]))


def test_a_copy_of_an_earlier_result_is_no_correction(beside, tmp_path):
    audio, result, rows = beside
    (out := tmp_path / "out").mkdir()
    put_grid(out / result.name, {"phones": [(0.1, 0.2, "a")]})
    save_beside(audio, rows, out / result.name, 60)
    assert len(phonokern.measure(audio, labels=out)) == 1


def test_a_word_that_was_moved_without_its_phones_is_named(beside, caplog):
    audio, result, rows = beside
    rows["words"][0][0] += 0.0107
    save_beside(audio, rows, result, 60)
    phonokern.measure(audio, labels=result.parent)
    assert "align again" in caplog.text


def test_an_alignment_draws_itself(aligned):
    _, results = aligned
    page, (name, annotation) = results._repr_html_(), next(iter(results.annotations.items()))
    assert "data:image/png" in page and "<audio" in page
    for axes, tier in zip(results.plot(name).axes[2:], annotation.tiers, strict=True):
        drawn = [(text.get_text(), text.get_position()[0]) for text in axes.texts]
        assert drawn == [(row.label, (row.start + row.end) / 2) for row in tier.intervals]
    with pytest.raises(phonokern.PhonokernError, match="no result is named"):
        results.plot("nobody")


def test_other_results_become_data_frames(aligned, demo, monkeypatch):
    folder, _ = aligned
    scores = phonokern.score(demo.folder / "test/voice10", folder / "out")
    first = scores.to_pandas().iloc[0]
    assert first.percent == scores.overall.measures()[first.figure].percent.value
    features = phonokern.features(folder / "corpus")
    np.testing.assert_array_equal(
        features.to_pandas().iloc[:, 2:], np.vstack([*features.features.values()])
    )
    (folder / "one.dict").write_text("hello h e l o\n")
    checked = phonokern.check(folder / "corpus", lexicon=folder / "one.dict")
    assert checked.to_pandas().text.tolist()[-1:] == [checked.unknown_words[-1].name]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(phonokern.PhonokernError, match="pip install pandas"):
        scores.to_pandas()
