"""`align` as users meet it, on synthetic speech whose true times are known."""

import csv
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from recordings import put, put_grid, rows

import phonokern
from phonokern import PhonokernError
from phonokern.alignment import corpus_training
from phonokern.alignment.features import AlignerTransform
from phonokern.alignment.model import Aligner
from phonokern.alignment.settings import AlignerSettings, default_front_end
from phonokern.alignment.training import TranscribedExample, fit_aligner
from phonokern.cli.main import main
from phonokern.core.stored import json_array
from phonokern.corpus.words import is_silence
from phonokern.frontend.cache import FeatureCache
from phonokern.frontend.cepstral import CepstralFrontEnd, MfccStream
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary
from phonokern.tasks.demo import CORPUS

RATE = 16000
LEXICON = CORPUS / "lexicon.dict"
TEST = phonokern.read_corpus(CORPUS / "test", need="text").recordings
TRAIN = phonokern.read_corpus(CORPUS / "train", need="text").recordings


@pytest.fixture(scope="module")
def model(demo):
    return phonokern.SpeechModel.load(demo.folder / "synthetic.model")


def samples(recording):
    audio = phonokern.read_audio(recording.path)
    assert audio.rate == RATE
    return audio.samples


def text(recording):
    return recording.utterances[0].text


def truth(recording, tier="words", offset=0.0):
    spoken = (row for row in getattr(recording.utterances[0], tier) if not is_silence(row.label))
    return [(row.start + offset, row.end + offset, row.label) for row in spoken]


def near(found, expected, seconds):
    """The share of the rows' edges that lie so close."""
    errors = np.array([row[:2] for row in found]) - [row[:2] for row in expected]
    return np.mean(np.abs(errors) <= seconds)


def word_accuracy(model):
    results = phonokern.align(model, CORPUS / "test", afresh=True).annotations
    found = [row for one in TEST for row in results[one.name].tier("words").intervals]
    return near(found, [row for one in TEST for row in truth(one)], 0.05)


def with_aligner(model, aligner):
    return replace(model, parts={"aligner": aligner.to_arrays()})


def joined(parts):
    """Samples, text and true words of recordings end to end; an array among them is put in."""
    waves, words = [], []
    for part in parts:
        offset = sum(map(len, waves)) / RATE
        waves.append(part if isinstance(part, np.ndarray) else samples(part))
        words += [] if isinstance(part, np.ndarray) else truth(part, offset=offset)
    return np.concatenate(waves), " ".join(word[2] for word in words), words


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_transcripts_alone_place_the_boundaries_of_unseen_voices(demo):
    scores = phonokern.score(CORPUS / "test", demo.folder / "aligned")
    found, expected = [], []
    for one in TEST:
        tier = phonokern.read_labels(demo.folder / "aligned" / f"{one.name}.TextGrid").tier(
            "phones"
        )
        if [row.label for row in tier.intervals] == [row[2] for row in truth(one, "phones")]:
            found, expected = found + list(tier.intervals), expected + truth(one, "phones")
    assert not scores.missing and len(found) > 300
    assert near(found, expected, 0.02) > 0.85


def test_an_array_aligns_as_its_file_does_whatever_its_type(model):
    one = TEST[0]
    expected = phonokern.align(model, one.path, text=text(one)).annotation
    assert phonokern.align(model, samples(one), text=text(one), rate=RATE).annotation == expected
    stereo = np.column_stack([samples(one) * 32767] * 2).astype(np.int16)
    found = phonokern.align(model, stereo, text=text(one), rate=RATE).annotation
    assert near(found.tier("phones").intervals, expected.tier("phones").intervals, 0.003) > 0.9
    assert all(0 < row.confidence <= 1 for tier in found.tiers for row in tier.intervals)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (np.ones(9000), {"text": "go", "rate": RATE}, "silent"),
        (np.full(9000, np.nan), {"text": "go", "rate": RATE}, "NaN"),
        (np.arange(9000), {"text": "go"}, "their rate"),
        (np.arange(9000), {"rate": RATE}, "transcript"),
        (np.arange(90), {"text": "go", "rate": RATE}, "too short"),
        (CORPUS / "test", {"text": "go"}, "one recording"),
        (TEST[0].path, {"text": " "}, "empty"),
    ],
)
def test_bad_input_is_explained(model, given, options, message):
    with pytest.raises(PhonokernError, match=message):
        _ = phonokern.align(model, given, **options).annotation


def test_unknown_words_keep_their_spelling_are_listed_and_leave_their_neighbours_right(model):
    found, expected = [], []
    for number, one in enumerate(TEST[:12]):
        words = text(one).split()
        stranger = ("1984", "Žůř", "[cough]")[number % 3]
        typed = f"“{words[0].title()},” {stranger} {' '.join(words[2:])}!"
        results = phonokern.align(model, one.path, text=typed)
        intervals = results.annotation.tier("words").intervals
        assert [row.label for row in intervals] == [words[0].title(), stranger, *words[2:]]
        listed = [check.label for check in results.checks if check.kind == "unknown word"]
        assert listed == [stranger] * (stranger != "[cough]")
        found, expected = found + list(intervals), expected + truth(one)
    assert near(found, expected, 0.05) > 0.85


def test_the_audio_chooses_among_pronunciations(model):
    one = TEST[0]
    first = text(one).split()[0]
    right = model.lexicon[first][0]
    lexicon = model.lexicon | {first: [model.lexicon["ship"][0], right, model.lexicon["goat"][0]]}
    phones = (
        phonokern.align(model, one.path, lexicon=lexicon, afresh=True)
        .annotation.tier("phones")
        .intervals
    )
    assert tuple(row.label for row in phones[: len(right.phones)]) == right.phones


def test_a_phone_that_was_never_heard_is_placed_like_similar_phones(model):
    marked = {
        word: [way._replace(phones=tuple(phone + "ː" for phone in way.phones)) for way in ways]
        for word, ways in model.lexicon.items()
    }
    assert word_accuracy(replace(model, lexicon=marked)) > 0.9


def test_wrong_transcripts_are_flagged_and_right_ones_are_not(model):
    pairs = zip(TEST, TEST[7:] + TEST[:7], strict=True)
    wrong = [phonokern.align(model, one.path, text=text(other)) for one, other in pairs]
    right = phonokern.align(model, CORPUS / "test", afresh=True)
    assert sum(bool(results.flagged) for results in wrong) >= len(TEST) - 3
    assert len(right.flagged) <= 1
    sure = [confidence for results in wrong for confidence in results.confidences.values()]
    assert np.median(sure) < 0.2 < 0.6 < np.median(list(right.confidences.values()))


def test_a_long_recording_survives_silence_noise_strangers_and_unsaid_words(model):
    noise = np.random.default_rng(0).normal(0, 0.05, 40 * RATE).astype(np.float32)
    strangers = np.concatenate([samples(one)[::-1] for one in TRAIN[:12]])
    parts = [*TEST[:10], np.zeros(50 * RATE, np.float32), *TEST[10:20], noise, *TEST[20:]]
    wave, _, words = joined([*parts, strangers, *TEST[::-1]])
    place, unsaid = len(words) - 70, " ".join(map(text, TRAIN[20:26])).split()
    labels = [word[2] for word in words]
    typed = " ".join(labels[:place] + unsaid + labels[place:])
    results = phonokern.align(model, wave, text=typed, rate=RATE)
    found = results.annotation.tier("words").intervals
    assert near(found[:place] + found[place + len(unsaid) :], words, 0.05) > 0.9
    assert {"mismatch", "untranscribed"} <= {check.kind for check in results.checks}
    phones = np.array([row[:2] for row in results.annotation.tier("phones").intervals])
    assert (phones[:, 1] > phones[:, 0]).all() and (phones[1:, 0] >= phones[:-1, 1]).all()


def test_one_long_recording_with_no_times_is_enough_to_train_on(tmp_path):
    wave = np.concatenate([samples(one) for one in TRAIN[:75]])
    soundfile.write(tmp_path / "all.wav", wave, RATE)
    put(tmp_path / "all.txt", "\n".join(map(text, TRAIN[:75])))
    training = phonokern.train(tmp_path, lexicon=LEXICON, acoustic="gmm")
    assert not training.problems and word_accuracy(training.model) > 0.9


def test_training_times_short_and_long_speech_and_reads_each_once(model, tmp_path, monkeypatch):
    wave, typed, words = joined(TEST[:20])
    soundfile.write(tmp_path / "long.wav", wave, RATE)
    put(tmp_path / "long.txt", typed)
    corpus = phonokern.read_corpus(tmp_path, need="text")
    unlike = "she found a yellow sheep"
    wrong = replace(TRAIN[39], utterances=(replace(TRAIN[39].utterances[0], text=unlike),))
    corpus = replace(corpus, recordings=(*corpus.recordings, *TRAIN[:39], wrong))
    reads, read, cache = [], CepstralFrontEnd.read, FeatureCache(tmp_path)
    monkeypatch.setattr(
        CepstralFrontEnd, "read", lambda self, s, **kw: reads.append(s) or read(self, s, **kw)
    )
    aligner, _ = corpus_training.train_aligner(corpus, model.lexicon, RATE, cache=cache)
    cut = corpus_training.cut_long_utterances(corpus, model.lexicon, aligner, cache)
    timed = corpus_training.aligned_recordings(corpus, model.lexicon, aligner, 1000, cache)
    assert len(reads) == len(corpus.recordings)
    assert corpus_training.has_long_utterances(corpus)
    assert not corpus_training.has_long_utterances(cut)
    assert wrong.name not in {one.name for one in timed}

    edges = np.array([row[:2] for row in words]).ravel()
    starts = [row.start for one in timed if one.name == "long" for row in one.utterances[0].phones]
    assert np.mean(np.abs(edges[:, None] - starts).min(axis=1) < 0.02) > 0.7
    for one in timed:
        (said,) = one.utterances
        assert (said.phones[0].start, said.phones[-1].end) == (said.start, said.end)
        assert all(row.start < row.end for row in said.phones)


def test_an_aligner_keeps_the_front_end_and_settings_it_was_trained_with(model):
    """Its frames are twice as fast and wider than the default, and C0 is not the first column."""
    usual = default_front_end(RATE)
    mfcc = replace(usual.streams[0].mfcc, hop=0.0025)
    streams = MfccStream(replace(mfcc, coefficients=4), keep_c0=False), MfccStream(mfcc)
    front_end = replace(usual, streams=streams, energy_stream=1)
    settings = AlignerSettings(4, (2, 6, 12), 6, band_edges=(-20, -8, -2, 0, 2, 8, 20))
    heard = [front_end.compute(phonokern.read_audio(one.path)) for one in TRAIN[:60]]
    transform = AlignerTransform.fit(front_end, settings, heard)
    vocabulary = Vocabulary(RESERVED_PHONES, model.lexicon)
    examples = [
        TranscribedExample(
            transform.apply(audio),
            list(map(vocabulary.pronunciations, vocabulary.tokeniser.words(text(one)))),
        )
        for audio, one in zip(heard, TRAIN, strict=False)
    ]
    arrays = fit_aligner(vocabulary.phones, transform, examples, []).to_arrays()
    loaded = Aligner.from_arrays(arrays)
    assert (loaded.front_end, loaded.transform.settings) == (front_end, settings)
    assert word_accuracy(with_aligner(model, loaded)) > 0.9
    for damaged in ({"stride": 0}, {"stride": "2"}, {"band_edges": [0, 0]}, {"other": 1}, []):
        with pytest.raises(ValueError, match="settings of the aligner"):
            Aligner.from_arrays(arrays | {"settings": json_array(damaged)})


def test_confidences_follow_the_stored_calibration(model, tmp_path):
    arrays = model.aligner.to_arrays() | {"boundary_calibration": np.array([-1.0] + [0.0] * 7)}
    phonokern.align(with_aligner(model, Aligner.from_arrays(arrays)), TRAIN[0].path, tmp_path)
    listed = table(tmp_path / f"{TRAIN[0].path.stem}.confidence.csv")
    found = {float(row["confidence"]) for row in listed if row["kind"] == "boundary"}
    assert found == {round(1 / (1 + np.e), 3)}


def test_letters_serve_as_phones_without_a_dictionary(tmp_path):
    corpus = phonokern.read_corpus(CORPUS / "train", need="text")
    model = phonokern.train(replace(corpus, recordings=TRAIN[:60]), acoustic="gmm").model
    phones = phonokern.align(model, TEST[0].path, afresh=True).annotation.tier("phones").intervals
    assert "".join(row.label for row in phones) == text(TEST[0]).replace(" ", "")
    assert word_accuracy(model) > 0.7


def test_each_speaker_gets_tiers_and_the_user_s_own_are_kept(model, tmp_path):
    wave, _, words = joined([TEST[0], TEST[10]])
    soundfile.write(tmp_path / "talk.wav", wave, RATE)
    turn, end = TEST[0].duration, len(wave) / RATE
    own = {"ana": [(0, turn, text(TEST[0]))], "bo": [(turn, end, text(TEST[10]))]}
    put_grid(tmp_path / "talk.TextGrid", own | {"notes": [(0.1, 0.2, "mine")]}, end)
    path = phonokern.align(model, tmp_path / "talk.wav", tmp_path / "out").paths["talk"]
    found = phonokern.read_labels(path)
    ours = [f"{speaker} - {kind}" for speaker in own for kind in ("words", "phones")]
    assert [tier.name for tier in found.tiers] == [*ours, "ana", "bo", "notes"]
    assert rows(found.tier("notes").intervals) == [(0.1, 0.2, "mine")]
    assert near(found.tiers[0].intervals + found.tiers[2].intervals, words, 0.05) > 0.85


@pytest.mark.parametrize("share", [1, 0.5])
def test_corrections_teach_a_labeller_s_habit_even_on_unfinished_tiers(model, tmp_path, share):
    """This labeller puts every boundary 15 ms late."""
    for one in TEST[:20]:
        shutil.copyfile(one.path, tmp_path / one.path.name)
        put(tmp_path / f"{one.path.stem}.txt", text(one))
        phones = truth(one, "phones", 0.015)
        tiers = {"phones": phones[: int(share * len(phones))]}
        put_grid(tmp_path / f"{one.path.stem}.TextGrid", tiers, one.duration)

    def lateness(model):
        results = (phonokern.align(model, one.path, afresh=True).annotation for one in TEST[20:])
        found = [row.start for one in results for row in one.tier("words").intervals]
        return np.median(np.subtract(found, [row[0] for one in TEST[20:] for row in truth(one)]))

    updated = phonokern.train(tmp_path, start_from=model).model
    assert abs(lateness(model)) < 0.003 and 0.006 < lateness(updated) < 0.018
    assert phonokern.train(tmp_path, start_from=updated).model.digest() == updated.digest()


def test_the_command_writes_a_ranked_list_a_tier_and_a_report(demo, tmp_path):
    corpus, out = tmp_path / "corpus", tmp_path / "out"
    for name, one, said in (("right", TEST[0], TEST[0]), ("wrong", TEST[1], TEST[12])):
        put(corpus / f"{name}.flac", one.path.read_bytes())
        put(corpus / f"{name}.txt", text(said))
    command = ["align", str(demo.folder / "synthetic.model"), str(corpus), str(out), "--check-tier"]
    done = CliRunner().invoke(main, [*command, "--report", str(tmp_path / "page.html")])
    assert done.exit_code == 0 and "does not seem to match" in done.stderr
    listed = table(out / "check.csv")
    assert (listed[0]["recording"], listed[0]["kind"]) == ("wrong", "mismatch")
    kinds = [row["kind"] for row in table(out / "right.confidence.csv")]
    assert kinds[0] == "recording" and kinds.count("word") == len(text(TEST[0]).split())
    points = phonokern.read_labels(out / "wrong.TextGrid").tier("check").intervals
    (point,) = (point for point in points if not point.label.startswith("word"))
    assert point.label.startswith("mismatch") and "wrong" in (tmp_path / "page.html").read_text(
        "utf-8"
    )

    # A second run does only what is missing, and still lists everything.
    (out / "right.confidence.csv").unlink()
    before = (out / "wrong.TextGrid").stat().st_mtime_ns
    assert CliRunner().invoke(main, command).exit_code == 0
    assert table(out / "check.csv") == listed and (out / "right.confidence.csv").exists()
    assert (out / "wrong.TextGrid").stat().st_mtime_ns == before


def test_one_file_aligns_without_the_slow_libraries(demo, tmp_path):
    code = "import sys; from phonokern.cli.main import main; main(standalone_mode=False); "
    code += "print({'sklearn', 'matplotlib', 'jinja2'} & set(sys.modules))"
    arguments = [
        "align",
        demo.folder / "synthetic.model",
        TEST[0].path,
        tmp_path,
        "--text",
        "where",
    ]
    assert subprocess.check_output([sys.executable, "-c", code, *arguments]).strip() == b"set()"
    words = phonokern.read_labels(tmp_path / f"{TEST[0].path.stem}.TextGrid").tier("words")
    assert [row.label for row in words.intervals] == ["where"]


@pytest.mark.parametrize("text", ["", "...", "the cat " * 200])
def test_a_transcript_that_is_now_refused_leaves_no_stale_result(model, tmp_path, text):
    (corpus := tmp_path / "corpus").mkdir()
    for name in ("one", "two"):
        for suffix in (".flac", ".txt"):
            shutil.copy(CORPUS / f"train/voice01/voice01_01{suffix}", corpus / f"{name}{suffix}")
    phonokern.align(model, corpus, out := tmp_path / "out")
    (corpus / "two.txt").write_text(text)
    assert len(phonokern.align(model, corpus, out, keep=False).problems) == 1
    left = {path.name for path in out.glob("[!.]*")}
    assert left == {"check.csv", "check.praat", "one.TextGrid", "one.confidence.csv"}
