"""Write the synthetic corpus that `phonokern demo` uses.

    python scripts/make_demo_corpus.py NEW_FOLDER

A source-filter synthesiser speaks random sentences of a small grammar. It sets each phone's
duration itself, so the reference times are exact. Every voice has its own vocal tract, pitch,
tempo, accent, microphone and noise, and every phone misses its target a little.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import soundfile
from scipy.ndimage import gaussian_filter1d
from scipy.signal import butter, lfilter

from phonokern.formats.labels import LABEL_FORMATS
from phonokern.formats.records import Annotation, Interval, Tier

RATE = 16000
PER_MS = RATE // 1000
SAMPLE_STEP = 256  # eight bits a sample: the noise hides the rounding, and the files are small

PRONUNCIATIONS = """
a ə, a eɪ, and æ n d, and ə n, bag b æ ɡ, bat b æ t, bed b ɛ d, big b ɪ ɡ, blue b l u,
boat b oʊ t, book b ʊ k, bring b ɹ ɪ ŋ, by b aɪ, can k æ n, cap k æ p, cat k æ t, coat k oʊ t,
dog d ɑ ɡ, find f aɪ n d, found f aʊ n d, goat ɡ oʊ t, good ɡ ʊ d, green ɡ ɹ i n, has h æ z,
have h æ v, he h i, his h ɪ z, house h aʊ s, in ɪ n, is ɪ z, little l ɪ t ə l, map m æ p,
mouse m aʊ s, move m u v, my m aɪ, need n i d, new n u, now n aʊ, old oʊ l d, on ɑ n,
pan p æ n, pen p ɛ n, pin p ɪ n, please p l i z, red ɹ ɛ d, saw s ɑ, see s i, she ʃ i,
sheep ʃ i p, ship ʃ ɪ p, take t eɪ k, the ð ə, the ð i, they ð eɪ, today t ə d eɪ,
under ʌ n d ɚ, we w i, where w ɛ ɹ, yellow j ɛ l oʊ, you j u, your j ʊ ɹ, your j ɚ
"""
ENTRIES = [entry.split() for entry in PRONUNCIATIONS.split(",")]
UNSTRESSED = {"a", "and", "by", "can", "his", "in", "is", "my", "on", "the", "your"}

GRAMMAR = {
    "SENTENCE": "THING is PLACE | where is THING now | please VERB THING | VERB THING and THING"
    " | can WE VERB THING today | WE WANT THING | HE HAD THING PLACE | now WE WANT THING PLACE"
    " | is THING PLACE | today HE HAD THING | VERB THING please",
    "THING": "WHOSE NOUN | WHOSE KIND NOUN",
    "PLACE": "in THING | on THING | under THING | by THING",
    "WHOSE": "the | the | a | my | your | his",
    "KIND": "big | little | red | green | blue | yellow | old | new | good",
    "NOUN": "bag | bat | bed | boat | book | cap | cat | coat | dog | goat | house | map | mouse"
    " | pan | pen | pin | sheep | ship",
    "VERB": "bring | find | move | take",
    "WE": "we | you | they",
    "WANT": "need | see | have",
    "HE": "he | she",
    "HAD": "has | saw | found",
}


class Phone(NamedTuple):
    manner: str
    milliseconds: int
    formants: tuple[int, int, int]  # of a long vocal tract
    glide: tuple[int, int, int] | None = None  # where a diphthong ends
    voiced: bool = True
    hiss: tuple[int, int, float] = (4000, 2000, 0.0)  # centre, bandwidth and level of its noise


PHONES = {
    "i": Phone("vowel", 135, (290, 2250, 2950)),
    "ɪ": Phone("vowel", 105, (410, 1900, 2570)),
    "ɛ": Phone("vowel", 115, (550, 1770, 2490)),
    "æ": Phone("vowel", 160, (680, 1680, 2420)),
    "ɑ": Phone("vowel", 160, (720, 1120, 2520)),
    "ʊ": Phone("vowel", 105, (450, 1080, 2300)),
    "u": Phone("vowel", 140, (330, 1100, 2230), (300, 900, 2230)),
    "ʌ": Phone("vowel", 105, (630, 1220, 2480)),
    "ə": Phone("vowel", 75, (490, 1420, 2480)),
    "ɚ": Phone("vowel", 130, (460, 1320, 1640)),
    "eɪ": Phone("vowel", 160, (500, 1820, 2520), (330, 2180, 2750)),
    "aɪ": Phone("vowel", 190, (710, 1200, 2520), (400, 1950, 2560)),
    "aʊ": Phone("vowel", 190, (720, 1380, 2480), (440, 940, 2350)),
    "oʊ": Phone("vowel", 160, (540, 1060, 2350), (400, 840, 2320)),
    "w": Phone("approximant", 70, (300, 640, 2200)),
    "j": Phone("approximant", 70, (260, 2150, 3000)),
    "ɹ": Phone("approximant", 70, (340, 1080, 1420)),
    "l": Phone("approximant", 70, (350, 1020, 2820)),
    "m": Phone("nasal", 75, (260, 950, 2150)),
    "n": Phone("nasal", 65, (260, 1550, 2600)),
    "ŋ": Phone("nasal", 80, (260, 2050, 2500)),
    "h": Phone("breath", 70, (520, 1600, 2500), voiced=False),
    "f": Phone("fricative", 100, (330, 1050, 2150), voiced=False, hiss=(4200, 6000, 0.06)),
    "v": Phone("fricative", 60, (260, 1050, 2150), hiss=(4200, 6000, 0.04)),
    "ð": Phone("fricative", 50, (280, 1450, 2600), hiss=(5200, 4500, 0.04)),
    "s": Phone("fricative", 110, (320, 1500, 2600), voiced=False, hiss=(5400, 1300, 0.3)),
    "z": Phone("fricative", 80, (260, 1500, 2600), hiss=(5300, 1300, 0.17)),
    "ʃ": Phone("fricative", 115, (310, 1900, 2650), voiced=False, hiss=(2900, 1100, 0.36)),
    "p": Phone("stop", 110, (300, 900, 2150), voiced=False, hiss=(900, 2200, 0.25)),
    "b": Phone("stop", 75, (210, 900, 2150), hiss=(900, 2200, 0.17)),
    "t": Phone("stop", 105, (300, 1700, 2650), voiced=False, hiss=(4300, 1700, 0.36)),
    "d": Phone("stop", 65, (210, 1700, 2650), hiss=(3900, 1700, 0.24)),
    "k": Phone("stop", 115, (290, 1950, 2350), voiced=False, hiss=(2000, 600, 0.36)),
    "ɡ": Phone("stop", 75, (210, 1950, 2350), hiss=(2000, 600, 0.26)),
    "": Phone("pause", 200, (500, 1500, 2500), voiced=False),
}


class Manner(NamedTuple):
    voicing: float
    dominance: float  # how far it pulls its neighbours' formants towards its own
    damping: float  # widens the formants


MANNERS = {
    "vowel": Manner(1.0, 1.0, 1.0),
    "approximant": Manner(0.6, 1.3, 1.1),
    "nasal": Manner(0.42, 1.2, 2.6),
    "fricative": Manner(0.25, 0.9, 1.8),
    "stop": Manner(0.12, 1.0, 2.0),
    "breath": Manner(0.0, 0.02, 2.2),
    "pause": Manner(0.0, 0.002, 1.5),
}


@dataclass(frozen=True)
class Voice:
    name: str
    split: str
    pitch: float  # Hz
    tract: float  # scales every resonance
    slowness: float
    noise_db: float  # below the speech


VOICES = [
    Voice("voice01", "train", 98, 0.95, 1.05, 30),
    Voice("voice02", "train", 205, 1.16, 1.00, 26),
    Voice("voice03", "train", 122, 1.02, 0.90, 24),
    Voice("voice04", "train", 178, 1.11, 1.10, 30),
    Voice("voice05", "train", 108, 0.99, 0.97, 21),
    Voice("voice06", "train", 228, 1.20, 0.93, 28),
    Voice("voice07", "train", 142, 1.06, 1.02, 27),
    Voice("voice08", "train", 190, 1.13, 0.88, 22),
    Voice("voice09", "test", 112, 0.97, 0.92, 22),
    Voice("voice10", "test", 214, 1.18, 0.95, 24),
    Voice("voice11", "test", 156, 1.08, 0.84, 19),
]
SENTENCES_PER_VOICE = {"train": 15, "test": 10}


def expand(symbol, rng):
    if symbol not in GRAMMAR:
        return [symbol]
    chosen = rng.choice(GRAMMAR[symbol].split("|"))
    return [word for part in chosen.split() for word in expand(part, rng)]


def draw_sentence(rng):
    while True:
        words = expand("SENTENCE", rng)
        if " a old " not in f" {' '.join(words)} ":
            return words


def plan(words, voice, rng):
    """Choose pronunciations, pauses and durations. Returns both tiers, timed in milliseconds."""
    now = int(rng.integers(120, 300))
    word_tier, phone_tier = [], [Interval(0, now, "")]
    for place, word in enumerate(words, 1):
        variants = [phones for spelling, *phones in ENTRIES if spelling == word]
        last = place == len(words)
        stretch = voice.slowness * (1.25 if last else 0.75 if word in UNSTRESSED else 1.0)
        word_start = now
        for label in variants[0 if rng.random() < 0.7 else -1]:
            length = max(35, round(PHONES[label].milliseconds * stretch * rng.lognormal(0, 0.16)))
            phone_tier.append(Interval(now, now + length, label))
            now += length
        word_tier.append(Interval(word_start, now, word))
        if last or (word not in UNSTRESSED and rng.random() < 0.08):
            length = int(rng.integers(120, 300))
            phone_tier.append(Interval(now, now + length, ""))
            now += length
    return word_tier, phone_tier


def articulate(phone_tier, voice, accent, rng):
    """The synthesiser's controls, one value per millisecond."""
    total = phone_tier[-1].end
    targets, hiss_shape = np.zeros((3, total)), np.zeros((2, total))
    voicing, breath, hiss, dominance, damping = np.zeros((5, total))
    for start, end, label, _ in phone_tier:
        phone, span = PHONES[label], slice(start, end)
        manner = MANNERS[phone.manner]
        progress = np.clip(np.linspace(-0.6, 1.3, end - start), 0, 1)
        path = np.outer(phone.formants, 1 - progress)
        path += np.outer(phone.glide or phone.formants, progress)
        miss = rng.lognormal(0, [0.05, 0.04, 0.025])
        targets[:, span] = path * (voice.tract * accent[label] * miss)[:, None]
        dominance[span], damping[span] = manner.dominance, manner.damping
        effort = rng.lognormal(0, 0.2)
        voicing[span] = manner.voicing * phone.voiced * effort
        centre, bandwidth, level = phone.hiss
        hiss_shape[:, span] = [[centre * voice.tract**0.7 * miss[0]], [bandwidth]]
        if phone.manner == "stop":
            release = end - round((end - start) * (0.2 if phone.voiced else 0.42))
            hiss[release:end] = 1.5 * level * effort * np.exp(-np.arange(end - release) / 12)
            if not phone.voiced:
                breath[release + 6 : end] = 0.16 * effort
                dominance[release:end] = 0.3
        else:
            hiss[span] = level * effort
            breath[span] = 0.2 * effort * (phone.manner == "breath")
    # Coarticulation: a formant is the mean of the targets nearby, weighted by their dominance.
    formants = gaussian_filter1d(targets * dominance, 19) / gaussian_filter1d(dominance, 19)
    levels = [gaussian_filter1d(x, ms) for x, ms in ((voicing, 4), (breath, 4), (hiss, 2))]
    return formants, gaussian_filter1d(damping, 5), gaussian_filter1d(hiss_shape, 3), levels


def intonation(word_tier, total, voice, rng):
    """A falling line with a peak on each stressed word."""
    time = np.arange(total)
    contour = np.linspace(1.08, 0.85, total)
    for start, end, word, _ in word_tier:
        if word not in UNSTRESSED:
            contour += rng.uniform(0.03, 0.2) * np.exp(-(((time - (start + end) / 2) / 110) ** 2))
    return voice.pitch * (contour + gaussian_filter1d(rng.normal(0, 0.04, total), 6))


@numba.njit
def resonate(signal, hertz, bandwidth):
    """A two-pole resonator of gain 1 at 0 Hz, retuned every millisecond."""
    out = np.zeros(len(signal))
    for n in range(2, len(signal)):
        radius = np.exp(-np.pi * bandwidth[n // PER_MS] / RATE)
        b, c = 2 * radius * np.cos(2 * np.pi * hertz[n // PER_MS] / RATE), -radius * radius
        out[n] = (1 - b - c) * signal[n] + b * out[n - 1] + c * out[n - 2]
    return out


def at_level(signal, envelope):
    """Give `signal` the loudness contour `envelope`, whatever its filters did to it."""
    power = gaussian_filter1d((signal**2).reshape(-1, PER_MS).mean(axis=1), 8)
    return signal * np.repeat(envelope / np.sqrt(power), PER_MS)


def synthesise(word_tier, phone_tier, voice, accent, rng):
    formants, damping, hiss_shape, (voicing, breath, hiss) = articulate(
        phone_tier, voice, accent, rng
    )
    total = len(voicing)
    phase = np.cumsum(np.repeat(intonation(word_tier, total, voice, rng), PER_MS)) / RATE % 1
    opening = np.minimum(phase / 0.6, 1)
    pulses = np.diff(opening**2 - opening**3, prepend=0)  # glottal flow, as the lips radiate it
    pulses += 0.05 * pulses.std() * rng.normal(size=len(pulses))
    upper = [np.full(total, hertz * voice.tract) for hertz in (3400, 4300, 5400)]
    bandwidths = np.outer([75, 95, 140, 230, 300, 600], damping)

    def through_tract(source):
        for hertz, bandwidth in zip([*formants, *upper], bandwidths, strict=True):
            source = resonate(source, hertz, bandwidth)
        return source

    turbulence = rng.normal(size=(2, len(pulses)))
    friction = lfilter([1, 0, -1], 1, resonate(turbulence[1], *hiss_shape))
    return (
        at_level(through_tract(pulses), voicing)
        + at_level(through_tract(turbulence[0]), breath)
        + at_level(friction, hiss)
    )


def record(speech, voice, microphone, rng):
    """Add a small room, a microphone and noise, and round to integers."""
    heard = lfilter(microphone, 1, speech)
    noise = lfilter(*butter(1, 900, fs=RATE), rng.normal(size=len(heard)))
    heard += noise * heard.std() / noise.std() * 10 ** (-voice.noise_db / 20)
    heard *= rng.uniform(0.5, 0.85) * 32767 / np.abs(heard).max()
    return (np.round(heard / SAMPLE_STEP) * SAMPLE_STEP).astype(np.int16)


def reference(word_tier, phone_tier):
    def tier(name, intervals):
        spoken = (i for i in intervals if i.label)
        return Tier(name, tuple(Interval(i.start / 1000, i.end / 1000, i.label) for i in spoken))

    tiers = (tier("words", word_tier), tier("phones", phone_tier))
    return Annotation(tiers, phone_tier[-1].end / 1000)


def write_voice(root, voice, rng):
    folder = root / voice.split / voice.name
    folder.mkdir(parents=True)
    accent = {label: rng.lognormal(0, [0.035, 0.03, 0.015]) for label in PHONES}
    echoes = rng.normal(0, 0.02, 500) * np.exp(-np.arange(500) / 150)
    microphone = np.r_[1, rng.uniform(-0.6, 0.1), echoes]
    for number in range(1, SENTENCES_PER_VOICE[voice.split] + 1):
        words = draw_sentence(rng)
        tiers = plan(words, voice, rng)
        samples = record(synthesise(*tiers, voice, accent, rng), voice, microphone, rng)
        path = folder / f"{voice.name}_{number:02}.flac"
        soundfile.write(path, samples, RATE, compression_level=1.0)
        path.with_suffix(".txt").write_bytes(f"{' '.join(words)}\n".encode())
        if voice.split == "test":
            grid = LABEL_FORMATS["textgrid"].dump(reference(*tiers), path.stem)
            path.with_suffix(".TextGrid").write_bytes(grid)


def main():
    parser = argparse.ArgumentParser(description="Write the demo's synthetic corpus.")
    parser.add_argument("folder", type=Path, help="a folder that holds no corpus yet")
    root = parser.parse_args().folder
    if taken := [name for name in ("train", "test", "lexicon.dict") if (root / name).exists()]:
        parser.error(f"{root} already holds {', '.join(taken)}")
    for seed, voice in enumerate(VOICES):
        write_voice(root, voice, np.random.default_rng(seed))
    rows = (f"{word}\t{' '.join(phones)}\n" for word, *phones in ENTRIES)
    (root / "lexicon.dict").write_bytes("".join(rows).encode())


if __name__ == "__main__":
    main()
