"""Recognition of the synthetic voices that the demo's model has never heard."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from rapidfuzz.distance import Levenshtein

import phonokern
from phonokern.formats.records import Interval, Pronunciation
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.tasks.demo import CORPUS
from phonokern.tasks.second_pass import SecondPass

VOICE = CORPUS / "test" / "voice09"


@pytest.fixture(scope="module")
def model(demo):
    return phonokern.SpeechModel.load(demo.folder / "synthetic.model")


def tier(annotation, name):
    return next(one.intervals for one in annotation.tiers if one.name == name)


def labels(annotation, name="words"):
    return [row.label for row in tier(annotation, name)]


def error_rate(results, name="words"):
    said = {key: labels(phonokern.read_labels(VOICE / f"{key}.TextGrid"), name) for key in results}
    errors = sum(
        Levenshtein.distance(said[key], labels(found, name)) for key, found in results.items()
    )
    return errors / sum(map(len, said.values()))


@pytest.mark.parametrize("options", [{}, {"acoustic": "gmm"}, {"second_pass": True}])
def test_words_come_with_their_times_and_confidences(model, options):
    results = phonokern.recognize(model, VOICE, nbest=3, **options)
    assert error_rate(results.annotations) < 0.15
    for name, found in results.annotations.items():
        truth, words = phonokern.read_labels(VOICE / f"{name}.TextGrid"), tier(found, "words")
        assert all(0 < word.confidence <= 1 for word in words)
        assert {word.end for word in words} <= {phone.end for phone in tier(found, "phones")}
        if labels(truth) == labels(found):
            strays = [a.end - b.end for a, b in zip(words, tier(truth, "words"), strict=True)]
            assert np.median(np.abs(strays)) < 0.03
        ranked = [one.text for one in results.alternatives[name]]
        assert len(set(ranked)) == len(ranked) <= 3
        assert options.get("second_pass") or ranked[0].split() == labels(found)


def test_phones_are_recognised_without_words(model):
    results = phonokern.recognize(model, VOICE, phones=True).annotations
    assert {one.name for found in results.values() for one in found.tiers} == {"phones"}
    assert error_rate(results, "phones") < 0.25


def test_no_transcript_is_read_and_the_jobs_do_not_matter(model, tmp_path):
    for path in VOICE.glob("*.flac"):
        shutil.copy(path, tmp_path)
        (tmp_path / path.name).with_suffix(".txt").write_text("the wrong words")
    ours = phonokern.recognize(model, tmp_path, jobs=1).annotations
    assert ours == phonokern.recognize(model, VOICE, jobs=2).annotations


def test_a_long_recording_needs_no_segments_and_a_tiny_one_does_no_harm(model, tmp_path):
    paths = sorted(VOICE.glob("*.flac")) * 4
    samples = np.concatenate([soundfile.read(path)[0] for path in paths])
    soundfile.write(tmp_path / "long.wav", samples, 16000)
    for length in (450, 640, 900, 2000):
        soundfile.write(tmp_path / f"tiny{length}.wav", samples[8000 : 8000 + length], 16000)
    results = phonokern.recognize(model, tmp_path, nbest=1)
    said = [word for path in paths for word in path.with_suffix(".txt").read_text().split()]
    assert len(results.alternatives["long"]) > 1  # it was cut into pieces
    assert Levenshtein.distance(said, labels(results.annotations["long"])) < 0.25 * len(said)
    assert len(results.annotations) + len(results.problems) == 5


@pytest.mark.parametrize("twin", ["aaa", "zzz"])
def test_a_tie_between_homophones_goes_to_the_word_of_the_training_text(model, twin):
    lexicon = model.lexicon | {twin: model.lexicon["the"]}

    def heard(*extra):
        lm = estimate_ngrams([[word] for word in (*lexicon, *extra)], 1)
        found = phonokern.recognize(model, VOICE, lexicon=lexicon, lm=lm).annotations
        return {word for one in found.values() for word in labels(one)} & {"the", twin}

    assert heard() == {"the"}
    assert heard(twin) == {twin}  # a language model with a preference is obeyed


def test_the_second_pass_puts_a_minimal_pair_right(model):
    corpus, classifier = phonokern.read_corpus(VOICE, need="text"), model.classifier
    recording = corpus.recordings[0]
    utterance = recording.utterances[0]
    words = [Interval(*word[:3], 1.0) for word in utterance.words if word.label]
    phones = [phone for phone in utterance.phones if phone.label]
    own = tuple(phone.label for phone in phones if phone.end <= words[0].end)
    lexicon = model.lexicon | {"wrong": [Pronunciation(("u", *own[1:]), 1.0)]}
    misheard = (
        [words[0]._replace(label="wrong", confidence=0.6), *words[1:]],
        [phones[0]._replace(label="u"), *phones[1:]],
    )
    rivals = [{"wrong": 0.6, words[0].label: 0.4}, *({word.label: 1.0} for word in words[1:])]
    second = SecondPass(classifier, classifier.speaker_warps(corpus.recordings), lexicon)
    found = second.revised(recording, replace(utterance, phones=()), *misheard, rivals)
    assert found == ([words[0]._replace(confidence=0.4), *words[1:]], phones)
    # A rival is weighed against the word's place in the lattice, not its calibrated confidence.
    doubted = [words[0]._replace(confidence=1e-9), *words[1:]], phones
    assert second.revised(recording, utterance, *doubted, rivals) == doubted


def test_a_word_that_the_dictionary_adds_is_recognised_without_a_language_model(model):
    lexicon = {"hound" if word == "dog" else word: ways for word, ways in model.lexicon.items()}
    found = phonokern.recognize(model, VOICE, lexicon=lexicon).annotations
    assert labels(found["voice09_01"])[-1] == "hound"


def test_a_dictionary_or_language_model_meant_for_another_is_told(model, caplog):
    one = VOICE / "voice09_01.flac"
    phonokern.recognize(model, one, lexicon=model.lexicon, lm=model.recognizer.word_ngrams)
    assert not caplog.messages
    phonokern.recognize(model, one, lm=estimate_ngrams([["the", "dog"]]))
    assert f"{len(model.lexicon) - 2} of the dictionary's" in caplog.text
    phonokern.recognize(model, one, lexicon=model.lexicon | {"x": [Pronunciation(("ʒ", "i"))]})
    assert "phones, such as ʒ, were not in the training speech" in caplog.text


def test_a_language_model_in_capitals_gives_the_same_sentence_marks_included(model):
    shouted = replace(
        model.recognizer.word_ngrams,
        vocabulary=[*map(str.upper, model.recognizer.word_ngrams.vocabulary)],
    )
    found = (phonokern.recognize(model, VOICE, lm=lm).annotations for lm in (None, shouted))
    assert next(found) == next(found)


def test_a_word_in_two_cases_has_one_confidence(model):
    lm = estimate_ngrams([[*model.lexicon, "Dog"]], 1)
    last = tier(phonokern.recognize(model, VOICE, lm=lm).annotations["voice09_01"], "words")[-1]
    assert (last.label, last.confidence > 0.8) == ("dog", True)


@pytest.mark.parametrize("fault", ["damaged", "short", "narrow", "silent"])
def test_a_recording_that_is_now_left_out_loses_its_result_unless_corrected(model, tmp_path, fault):
    samples, out = soundfile.read(VOICE / "voice09_01.flac")[0], tmp_path / "out"
    (corpus := tmp_path / "corpus").mkdir()
    for name in ("corrected", "good", "removed", "stale"):
        soundfile.write(corpus / f"{name}.wav", samples, 16000)
    phonokern.recognize(model, corpus, out, nbest=2, format="txt")
    (out / "corrected.txt").write_text("mine")
    (corpus / "removed.wav").unlink()
    for path in (corpus / "corrected.wav", corpus / "stale.wav"):
        faulty = {"short": samples[8000:8100], "silent": 0 * samples}.get(fault, samples)
        soundfile.write(path, faulty, 8000 if fault == "narrow" else 16000)
        if fault == "damaged":
            path.write_text("not audio")
    assert len(phonokern.recognize(model, corpus, out, nbest=2, format="txt").problems) == 2
    assert {path.stem for path in out.glob("*.txt")} == {"corrected", "good", "removed"}
    assert not list(out.glob("stale.*"))
    assert (out / "corrected.txt").read_text() == "mine"


def test_a_list_of_alternatives_comes_and_goes_with_its_result(model, tmp_path):
    def listed(nbest):
        phonokern.recognize(model, VOICE / "voice09_01.flac", tmp_path, nbest=nbest, keep=False)
        return (tmp_path / "voice09_01.nbest.csv").exists()

    assert listed(2)
    (tmp_path / "voice09_01.nbest.csv").unlink()
    assert listed(2)
    assert not listed(0)


def test_align_without_transcripts_leaves_what_was_recognised(model, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    shutil.copy(VOICE / "voice09_01.flac", corpus)
    (path,) = phonokern.recognize(model, corpus, tmp_path / "out").paths.values()
    assert phonokern.align(model, corpus, tmp_path / "out").problems
    assert path.exists()
