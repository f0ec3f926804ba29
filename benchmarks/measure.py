"""Accuracy and speed of `measure`, beside Praat and fasttrackpy.

    pip install praat-parselmouth fasttrackpy pandas
    python benchmarks/measure.py [--development] [--synthetic-only]

Every system gets the audio and the phones' times. Ours also gets their labels and speakers, and
Praat, where the row says so, the speaker's sex or age. With --development the data are those on
which settings are chosen: invented voices, and every fifth speaker of the TIMIT sample.
The work is shared among processes of one thread each, and times are CPU seconds.
"""

import argparse
import csv
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import parselmouth
from common import SHARED, row, table, time_call
from threadpoolctl import threadpool_limits

import phonokern
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.measurement.acoustics import measure_acoustics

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


def one_thread():
    warnings.simplefilter("ignore")
    threadpool_limits(1)


def synthetic(tokens, title):
    """The row of one synthesiser."""
    truth, acoustics = np.array([formants[:2] for *_, formants in tokens]), {}

    def wrong(found):
        return ~(np.abs(np.array(found)[:, :2] / truth - 1).max(axis=1) <= 0.15)

    def shared_acoustics(segment, times, types):
        """Both runs share the candidate tracks, as names count only in choosing among them."""
        key = segment.audio.digest, *types
        if key not in acoustics:
            acoustics[key] = measure_acoustics(segment, times, types)
        return acoustics[key]

    def ours(sounds, names):
        corpus = {
            f"{speaker}/{n}": (
                sound,
                RATE,
                Annotation((Tier("phones", (Interval(0.05, 0.3, label),)),), 0.35),
            )
            for n, (sound, (speaker, label)) in enumerate(zip(sounds, names, strict=True))
        }
        with patch("phonokern.measurement.table.measure_acoustics", shared_acoustics):
            return phonokern.measure(corpus, jobs=1).to_pandas()

    rng, synthesise = np.random.default_rng(0), SYNTHESISERS[title]
    sounds = [np.pad(synthesise(f0, formants, rng), RATE // 20) for *_, f0, formants in tokens]
    named = ours(sounds, [(speaker, label) for speaker, _, label, *_ in tokens])
    unnamed = ours(sounds, [("all", "a")] * len(tokens))
    praats = [parselmouth.Sound(sound, RATE) for sound in sounds]
    default = [praat_formants(one, [0.175])[0] for one in praats]
    told = [
        praat_formants(one, [0.175], CEILINGS[t[1]])[0]
        for one, t in zip(praats, tokens, strict=True)
    ]
    found = named[FORMANTS], unnamed[FORMANTS], default, told
    rates, missed = [f"{100 * wrong(one).mean():.1f}" for one in found], wrong(named[FORMANTS])
    return title, rates[0], f"{named.doubtful[missed].sum()} of {missed.sum()}", *rates[1:]


def spread(vowels, formants):
    """The pooled standard deviation of log F1 to F3 within a speaker's vowel, in percent."""
    logs = pd.DataFrame(np.log(np.array(formants)), vowels.index)
    groups = logs.groupby([vowels.speaker, vowels.phone])
    freedom = (groups.count() - 1).clip(lower=0)
    return [f"{100 * one:.1f}" for one in ((groups.var() * freedom).sum() / freedom.sum()) ** 0.5]


def peers(path, sex, times):
    """Praat's two sets of formants, its f0, fasttrackpy's formants, and the time those took."""
    import fasttrackpy  # noqa: F401  before the clock starts

    audio, middles = phonokern.read_audio(path), times.mean(axis=1)
    sound = parselmouth.Sound(audio.samples.astype(float), audio.rate)
    default, told = (praat_formants(sound, middles, top) for top in (5500, CEILINGS[sex]))
    f0 = list(map(sound.to_pitch().get_value_at_time, middles))
    seconds, tracked = time_call(lambda: [fasttrack_formants(sound, *one) for one in times])
    return default, told, f0, tracked, [seconds]


def timit(development, pool):
    corpus = phonokern.read_corpus(SHARED / "data/timit_sample/corpus", need="phone_times")
    chosen = sorted({one.utterances[0].speaker for one in corpus.recordings})[::5]
    kept = [r for r in corpus.recordings if (r.utterances[0].speaker in chosen) == development]
    corpus = replace(corpus, recordings=tuple(kept))
    seconds, found = time_call(phonokern.measure, corpus, jobs=1, repeats=2)
    found = found.to_pandas()
    vowels = found[(found.type == "vowel") & (found.duration >= SHORTEST)]
    times = [vowels[vowels.recording == one.name][["start", "end"]].to_numpy() for one in kept]
    sexes = [one.utterances[0].speaker[4] for one in kept]
    theirs = pool.map(peers, [one.path for one in kept], sexes, times)
    default, told, f0, fasttrack, their_seconds = (
        [value for part in parts for value in part] for parts in zip(*theirs, strict=True)
    )
    table(f"Spread of {len(vowels):,} vowels, %", "F1", "F2", "F3", "CPU s")
    row("measure", *spread(vowels, vowels[FORMANTS]), f"{seconds:.1f}")
    row("fasttrackpy", *spread(vowels, fasttrack), f"{sum(their_seconds):.1f}")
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
    one_thread()
    tokens = invented_voices() if options.development else peterson_barney()
    with ProcessPoolExecutor(initializer=one_thread) as pool:
        rows = pool.map(partial(synthetic, tokens), SYNTHESISERS)
        if not options.synthetic_only:
            timit(options.development, pool)
        ours = "measure", "Of those, marked", "With no speakers or vowels named"
        praat = "Praat", "Praat, told man, woman or child"
        table("F1 or F2 over 15% out, %", *ours, *praat, rows=rows)


if __name__ == "__main__":
    main()
