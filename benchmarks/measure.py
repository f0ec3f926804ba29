"""Accuracy and speed of `measure`, beside Praat and fasttrackpy.

    pip install praat-parselmouth fasttrackpy pandas
    python benchmarks/measure.py [--development] [--synthetic-only]

Every system gets the audio and the phones' times. Ours also gets their labels and speakers, and
Praat, where the row says so, the speaker's sex or age. With --development the data are those on
which settings are chosen: invented voices, and every fifth speaker of the TIMIT sample.
"""

import argparse
import csv
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
from common import SHARED, row, table, time_call
from threadpoolctl import threadpool_limits

import phonokern
from phonokern.formats.records import Annotation, Interval, Tier

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from synthetic_vowels import RATE, five_formant_vowel, vowel

FORMANTS = ["f1", "f2", "f3"]
CEILINGS = {"m": 5000, "w": 5500, "f": 5500, "c": 7500}
SYNTHESISERS = {
    "Glottal pulses": vowel,
    "Impulses": partial(vowel, source="impulses"),
    "Five formants": five_formant_vowel,
}
MALE_TARGETS = {
    **{"i": (290, 2250, 2950), "ɪ": (410, 1950, 2600), "e": (450, 2050, 2650)},
    **{"ɛ": (560, 1780, 2500), "a": (740, 1300, 2500), "ɑ": (700, 1100, 2450)},
    **{"ɔ": (570, 860, 2450), "o": (450, 850, 2400), "u": (320, 870, 2250), "ɝ": (470, 1350, 1700)},
}
SHORTEST = 0.05  # fasttrackpy's default: it skips shorter vowels


def peterson_barney():
    """The first repetition: (speaker, m, w or c, vowel, f0, formants)."""
    with (SHARED / "data/peterson_barney/pb52.csv").open() as file:
        rows = [one for one in csv.DictReader(file) if one["repetition"] == "1"]
    return [
        (r["speaker"], r["type"], r["vowel"], float(r["f0"]), [float(r[f]) for f in FORMANTS])
        for r in rows
    ]


def invented_voices():
    rng, found = np.random.default_rng(1), []
    for speaker in range(72):
        kind, scale, pitch = [("m", 1, 125), ("w", 1.18, 215), ("c", 1.37, 265)][speaker % 3]
        scale, pitch = scale * rng.lognormal(0, 0.045), pitch * rng.lognormal(0, 0.12)
        for label, target in MALE_TARGETS.items():
            formants = np.sort(scale * rng.lognormal(np.log(target), [0.09, 0.07, 0.05]))
            found.append((str(speaker), kind, label, pitch * rng.lognormal(0, 0.06), formants))
    return found


def praat_formants(sound, times, ceiling=5500):
    track = sound.to_formant_burg(maximum_formant=ceiling)
    return [[track.get_value_at_time(n, time) for n in (1, 2, 3)] for time in times]


def fasttrack_formants(sound, start, end):
    """With its defaults and the margin that its corpus command takes; the smoothed track."""
    from fasttrackpy import CandidateTracks

    winner = CandidateTracks(sound.extract_part(start - 0.025, end + 0.025)).winner
    return winner.smoothed_formants[:3, winner.smoothed_formants.shape[1] // 2]


def synthetic(tokens):
    table(
        "F1 or F2 over 15% out, %",
        "measure",
        "Of those, marked",
        "With no speakers or vowels named",
        "Praat",
        "Praat, told man, woman or child",
    )
    truth = np.array([formants[:2] for *_, formants in tokens])

    def wrong(found):
        return ~(np.abs(np.array(found)[:, :2] / truth - 1).max(axis=1) <= 0.15)

    def ours(sounds, names):
        corpus = {
            f"{speaker}/{n}": (
                sound,
                RATE,
                Annotation((Tier("phones", (Interval(0.05, 0.3, label),)),), 0.35),
            )
            for n, (sound, (speaker, label)) in enumerate(zip(sounds, names, strict=True))
        }
        return phonokern.measure(corpus).to_pandas()

    for title, synthesise in SYNTHESISERS.items():
        rng = np.random.default_rng(0)
        sounds = [np.pad(synthesise(f0, formants, rng), RATE // 20) for *_, f0, formants in tokens]
        named = ours(sounds, [(speaker, label) for speaker, _, label, *_ in tokens])
        unnamed = ours(sounds, [("all", "a")] * len(tokens))
        praats = [parselmouth.Sound(sound, RATE) for sound in sounds]
        default = [praat_formants(one, [0.175])[0] for one in praats]
        told = [
            praat_formants(one, [0.175], CEILINGS[t[1]])[0]
            for one, t in zip(praats, tokens, strict=True)
        ]
        rates = [
            f"{100 * wrong(one).mean():.1f}"
            for one in (named[FORMANTS], unnamed[FORMANTS], default, told)
        ]
        missed = wrong(named[FORMANTS])
        row(title, rates[0], f"{named.doubtful[missed].sum()} of {missed.sum()}", *rates[1:])


def spread(vowels, formants):
    """The pooled standard deviation of log F1 to F3 within a speaker's vowel, in percent."""
    logs = pd.DataFrame(np.log(np.array(formants)), vowels.index)
    groups = logs.groupby([vowels.speaker, vowels.phone])
    freedom = (groups.count() - 1).clip(lower=0)
    return [f"{100 * one:.1f}" for one in ((groups.var() * freedom).sum() / freedom.sum()) ** 0.5]


def timit(development):
    corpus = phonokern.read_corpus(SHARED / "data/timit_sample/corpus", need="phone_times")
    chosen = sorted({one.utterances[0].speaker for one in corpus.recordings})[::5]
    kept = [r for r in corpus.recordings if (r.utterances[0].speaker in chosen) == development]
    corpus = replace(corpus, recordings=tuple(kept))
    seconds, found = time_call(phonokern.measure, corpus, jobs=1, repeats=2)
    found = found.to_pandas()
    vowels = found[(found.type == "vowel") & (found.duration >= SHORTEST)]
    default, told, fasttrack, f0, their_seconds = [], [], [], [], 0.0
    for recording in kept:
        audio, own = (
            phonokern.read_audio(recording.path),
            vowels[vowels.recording == recording.name],
        )
        sound, middles = (
            parselmouth.Sound(audio.samples.astype(float), audio.rate),
            (own.start + own.end) / 2,
        )
        default += praat_formants(sound, middles)
        told += praat_formants(sound, middles, CEILINGS[recording.utterances[0].speaker[4]])
        f0 += map(sound.to_pitch().get_value_at_time, middles)
        for start, end in zip(own.start, own.end, strict=True):
            took, formants = time_call(fasttrack_formants, sound, start, end)
            their_seconds += took if fasttrack else 0  # the first call imports it
            fasttrack.append(formants)
    table(f"Spread of {len(vowels):,} vowels, %", "F1", "F2", "F3", "CPU s")
    row("measure", *spread(vowels, vowels[FORMANTS]), f"{seconds:.1f}")
    row("fasttrackpy", *spread(vowels, fasttrack), f"{their_seconds:.1f}")
    row("Praat", *spread(vowels, default), "")
    row("Praat, told man or woman", *spread(vowels, told), "")
    ratios, apart = vowels[FORMANTS] / np.array(told), np.abs(vowels.f0 / np.array(f0) - 1)
    differ = (ratios[FORMANTS[:2]] - 1).abs().max(axis=1) > 0.15
    print(f"\nMedian ratio to Praat's F1 to F3: {ratios.median().round(3).tolist()}")
    print(f"Doubtful: {vowels.doubtful.mean():.1%} of all, and {vowels.doubtful[differ].sum()} of")
    print(f"the {differ.sum()} whose F1 or F2 is over 15% from Praat's")
    print(f"f0 is found for {apart.count() / np.isfinite(f0).sum():.1%} of Praat's voiced vowels,")
    print(f"median {apart.median():.2%} off, {(apart.dropna() < 0.05).mean():.1%} within 5%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--synthetic-only", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        synthetic(invented_voices() if options.development else peterson_barney())
        if not options.synthetic_only:
            timit(options.development)


if __name__ == "__main__":
    main()
