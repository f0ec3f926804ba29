"""The starter: aligning with no training, and training that begins from it."""

import logging
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import soxr
from recordings import put

import phonokern
from phonokern import PhonokernError
from phonokern.alignment import starter
from phonokern.alignment.excerpts import whole_utterances
from phonokern.alignment.model import Aligner
from phonokern.alignment.phones import shared_models
from phonokern.alignment.seen import _hash, unseen_utterances
from phonokern.corpus.words import is_silence
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.weights import EncoderUnavailableError
from phonokern.lexicon.english import english_lexicon
from phonokern.search.vocabulary import RESERVED_PHONES
from phonokern.tasks.demo import CORPUS
from phonokern.tasks.model import as_model, starter_model

RATE = 16000
LEXICON = CORPUS / "lexicon.dict"
TEST = phonokern.read_corpus(CORPUS / "test").recordings


@pytest.fixture(scope="module")
def english(encoder):
    return as_model("english")


@pytest.fixture
def offline(monkeypatch):
    def load(_):
        raise EncoderUnavailableError("there is no network")

    monkeypatch.setattr(EncoderFrontEnd, "load", load)
    starter._can_load.cache_clear()
    yield
    starter._can_load.cache_clear()


def joined(parts):
    """The samples, the transcript and the words' true times of recordings and arrays in a row."""
    waves, words = [], []
    for part in parts:
        if not isinstance(part, np.ndarray):
            offset = sum(map(len, waves)) / RATE
            said = (one for one in part.utterances[0].words if not is_silence(one.label))
            words += [(one.start + offset, one.end + offset, one.label) for one in said]
            part = phonokern.read_audio(part.path).samples
        waves.append(part)
    times = np.array([word[:2] for word in words])
    return np.concatenate(waves).astype(np.float32), " ".join(word[2] for word in words), times


def word_errors(model, parts, rate=RATE, **options):
    samples, text, times = joined(parts)
    samples = soxr.resample(samples, RATE, rate)
    results = phonokern.align(model, samples, text=text, rate=rate, **options)
    assert not results.flagged
    return np.abs([word[:2] for word in results.annotation.tier("words").intervals] - times)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_english_needs_no_training_and_no_dictionary(english, rate):
    assert np.mean(word_errors(english, TEST[::6], rate) < 0.05) > 0.85


def test_any_takes_a_dictionary_or_the_spelling(english):
    assert np.mean(word_errors("any", TEST[:5], lexicon=LEXICON) < 0.05) > 0.85
    samples, _, times = joined([TEST[0]])
    found = phonokern.align("any", samples, text="файнд э пин анд зэ дог", rate=RATE).annotation
    assert found.tier("phones").intervals[0].label == "ф"
    assert abs(found.tier("words").intervals[0].end - times[0, 1]) < 0.05


def test_real_english_is_aligned_finely(english, shared_data):
    speaker = phonokern.read_corpus(shared_data / "timit_sample" / "corpus").recordings[:10]
    errors = np.concatenate([word_errors(english, [one]) for one in speaker])
    assert np.mean(errors <= 0.02) > 0.7 and np.mean(errors <= 0.05) > 0.88


def test_without_the_encoder_it_says_so_once_and_aligns(offline, caplog):
    with caplog.at_level(logging.WARNING, "phonokern"):
        errors = np.concatenate([word_errors("english", [one]) for one in TEST[:4]])
    assert np.mean(errors < 0.05) > 0.8
    assert caplog.text.count("cepstra alone") == 1


def test_without_the_encoder_any_still_flags_wrong_sentences(shared_data):
    corpus = phonokern.read_corpus(shared_data / "librispeech" / "test")
    right = sorted(corpus.recordings, key=lambda one: one.duration)[100:120]
    wrong = [
        replace(one, utterances=(replace(one.utterances[0], text=other.utterances[0].text),))
        for one, other in pairwise(right)
    ]
    model, lexicon = starter_model("any", None), english_lexicon()
    for recordings, least, most in (right, 0, 0), (wrong, 10, 19):
        found = phonokern.align(model, replace(corpus, recordings=recordings), lexicon=lexicon)
        assert least <= len(found.flagged) <= most


def test_a_model_without_an_encoder_never_asks_for_one(offline, caplog, tmp_path):
    options = {"only": "aligner", "encoder": "none"}
    phonokern.train(CORPUS / "train" / "voice01", tmp_path / "m", start_from="english", **options)
    assert np.mean(word_errors(tmp_path / "m", TEST[:4]) < 0.05) > 0.85
    assert not phonokern.check(CORPUS / "train" / "voice01", model="english").unknown_words
    assert "encoder" not in caplog.text


@pytest.mark.parametrize("name", ["english", "any"])
def test_the_same_command_again_finds_nothing_left_to_do(english, name, tmp_path):
    first = phonokern.align(name, TEST[0].path, tmp_path, keep=False)
    (path,) = first.paths.values()
    written = path.stat().st_mtime_ns
    again = phonokern.align(name, TEST[0].path, tmp_path, keep=False)
    assert (again.paths, again.problems, path.stat().st_mtime_ns) == (first.paths, [], written)


def test_a_file_wins_over_a_built_in_name(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "any").mkdir()
    shutil.copy(demo.folder / "synthetic.model", "english")
    assert not as_model("english").is_starter and as_model("any", encoder=False).is_starter


def test_no_word_strays_across_a_long_pause(english, demo):
    room = np.random.default_rng(0).normal(0, 0.003, 12 * RATE)
    parts = room, TEST[0], room, TEST[1], np.zeros(40 * RATE), TEST[2], room
    for model in english, demo.folder / "synthetic.model":
        assert word_errors(model, parts).max() < 0.2


def test_no_word_lands_on_opening_music(english):
    times = np.arange(RATE // 2) / RATE
    notes = [sum(np.sin(2 * np.pi * hz * n * times) / n for n in (1, 2, 3)) for hz in (196, 262)]
    assert word_errors(english, [0.1 * np.concatenate(notes * 6), *TEST[:2]]).max() < 0.2


def test_tone_and_stress_share_a_model_and_keep_their_labels():
    labels = [*RESERVED_PHONES, "a", "á", "à", "aː", "p1", "p2", "s", "ś"]
    assert shared_models(labels).tolist() == [0, 1, 2, 2, 2, 3, 4, 5, 6, 7]
    assert shared_models([*RESERVED_PHONES, "AH0", "AH1", "AH2"]).tolist() == [0, 1, 2, 3, 3]
    samples, _, _ = joined([TEST[0]])
    found = phonokern.align(starter_model("any", None), samples, text="fáìnd", rate=RATE)
    assert [one.label for one in found.annotation.tier("phones").intervals] == list("fáìnd")


def test_training_on_wrong_transcripts_saves_nothing(tmp_path):
    for number, one in enumerate(TEST[:8]):
        put(tmp_path / "corpus" / f"{number}.flac", one.path.read_bytes())
        put(tmp_path / "corpus" / f"{number}.txt", "she sees sheep please she sees his ship")
    with pytest.raises(PhonokernError, match="could be found in the audio"):
        phonokern.train(tmp_path / "corpus", tmp_path / "m", lexicon=LEXICON, encoder="none")
    assert not (tmp_path / "m").exists()


def test_namesakes_are_each_learned_once(tmp_path):
    for speaker, one in enumerate(TEST[:3]):
        (tmp_path / str(speaker)).mkdir()
        samples = phonokern.read_audio(one.path).samples[:RATE]
        soundfile.write(tmp_path / str(speaker) / "word.wav", samples, RATE)
        put(tmp_path / str(speaker) / "word.txt", "word")
    corpus = phonokern.read_corpus(tmp_path)
    unseen, _ = unseen_utterances(corpus, [])
    assert len(unseen) == 3 and not unseen_utterances(corpus, unseen)[0]

    format_1 = [_hash("word", whole_utterances(corpus)[0])]
    first = replace(corpus, recordings=corpus.recordings[:1])
    assert len(unseen_utterances(corpus, format_1)[0]) == 3  # it may be any of them
    unseen, seen = unseen_utterances(first, format_1)
    assert not unseen and len(unseen_utterances(corpus, seen)[0]) == 2


def test_the_starter_is_small_and_damage_to_its_parts_is_refused():
    assert starter.PATH.stat().st_size < 10e6
    arrays = starter.starter_aligner("any", None).to_arrays()
    names = "embedding.projection", "embedding.centre", "prior.sums", "prior.occupancy"
    for name, other in pairwise([*names, names[0]]):
        with pytest.raises(ValueError, match="array"):
            Aligner.from_arrays(arrays | {name: arrays[other]})
