"""Accuracy on real speech, within loose bounds. benchmarks/ has the exact figures.

Asterisk's telephone prompts (CC BY-SA 3.0) come from Debian: an American woman and an Italian man
at 8 kHz. No setting was chosen on them. The last tests need the corpora in ../shared/data.
"""

import gzip
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from rapidfuzz.distance import Levenshtein

import phonokern

pytestmark = pytest.mark.usefixtures("encoder")

RATE = 8000
VOICES = {"en": "en_US_f_Allison", "it": "it_IT_m_Carlo"}


def prompts(language):
    """The samples and words of each prompt of 1.5 to 8 s that is written in letters alone."""
    package, found = f"asterisk-core-sounds-{language}", []
    texts = Path("/usr/share/doc", package, f"core-sounds-{language}.txt.gz")
    folder = Path("/usr/share/asterisk/sounds", VOICES[language])
    if not (texts.exists() and folder.exists()):
        pytest.skip(f"needs Debian's {package}-wav")
    for line in gzip.decompress(texts.read_bytes()).decode().splitlines():
        name, _, text = line.partition(": ")
        path = folder / f"{name}.wav"
        if re.fullmatch(r"([^\W\d]|[ ,.'])+", text) and path.exists():
            samples, words = soundfile.read(path)[0], re.findall(r"[\w']+", text.lower())
            if 1.5 < len(samples) / RATE < 8 and len(words) > 2:
                found.append((samples, words))
    return found


def write(folder, sentences):
    folder.mkdir(parents=True, exist_ok=True)
    for number, (samples, words) in enumerate(sentences):
        soundfile.write(folder / f"{number}.wav", samples, RATE)
        (folder / f"{number}.txt").write_text(" ".join(words), "utf-8")
    return folder


def joined(sentences, folder):
    """One recording of them all, and the times at which each begins and the last ends."""
    samples, words = zip(*sentences, strict=True)
    write(folder, [(np.concatenate(samples), [word for own in words for word in own])])
    return folder / "0.wav", np.cumsum([0, *map(len, samples)]) / RATE


def speech_span(samples):
    """From the first to the last 10 ms that lie within 30 dB of the loudest."""
    power = np.square(samples[: len(samples) // 80 * 80]).reshape(-1, 80).mean(axis=1)
    return np.flatnonzero(power > power.max() / 1000)[[0, -1]] / 100 + [0, 0.01]


@pytest.mark.parametrize(("model", "language"), [("english", "en"), ("any", "it")])
def test_joined_sentences_are_aligned_where_their_sound_begins_and_ends(model, language, tmp_path):
    sentences = prompts(language)[::8]
    path, starts = joined(sentences, tmp_path)
    words = phonokern.align(model, path).annotations["0"].tier("words").intervals
    stops = np.cumsum([len(own) for _, own in sentences])
    assert len(words) == stops[-1]
    found = [(words[a].start, words[b - 1].end) for a, b in zip([0, *stops], stops, strict=False)]
    truth = np.array([speech_span(samples) for samples, _ in sentences]) + starts[:-1, None]
    assert np.mean(np.abs(found - truth) < [0.1, 0.2]) > 0.85  # a last /s/ is faint at 8 kHz


def test_three_minutes_of_italian_train_a_recogniser_that_spells(tmp_path):
    sentences = prompts("it")
    unheard = sentences[1::10]
    heard = [one for one in sentences[::2] if all(one[1] != words for _, words in unheard)][:55]
    model = phonokern.train(write(tmp_path / "train", heard), only="recognizer").model
    found = phonokern.recognize(model, write(tmp_path / "test", unheard)).annotations
    said = ["".join(words) for _, words in unheard]
    spelled = ["".join(w.label for w in found[str(n)].tiers[0].intervals) for n in range(len(said))]
    assert sum(map(Levenshtein.distance, said, spelled)) < 0.12 * sum(map(len, said))


def test_two_people_taking_turns_are_parted_and_named(tmp_path):
    voices = {language: prompts(language) for language in VOICES}
    for language, sentences in voices.items():
        write(tmp_path / "enrolled" / language, sentences[-6:])
    phonokern.enroll(tmp_path / "enrolled", tmp_path / "voices")
    turns = [sentences[5 * n] for n in range(8) for sentences in voices.values()]
    path, starts = joined(turns, tmp_path / "session")
    tiers = phonokern.diarize(path, voices=tmp_path / "voices").annotations["0"].tiers
    assert [tier.name for tier in tiers] == list(VOICES)
    for number, tier in enumerate(tiers):
        times = np.concatenate([np.arange(*turn[:2], 0.01) for turn in tier.intervals])
        assert np.mean((np.searchsorted(starts, times, "right") - 1) % 2 == number) > 0.9


def referee(shared_data, *arguments):
    script = shared_data.parent / "tools" / "referee.py"
    return subprocess.check_output([sys.executable, script, *arguments])


@pytest.mark.parametrize(
    ("name", "model", "measure", "least"),
    [("timit_sample", "english", "within_20ms", 72), ("griko", "any", "within_100ms", 79)],
)
def test_words_are_placed_where_people_placed_them(
    shared_data, name, model, measure, least, tmp_path
):
    reference = shared_data / name / "corpus"
    referee(shared_data, "spelled", reference, tmp_path / "in")
    phonokern.align(model, tmp_path / "in", tmp_path / "out")
    found = json.loads(referee(shared_data, "wordtimes", reference, tmp_path / "out"))
    assert found[measure] > least


def test_a_few_minutes_of_field_speech_train_a_recogniser(shared_data, tmp_path):
    corpus = phonokern.read_corpus(shared_data / "mboshi/train_10min")
    heard, unheard = (replace(corpus, recordings=corpus.recordings[n::4]) for n in (0, 2))
    found = phonokern.recognize(phonokern.train(heard, only="recognizer").model, unheard)
    said = ["".join(one.utterances[0].text.lower().split()) for one in unheard.recordings]
    spelled = [
        "".join(word.label for word in found.annotations[one.name].tiers[0].intervals)
        for one in unheard.recordings
    ]
    assert sum(map(Levenshtein.distance, said, spelled)) < 0.5 * sum(map(len, said))
