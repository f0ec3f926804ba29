"""Fit the constants that turn a speaker model's scores into probabilities.

    python scripts/fit_speaker_calibration.py CORPUS [CORPUS ...] [--sets 60]

Each set enrols 1 to 14 random speakers of one corpus on 5 to 30 s each. Its trials last 1 to 8 s,
come from other recordings, and half of them are by speakers who are not enrolled. The constants
minimise the log loss over all trials. They are printed, for DEFAULT_CALIBRATION in
phonokern/speakers/calibration.py. So are the weights for DEFAULT_VERIFIER in verification.py beside
it, which suit the present calibration. Give it no recordings that you will test on.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from phonokern.core.parallel import workers
from phonokern.core.types import Array
from phonokern.corpus.read import read_corpus
from phonokern.corpus.segments import segments_by_speaker
from phonokern.formats.records import Audio
from phonokern.frontend.base import Segment
from phonokern.frontend.mfcc import resample
from phonokern.frontend.sampling import Sampling
from phonokern.speakers.calibration import DEFAULT_CALIBRATION, SpeakerCalibration, TrialScores
from phonokern.speakers.features import SpeakerSettings
from phonokern.speakers.model import EnrolledVoice, SpeakerModel, speech_frames
from phonokern.speakers.verification import TrialCues

MOST_SPEAKERS = 14
ENROLMENT_SECONDS, TRIAL_SECONDS = (5, 30), (1, 8)
SETTINGS = SpeakerSettings.default()
RATE = SETTINGS.front_end.rate
SAMPLING = Sampling(45, piece_seconds=10)  # of a speaker's enrolment audio, and of their trials


class SpeakerAudio(NamedTuple):
    """One speaker's samples to enrol, and other recordings of theirs from which trials are cut."""

    enrolment: Array
    trials: list[Array]


class ScoredTrial(NamedTuple):
    """A trial's scores and cues, and the number of its speaker, which is -1 for an impostor."""

    scores: TrialScores
    cues: TrialCues | None
    speaker: int


def read_speakers(corpus: Path, leave_last: int) -> list[SpeakerAudio]:
    """The speakers of `corpus` with enough audio, without each one's `leave_last` utterances."""

    def joined(segments: list[Segment]) -> Array:
        pieces = (resample(piece.read(), RATE) for piece in SAMPLING.choose(segments))
        return np.concatenate([np.empty(0, np.float32), *(piece.samples for piece in pieces)])

    recordings = (one for one in read_corpus(corpus, need="audio").recordings if one.rate >= RATE)
    speakers = []
    for segments in segments_by_speaker(recordings).values():
        kept = segments[: max(0, len(segments) - leave_last)]
        first, second = joined(kept[: len(kept) // 2]), joined(kept[len(kept) // 2 :])
        if min(len(first), len(second)) >= ENROLMENT_SECONDS[0] * RATE:
            speakers.append(SpeakerAudio(first, [second]))
    if len(speakers) < 2:
        raise SystemExit(f"{corpus} needs two speakers with 10 s or more each, at {RATE} Hz")
    return speakers


def by_occasion(corpus: Path, rng: np.random.Generator) -> Iterator[list[SpeakerAudio]]:
    """Speakers who are enrolled on one occasion and tried on others, in ever new ways.

    The corpus need not say when it was recorded: a speaker's utterances that have the most similar
    mean spectra are taken for one occasion. Trials are not joined, as that would blend occasions.
    """
    voices = []
    for segments in segments_by_speaker(read_corpus(corpus, need="audio").recordings).values():
        audio = [resample(one.read(), RATE) for one in segments[:: len(segments) // 200 + 1]]
        means = np.array([SETTINGS.frames(one).mean(axis=0) for one in audio])
        voices.append(([one.samples for one in audio], means / means.std(axis=0)))
    while True:
        speakers = []
        for samples, means in voices:
            order = np.square(means - rng.choice(means)).sum(axis=1).argsort()
            near, far = ([samples[n] for n in own] for own in (order[:7], order[len(order) // 2 :]))
            speakers.append(SpeakerAudio(np.concatenate(near), far))
        yield speakers


def score_set(
    speakers: list[SpeakerAudio], trials: int, rng: np.random.Generator
) -> list[ScoredTrial]:
    """Enrol some of `speakers`, drawn by `rng`, and score this many `trials`."""

    def excerpt(samples: Array, seconds: float) -> Audio:
        length = min(len(samples), round(seconds * RATE))
        start = rng.integers(len(samples) - length + 1)
        return Audio(samples[start : start + length], RATE)

    order = rng.permutation(len(speakers))
    count = int(min(MOST_SPEAKERS + 1, len(speakers)) ** rng.uniform(0.2, 1))
    seconds = rng.uniform(*ENROLMENT_SECONDS)
    voices = {
        f"{place:02}": EnrolledVoice.from_audio(excerpt(speakers[n].enrolment, seconds), SETTINGS)
        for place, n in enumerate(order[:count])
    }
    model, scored = SpeakerModel.fit(voices, SETTINGS), []
    for number in range(trials):
        place = int(rng.integers(count) if number % 2 else rng.integers(count, len(speakers)))
        own = speakers[order[place]].trials
        audio = excerpt(own[rng.integers(len(own))], rng.uniform(*TRIAL_SECONDS))
        if len(frames := SETTINGS.frames(audio)):
            scores = model.scores(frames)
            cues = model.trial_cues(scores, speech_frames(audio, SETTINGS))
            scored.append(ScoredTrial(scores, cues, place if place < count else -1))
    return scored


def log_loss(constants: Array, trials: list[ScoredTrial]) -> float:
    """The mean log loss of `trials`, in nats, under the calibration with these `constants`."""
    calibration = SpeakerCalibration(*constants)
    right = [calibration.probabilities(scores, 0.5)[speaker] for scores, _, speaker in trials]
    return float(-np.log(np.maximum(right, 1e-300)).mean())


def fit_verifier(trials: list[ScoredTrial]) -> TrialCues:
    """The weights of a logistic regression that tells the enrolled speakers' `trials`."""
    cues, enrolled = zip(
        *((one.cues[:-1], one.speaker >= 0) for one in trials if one.cues), strict=True
    )
    fit = LogisticRegression(C=10, max_iter=1000).fit(cues, enrolled)
    return TrialCues(*np.r_[fit.coef_[0], fit.intercept_].round(2).tolist())


def main() -> None:
    """Print the fitted constants beside the present ones."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="each with several speakers")
    parser.add_argument("--sets", type=int, default=60, help="sets of speakers, over all corpora")
    parser.add_argument("--trials", type=int, default=100, help="trials in each set")
    parser.add_argument(
        "--leave-last", type=int, default=0, help="utterances of each speaker to keep for tests"
    )
    parser.add_argument(
        "--occasions", type=Path, help="a corpus recorded on several days, for a quarter more sets"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    corpora = [read_speakers(corpus, options.leave_last) for corpus in options.corpora]
    with workers():
        trials = [
            trial
            for number in range(options.sets)
            for trial in score_set(corpora[number % len(corpora)], options.trials, rng)
        ]
        days = islice(
            by_occasion(options.occasions, rng), options.sets // 4 * bool(options.occasions)
        )
        trials += [trial for own in days for trial in score_set(own, options.trials, rng)]
    present = np.array(DEFAULT_CALIBRATION)
    positive = ("scale", "half_scale_seconds")
    bounds = [(0 if name in positive else None, None) for name in SpeakerCalibration._fields]
    fitted = minimize(log_loss, present, args=(trials,), method="L-BFGS-B", bounds=bounds)
    if not fitted.success:
        raise SystemExit(f"the fit failed: {fitted.message}")
    print(f"{len(trials):,} trials in {options.sets} sets")
    print(f"{'':32}{'present':>9}{'fitted':>9}")
    for name, old, new in zip(SpeakerCalibration._fields, present, fitted.x, strict=True):
        print(f"{name:32}{old:9.2f}{new:9.2f}")
    print(f"{'log loss on these trials':32}{log_loss(present, trials):9.4f}{fitted.fun:9.4f}")
    print(fit_verifier(trials))


if __name__ == "__main__":
    main()
