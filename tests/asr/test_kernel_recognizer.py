"""The kernel recogniser: dictionary words, spelled words, noise and confidences."""

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import phonokern
from phonokern.asr.kernel.confidence import PRIOR_WEIGHTS, confidence, fit_confidence
from phonokern.asr.spelling import letter_ngrams, spelling_lexicon, text_of
from phonokern.frontend.encoder import weights
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.tasks.demo import CORPUS

VOICE = CORPUS / "test" / "voice09"


@pytest.fixture(scope="module")
def encoder():
    try:
        return EncoderFrontEnd.named()
    except weights.EncoderUnavailableError as error:
        pytest.skip(f"needs the pretrained encoder: {error}")


@pytest.fixture(scope="module")
def speller(encoder, tmp_path_factory):
    """Trained with no dictionary, and loaded from its file."""
    folder = tmp_path_factory.mktemp("speller")
    (folder / "more.txt").write_text("The quokka\n")
    phonokern.train(CORPUS / "train", folder / "m", only="recognizer", text=folder / "more.txt")
    return phonokern.SpeechModel.load(folder / "m")


def words_of(result):
    return {name: one.tiers[0].intervals for name, one in result.annotations.items()}


def letter_error(result):
    said = {name: (VOICE / f"{name}.txt").read_text().lower() for name in result.annotations}
    said = {name: "".join(filter(str.isalpha, text)) for name, text in said.items()}
    heard = {name: "".join(w.label for w in words) for name, words in words_of(result).items()}
    errors = sum(Levenshtein.distance(said[name], heard[name]) for name in said)
    return errors / sum(map(len, said.values()))


def test_a_dictionarys_words_are_recognised_in_unseen_voices(encoder, tmp_path):
    model = phonokern.train(CORPUS / "train", lexicon=CORPUS / "lexicon.dict").model
    assert model.recognizer.acoustic == "kernel"
    phonokern.recognize(model, CORPUS / "test", tmp_path, second_pass=True)
    assert phonokern.score(CORPUS / "test", tmp_path).overall.words.percent.value < 10
    segments = phonokern.classify(model, VOICE, acoustic="kernel").segments
    recordings = phonokern.read_corpus(VOICE, need="phone_times").recordings
    truth = [phone.label for one in recordings for phone in one.utterances[0].phones]
    assert np.mean([s.label == label for s, label in zip(segments, truth, strict=True)]) > 0.6


def test_without_a_dictionary_words_are_spelled_and_their_letters_timed(speller):
    result = phonokern.recognize(speller, VOICE, nbest=3)
    assert letter_error(result) < 0.15
    for name, annotation in result.annotations.items():
        words, letters = (tier.intervals for tier in annotation.tiers)
        assert "".join(w.label for w in words) == "".join(one.label for one in letters)
        assert result.alternatives[name][0].text == " ".join(word.label for word in words)
    assert "quokka" in speller.recognizer.kernel.known_words


def test_a_language_model_closes_the_vocabulary_and_the_gaussians_remain(speller):
    result = phonokern.recognize(speller, VOICE, lm=estimate_ngrams([["the", "doggy"]], 1))
    assert {w.label for words in words_of(result).values() for w in words} == {"the", "doggy"}
    assert letter_error(phonokern.recognize(speller, VOICE, acoustic="gmm")) < 0.4


@pytest.mark.parametrize("slope", [0, 0.5, 1])
@pytest.mark.parametrize("seconds", [1, 20])
def test_white_pink_and_brown_noise_give_no_words(speller, slope, seconds):
    spectrum = np.fft.rfft(np.random.default_rng(7).standard_normal(16000 * seconds))
    noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** slope)
    result = phonokern.recognize(speller, noise / np.abs(noise).max() / 2, rate=16000)
    assert not any(words_of(result).values())


def test_training_goes_on_without_an_encoder_that_cannot_be_fetched(monkeypatch, caplog):
    def refuse(*_):
        raise weights.EncoderUnavailableError("it could not be downloaded")

    monkeypatch.setattr(EncoderFrontEnd, "named", refuse)
    model = phonokern.train(CORPUS / "train" / "voice01", only="recognizer").model
    assert (model.encoder, model.recognizer.acoustic) == (None, "network")
    assert "without an encoder" in caplog.text
    with pytest.raises(weights.EncoderUnavailableError):
        phonokern.train(CORPUS / "train" / "voice01", encoder="whisper-tiny")


@pytest.mark.parametrize("word", ["mwána", "ɛ́ŋ", "l'eau", "한국어", "ma55", "हिन्दी"])
def test_a_word_in_any_script_comes_back_from_its_letters(word):
    [(letters, _)] = spelling_lexicon([word])[word]
    assert text_of(letters) == word
    assert "▁" + letters[0] in letter_ngrams([[word]], sorted(set(letters))).vocabulary


def test_the_calibration_finds_the_weights_that_made_the_data():
    random, true = np.random.default_rng(0), np.array([0.5, 0.3, -2.0, 0.4, 1.0])
    evidence = np.c_[np.ones(20_000), random.normal(size=(20_000, 4)) * [3, 0.5, 0.5, 0.5]]
    right = random.random(20_000) < confidence(evidence, true)
    np.testing.assert_allclose(fit_confidence(evidence, right), true, atol=0.1)
    np.testing.assert_allclose(fit_confidence([], []), PRIOR_WEIGHTS)
