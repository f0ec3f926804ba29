"""Fit the constants that turn a speaker model's scores into probabilities.

    python scripts/fit_speaker_calibration.py CORPUS [CORPUS ...] [--occasions CORPUS] [--sets 90]

Each set enrols 1 to 12 random speakers of one corpus on 3 to 40 s each, one set in five at 8 kHz.
Its trials last 1 to 8 s, come from other recordings, and half of them are by speakers who are not
enrolled. Some pass through a simulated room, microphone and noise. The constants minimise the log
loss over all trials. They are printed, for DEFAULT_CALIBRATION in phonokern/speakers/calibration.py
and for DEFAULT_VERIFIER in verification.py beside it, which suits the present calibration. Give it
no recordings that you will test on.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.signal import fftconvolve, firwin2
from scipy.special import logsumexp

from phonokern.core.parallel import workers
from phonokern.core.types import Array
from phonokern.corpus.read import read_corpus
from phonokern.corpus.segments import segments_by_speaker
from phonokern.formats.records import Audio
from phonokern.frontend.base import Segment
from phonokern.frontend.mfcc import resample
from phonokern.frontend.sampling import Sampling
from phonokern.speakers.calibration import DEFAULT_CALIBRATION, SpeakerCalibration, TrialScores
from phonokern.speakers.features import NARROWEST_RATE, WIDEST_RATE, SpeakerSettings
from phonokern.speakers.matching import ENCODED_WIDTH, FEWEST_FRAMES, PLAIN_WIDTH, speech_frames
from phonokern.speakers.model import EnrolledVoice, SpeakerModel

RATE = WIDEST_RATE
MOST_SPEAKERS = 12
ENROLMENT_SECONDS, TRIAL_SECONDS = (3, 40), (1, 8)
ENROLMENT, TRIALS = Sampling(40, piece_seconds=5), Sampling(70, piece_seconds=8)
LEAST_SECONDS = 8  # in the earlier half of a speaker's utterances
PENALTY = 5.0  # on the squared weights of standardised cues
MOST_UTTERANCES = 150  # of a speaker who was recorded on several occasions
SAME_OCCASION = 0.3  # the share of those that are most like the enrolment, and are not tried
MIXED_OCCASIONS = 0.15  # the share of their enrolments that are drawn from all occasions


@dataclass(frozen=True, eq=False)
class Clip:
    """Some seconds of one speaker at RATE. Its frames are computed once for all sets."""

    samples: Array


class SpeakerAudio(NamedTuple):
    """One speaker's clips to enrol, of which the first are taken, and others to be tried."""

    enrolment: list[Clip]
    trials: list[Clip]


class ScoredTrial(NamedTuple):
    """A trial's scores, its cues with the encoder and without, and its speaker or else -1."""

    scores: TrialScores
    cues: tuple[Array, Array]
    speaker: int


@cache
def voice_of(clip: Clip, rate: int) -> EnrolledVoice:
    """What a model with this sample `rate` would keep of `clip`."""
    return EnrolledVoice.from_audio(Audio(clip.samples, RATE), SpeakerSettings.default(rate))


@cache
def frames_of(clip: Clip, rate: int) -> tuple[Array, Array]:
    """The frames of `clip` for the SVMs, and those of its speech."""
    audio = Audio(clip.samples, RATE)
    return SpeakerSettings.default(rate).frames(audio), speech_frames(audio, rate)


def elsewhere(samples: Array, rng: np.random.Generator) -> Array:
    """`samples` in a random room, through a random microphone, and 15 to 40 dB over some noise."""

    def coloured(sound: Array, decibels: float, tilt: float) -> Array:
        places, orders = np.linspace(0, 1, 200), np.arange(1, 25)  # on the mel scale
        curve = np.cos(np.pi * places[:, None] * orders) @ rng.normal(0, decibels / orders)
        hertz = np.expm1(places * np.log1p(RATE / 2 / 700))
        taps = firwin2(255, hertz / hertz[-1], 10 ** ((curve - tilt * places) / 20))
        return np.asarray(fftconvolve(sound, taps, "same"))

    length = round(rng.uniform(0.1, 0.6) * RATE)  # in which the echoes fall by 60 dB
    echoes = rng.normal(size=length) * np.logspace(0, -3, length)
    echoes *= 10 ** (-rng.uniform(0, 15) / 20) / np.linalg.norm(echoes)
    heard = coloured(fftconvolve(samples, np.r_[1, np.zeros(30), echoes])[: len(samples)], 4, 0)
    noise = coloured(rng.normal(size=len(samples)), 6, 35)
    heard += noise * heard.std() / noise.std() * 10 ** (-rng.uniform(15, 40) / 20)
    return np.asarray(heard, np.float32)


def utterances_in(corpus: Path) -> list[list[Segment]]:
    """The wideband utterances of each speaker of `corpus`."""
    recordings = (one for one in read_corpus(corpus, need="audio").recordings if one.rate >= RATE)
    return list(segments_by_speaker(recordings).values())


def samples_of(segments: Sequence[Segment]) -> list[Array]:
    """The samples of each of `segments`, at RATE."""
    return [resample(segment.read(), RATE).samples for segment in segments]


def by_halves(corpus: Path, leave_last: int, rng: np.random.Generator) -> list[SpeakerAudio]:
    """Speakers who are enrolled on their earlier utterances, and tried on later ones."""

    def trial(samples: Array) -> Clip:
        length = min(len(samples), round(RATE * np.exp(rng.uniform(*np.log(TRIAL_SECONDS)))))
        samples = samples[rng.integers(len(samples) - length + 1) :][:length]
        return Clip(elsewhere(samples, rng) if rng.random() < 0.4 else samples)

    speakers = []
    for segments in utterances_in(corpus):
        half = (len(segments) - leave_last) // 2
        if sum(one.duration for one in segments[: max(half, 0)]) >= LEAST_SECONDS:
            first = samples_of(ENROLMENT.choose(segments[:half]))
            second = samples_of(TRIALS.choose(segments[half : 2 * half]))
            speakers.append(SpeakerAudio([*map(Clip, first)], [*map(trial, 2 * second)]))
    if len(speakers) < 2:
        raise SystemExit(f"{corpus} needs two speakers with 16 s or more each, at {RATE} Hz")
    return speakers


def by_occasion(corpus: Path, rng: np.random.Generator) -> Iterator[list[SpeakerAudio]]:
    """Speakers who are enrolled on one occasion and tried on others, in ever new ways.

    The corpus need not say when it was recorded: a speaker's utterances that are most alike in the
    spectra of their loud frames and of their pauses are taken for one occasion.
    """

    def surroundings(samples: Array) -> Array:
        found = SpeakerSettings.default().front_end.compute(Audio(samples, RATE))
        order = np.flatnonzero(found.energy > 0)[found.energy[found.energy > 0].argsort()]
        frames = np.c_[found.values, np.repeat(found.energy[:, None], 10, axis=1)][order]
        return np.r_[frames[len(order) // 2 :].mean(axis=0), frames[: len(order) // 5].mean(axis=0)]

    voices = []
    for segments in utterances_in(corpus):
        audio = samples_of(segments[:: -(-len(segments) // MOST_UTTERANCES)])
        places = np.array([surroundings(samples) for samples in audio])
        voices.append(([*map(Clip, audio)], places / places.std(axis=0)))
    while True:
        speakers = []
        for clips, places in voices:
            order = [clips[n] for n in np.square(places - rng.choice(places)).sum(axis=1).argsort()]
            if rng.random() < MIXED_OCCASIONS:
                order = [clips[n] for n in rng.permutation(len(clips))]
            near = round(SAME_OCCASION * len(order))
            speakers.append(SpeakerAudio(order[:near], order[near:]))
        yield speakers


def score_set(
    speakers: list[SpeakerAudio], trials: int, rng: np.random.Generator
) -> list[ScoredTrial]:
    """Enrol some of `speakers`, drawn by `rng`, and score this many `trials`."""
    rate = NARROWEST_RATE if rng.random() < 0.2 else RATE
    settings, order = SpeakerSettings.default(rate), rng.permutation(len(speakers))
    count = int(min(MOST_SPEAKERS + 1, len(speakers)) ** rng.uniform(0.2, 1) + 0.5)
    count, usual = min(count, len(speakers) - 1), rng.uniform(*ENROLMENT_SECONDS)

    def enrolled(clips: list[Clip]) -> EnrolledVoice:
        ends = np.cumsum([len(clip.samples) / RATE for clip in clips])
        seconds = usual if rng.random() < 0.5 else np.exp(rng.uniform(*np.log(ENROLMENT_SECONDS)))
        taken = clips[: ends.searchsorted(seconds) + 1]
        return EnrolledVoice.joined([voice_of(clip, rate) for clip in taken], settings)

    voices = {f"{n:02}": enrolled(speakers[order[n]].enrolment) for n in range(count)}
    model, scored = SpeakerModel.fit(voices, settings), []
    for number in range(trials):
        place = int(rng.integers(count) if number % 2 else rng.integers(count, len(speakers)))
        own = speakers[order[place]].trials
        frames, speech = frames_of(own[rng.integers(len(own))], rate)
        if speech.shape[1] != ENCODED_WIDTH:
            raise SystemExit("the fit needs the encoder")
        if len(speech) >= FEWEST_FRAMES:
            scores = model.scores(frames)
            cues = model.cues(scores, speech), model.cues(scores, speech[:, :PLAIN_WIDTH])
            scored.append(ScoredTrial(scores, cues, place if place < count else -1))
    return scored


def log_loss(constants: Array, trials: list[ScoredTrial]) -> float:
    """The mean log loss of `trials`, in nats, under the calibration with these `constants`."""
    calibration = SpeakerCalibration(*constants)
    right = [calibration.probabilities(scores, 0.5)[speaker] for scores, _, speaker in trials]
    return float(-np.log(np.maximum(right, 1e-300)).mean())


def fit_verifier(cues: Sequence[Array], speakers: Sequence[int]) -> Array:
    """The weights of a softmax over each trial's rows of `cues`, and a stranger's logit of 0."""
    rows = np.zeros((len(cues), max(map(len, cues)) + 1, cues[0].shape[1]))
    absent = np.zeros(rows.shape[:2])
    for number, own in enumerate(cues):
        rows[number, : len(own)], absent[number, len(own) : -1] = own, -np.inf
    right = rows[np.arange(len(rows)), speakers].sum(axis=0)
    penalty, weights = np.diag(PENALTY * np.vstack(cues).var(axis=0) + 1e-6), np.zeros(len(right))
    for _ in range(15):  # Newton's method
        logits = rows @ weights + absent
        weighted = rows * np.exp(logits - logsumexp(logits, axis=1, keepdims=True))[:, :, None]
        means = weighted.sum(axis=1)
        hessian = np.tensordot(weighted, rows, ([0, 1], [0, 1])) - means.T @ means + penalty
        weights -= np.linalg.solve(hessian, means.sum(axis=0) - right + penalty @ weights)
    return weights


def main() -> None:
    """Print the fitted constants beside the present ones."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="each with several speakers")
    parser.add_argument("--occasions", type=Path, help="a corpus recorded on several days")
    parser.add_argument("--synthetic", type=Path, help="voices in one setting, for a few more sets")
    parser.add_argument("--sets", type=int, default=90, help="sets of speakers, over all corpora")
    parser.add_argument("--trials", type=int, default=80, help="trials in each set")
    parser.add_argument(
        "--leave-last",
        type=int,
        nargs="+",
        default=[],
        help="for each corpus, the utterances of a speaker to keep for tests",
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    with workers():
        sources: list[Iterator[list[SpeakerAudio]]] = [
            cycle([by_halves(corpus, left, rng)])
            for corpus, left in zip_longest(options.corpora, options.leave_last, fillvalue=0)
        ]
        sources += [by_occasion(options.occasions, rng)] if options.occasions else []
        sets = (next(source) for source in islice(cycle(sources), options.sets))
        trials = [trial for own in sets for trial in score_set(own, options.trials, rng)]
        if options.synthetic:
            voices = by_halves(options.synthetic, 0, rng)
            for _ in range(options.sets // 15):
                trials += score_set(voices, options.trials // 2, rng)
    present = np.array(DEFAULT_CALIBRATION)
    positive = ("scale", "half_scale_seconds")
    bounds = [(0 if name in positive else None, None) for name in SpeakerCalibration._fields]
    fitted = minimize(log_loss, present, args=(trials,), method="L-BFGS-B", bounds=bounds)
    if not fitted.success:
        raise SystemExit(f"the fit failed: {fitted.message}")
    print(f"{len(trials):,} trials")
    print(f"{'':32}{'present':>9}{'fitted':>9}")
    for name, old, new in zip(SpeakerCalibration._fields, present, fitted.x, strict=True):
        print(f"{name:32}{old:9.2f}{new:9.2f}")
    print(f"{'log loss on these trials':32}{log_loss(present, trials):9.4f}{fitted.fun:9.4f}")
    for number, name in enumerate(("encoded", "plain")):
        weights = fit_verifier([one.cues[number] for one in trials], [t.speaker for t in trials])
        print(f"{name}={tuple(weights.round(2).tolist())},")


if __name__ == "__main__":
    main()
