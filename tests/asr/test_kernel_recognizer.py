"""The kernel recogniser: dictionary words, spelled words, noise and confidences."""

import shutil
from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import phonokern
from phonokern.asr.kernel.confidence import PRIOR_WEIGHTS, confidence, fit_confidence
from phonokern.asr.kernel.model import KernelRecognizer
from phonokern.asr.kernel.steady import steady_frames
from phonokern.asr.kernel.tuning import held_out_examples
from phonokern.asr.spelling import letter_ngrams, spelling_lexicon, text_of, with_timed_letters
from phonokern.asr.store import Chunk, Example
from phonokern.core.errors import PhonokernError
from phonokern.core.progress import display
from phonokern.core.stored import json_array, json_value
from phonokern.corpus.records import Utterance
from phonokern.formats.records import Audio, Interval
from phonokern.frontend.base import Clock, Segment
from phonokern.frontend.encoder import weights
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.mfcc import resample
from phonokern.lexicon.dictionary import prepare_dictionary
from phonokern.lexicon.tokens import Tokeniser
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.tasks.demo import CORPUS

VOICE = CORPUS / "test" / "voice09"


@pytest.fixture(scope="module")
def speller(encoder, tmp_path_factory):
    """Trained with no dictionary, and loaded from its file."""
    folder = tmp_path_factory.mktemp("speller")
    (folder / "more.txt").write_text("The quokka\n")
    phonokern.train(CORPUS / "train", folder / "m", only="recognizer", text=folder / "more.txt")
    return phonokern.SpeechModel.load(folder / "m")


def words_of(result):
    return {name: one.tiers[0].intervals for name, one in result.annotations.items()}


def letter_error(result, script=None):
    said = {name: (VOICE / f"{name}.txt").read_text().lower() for name in result.annotations}
    said = {name: "".join(filter(str.isalpha, text)) for name, text in said.items()}
    said = {name: text.translate(script or {}) for name, text in said.items()}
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


def sine(hertz, seconds):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(16000 * seconds)) / 16000)


@pytest.mark.parametrize("hertz", [50, 60, 440, 1000])
def test_a_hum_or_a_tone_gives_no_words(speller, hertz):
    assert not any(words_of(phonokern.recognize(speller, sine(hertz, 4), rate=16000)).values())


def test_digital_silence_is_steady_and_speech_under_a_louder_hum_is_not():
    speech = phonokern.read_audio(next(VOICE.glob("*_01.flac")))
    speech = resample(speech, 16000).samples
    hum = sine(50, len(speech) / 16000) + 0.05 * speech / np.abs(speech).max()
    samples = np.r_[speech, np.zeros(48000), hum].astype(np.float32)
    energy = 10 * np.log10(samples[: len(samples) // 320 * 320].reshape(-1, 320).var(1) + 1e-10)
    first = len(speech) // 320
    assert np.ptp(energy[first + 152 :]) < 3
    segment = Segment(VOICE, 0, len(samples) / 16000, audio=Audio(samples, 16000))
    steady = steady_frames(segment, energy[10:], Clock(16000, 320, 160), slice(10, len(energy)))
    np.testing.assert_allclose(10 + np.flatnonzero(steady)[[0, -1]], [first, first + 150], atol=2)


def test_spelling_rules_serve_a_script_that_the_aligner_does_not_know(encoder, tmp_path):
    lisu = "".join(chr(0xA4D0 + number) for number in range(26))
    script = str.maketrans(ascii_lowercase, lisu)
    for path in CORPUS.glob("train/voice0[12]/*.flac"):
        text = path.with_suffix(".txt").read_text().lower().translate(script)
        (tmp_path / path.name).with_suffix(".txt").write_text(text, "utf-8")
        shutil.copy(path, tmp_path)
    rules = dict(zip(lisu, ascii_lowercase, strict=True))
    model = phonokern.train(tmp_path, g2p=rules, only="recognizer").model
    assert letter_error(phonokern.recognize(model, VOICE), script) < 0.5


def test_a_resumed_run_gives_the_model_of_an_unbroken_one(encoder, tmp_path):
    for path in CORPUS.glob("train/voice01/*"):
        if path.suffix != ".TextGrid":
            shutil.copy(path, tmp_path)
    stops = ["Realigning", "Training on all the speech"]

    def show(steps, title, total):
        for step in steps:
            if stops[:1] == [title]:
                del stops[0]
                raise KeyboardInterrupt
            yield step

    unbroken = phonokern.train(tmp_path, only="recognizer").model
    token = display.set(show)
    try:
        while stops:
            with pytest.raises(KeyboardInterrupt):
                phonokern.train(tmp_path, tmp_path / "m", only="recognizer")
    finally:
        display.reset(token)
    resumed = phonokern.train(tmp_path, tmp_path / "m", only="recognizer").model
    assert resumed.digest() == unbroken.digest()


def test_a_corpus_past_the_limits_is_sampled_and_all_its_words_stay_known(
    encoder, speller, monkeypatch, caplog
):
    monkeypatch.setattr("phonokern.asr.kernel.training.MOST_HOURS", 0.03)
    monkeypatch.setattr("phonokern.asr.training.BASELINE_HOURS", 0.02)
    with caplog.at_level("INFO", "phonokern"):
        model = phonokern.train(CORPUS / "train", only="recognizer").model
    assert "kernel machine on 0.03 hours" in caplog.text and "kernel on 0.02 hours" in caplog.text
    known, every = (set(one.recognizer.kernel.known_words) for one in (model, speller))
    assert every - known == {"quokka"}
    assert letter_error(phonokern.recognize(model, VOICE)) < 0.4


def test_letters_share_their_words_phones_and_leave_the_pauses():
    words = Tokeniser(prepare_dictionary({}, {"sh": "S", "x": "k s"}))
    phones = tuple(map(Interval, range(4), range(1, 5), ["S", "", "k", "s"]))
    found = with_timed_letters(Utterance("a", 0, 4, text="sh x", phones=phones), words).phones
    assert [one.label for one in found] == ["s", "h", "x"]
    np.testing.assert_allclose([one[:2] for one in found], [(0, 0.5), (0.5, 1), (2, 4)], atol=1e-3)


def test_phones_that_are_marked_without_words_are_learned_rather_than_letters(encoder):
    corpus = phonokern.read_corpus(VOICE, need="phone_times")
    recordings = tuple(
        replace(r, utterances=tuple(replace(u, words=(), text="a b") for u in r.utterances))
        for r in corpus.recordings
    )
    model = phonokern.train(replace(corpus, recordings=recordings), only="recognizer").model
    assert model.recognizer.kernel.phones == model.recognizer.phones


def test_a_long_timed_recording_is_never_held_out():
    lengths = [100] * 20 + [180_000]
    examples = tuple(Example(n, None, None, 0, length) for n, length in enumerate(lengths))
    held = held_out_examples([Chunk(VOICE, 0, examples, np.zeros(1))])
    assert len(held) == 3
    assert 20 not in held


@pytest.mark.parametrize(
    "rows", [{"context_weight": float("nan")}, {"offsets": [-2, 2**70]}, {"context_width": 75.0}]
)
def test_damaged_row_settings_are_refused(speller, rows):
    arrays = speller.recognizer.kernel.to_arrays()
    settings = json_value(arrays, "model.features.settings")
    settings["rows"] |= rows
    with pytest.raises(ValueError, match="out of range"):
        KernelRecognizer.from_arrays(arrays | {"model.features.settings": json_array(settings)})


def test_a_spelling_model_that_lacks_a_letter_is_refused(speller):
    damaged = replace(speller.recognizer.kernel, letter_ngrams=letter_ngrams([["a"]], "a"))
    with pytest.raises(ValueError, match="lacks some of its letters"):
        KernelRecognizer.from_arrays(damaged.to_arrays())


def test_a_rate_out_of_range_is_refused_and_unusable_extra_words_are_named(tmp_path, caplog):
    with pytest.raises(PhonokernError, match="rate must be"):
        phonokern.train(VOICE, rate=500)
    (tmp_path / "more.txt").write_text("The quokka\n")
    options = {"lexicon": CORPUS / "lexicon.dict", "encoder": "none", "acoustic": "gmm"}
    phonokern.train(VOICE, only="recognizer", text=tmp_path / "more.txt", **options)
    assert "cannot be recognised, such as quokka" in caplog.text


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
