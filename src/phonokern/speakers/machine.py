"""A least-squares SVM over frames, one voice against the rest, on a basis of sampled frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array
from phonokern.svm.solver.least_squares import NormalEquations, NystromBasis, NystromMachine

RUN = 20  # frames are kept in runs of this length: (runs, RUN, width)

_GAMMA = 0.5  # for frames whose variances add up to 1
_PENALTY = 0.03
_JITTER = 5e-7  # for each frame: covers the rounding of float32 products
_CENTRES_PER_VOICE, _FEWEST_CENTRES, _MOST_CENTRES = 100, 1000, 3000
_BLOCK_RUNS = 200


@dataclass(frozen=True)
class VoiceMachine:
    """Scores frames against each enrolled voice.

    Parameters
    ----------
    mean : ndarray of shape (width,)
        Subtracted from each frame.
    whitening : ndarray of shape (width, width)
        Then applied, so that one voice varies alike in every direction.
    svm : NystromMachine
        The machine on whitened frames, with an output for each voice.
    """

    mean: Array
    whitening: Array
    svm: NystromMachine

    def to_arrays(self) -> Arrays:
        """Return the named arrays that `from_arrays` reads."""
        own = {"mean": self.mean, "whitening": self.whitening}
        return own | {"gamma": np.array([self.svm.basis.gamma]), **self.svm.to_arrays()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int, voices: int) -> "VoiceMachine":
        """Rebuild a stored machine.

        Parameters
        ----------
        arrays : dict of str to ndarray
            What `to_arrays` gave.
        width : int
            The number of features in a frame.
        voices : int
            The number of voices.

        Returns
        -------
        VoiceMachine
            The machine.

        Raises
        ------
        ValueError
            If an array is missing or damaged.
        """
        gamma = checked(arrays, "gamma", np.float64, (1,), (0, 1e6)).item()
        return cls(
            checked(arrays, "mean", np.float32, (width,)),
            checked(arrays, "whitening", np.float32, (width, width)),
            NystromMachine.from_arrays(arrays, gamma, width, voices),
        )

    def shares(self, frames: Array) -> Array:
        """Score frames against every voice.

        Parameters
        ----------
        frames : float32 ndarray of shape (n_frames, width)
            The features of each frame.

        Returns
        -------
        ndarray of shape (n_frames, n_voices)
            Rough probabilities, which may stray outside 0 to 1.
        """
        return self.svm.scores((frames - self.mean) @ self.whitening)


class VoiceFit(NamedTuple):
    """The machines that `fit_voices` trains.

    Parameters
    ----------
    machine : VoiceMachine
        Trained on all frames.
    without_half : list of VoiceMachine
        Trained without the first half of each voice, and without the second, for held-out scores.
    """

    machine: VoiceMachine
    without_half: list[VoiceMachine]


def halves(runs: Array) -> list[Array]:
    """Split a voice as `fit_voices` does for its held-out machines.

    Parameters
    ----------
    runs : ndarray of shape (n_runs, RUN, width)
        The voice's runs of consecutive frames.

    Returns
    -------
    list of ndarray
        The first and the second half of the runs.
    """
    return np.array_split(runs, 2)


def fit_voices(voices: Sequence[Array]) -> VoiceFit:
    """Fit each voice against the rest. Every voice weighs the same, however long it is.

    Parameters
    ----------
    voices : sequence of float32 ndarray of shape (n_runs, RUN, width)
        Each voice's runs of consecutive frames.

    Returns
    -------
    VoiceFit
        The machine, and two that have each seen only half of the frames.
    """
    frames = [runs.reshape(-1, runs.shape[2]) for runs in voices]
    mean, whitening = _within_speaker_whitening(frames)
    basis = NystromBasis((_sampled_centres(frames) - mean) @ whitening, _GAMMA)
    lengths = np.array([len(runs) for runs in voices])
    voice_weights = lengths.mean() / lengths

    def equations_of(half: Sequence[Array]) -> NormalEquations:
        equations, runs = NormalEquations.empty(basis, len(voices)), np.concatenate(half)
        owners = np.repeat(np.arange(len(half)), [len(own) for own in half])
        for start in range(0, len(runs), _BLOCK_RUNS):
            block = slice(start, start + _BLOCK_RUNS)
            whitened = (runs[block].reshape(-1, len(mean)) - mean) @ whitening
            _add_runs(equations, whitened, owners[block], voice_weights)
        return equations

    def solve(equations: NormalEquations) -> VoiceMachine:
        svm = equations.solve(_PENALTY, ridge=_JITTER * RUN * lengths.sum())
        return VoiceMachine(mean, whitening, svm)

    first, second = map(equations_of, zip(*map(halves, voices), strict=True))
    return VoiceFit(solve(first + second), [solve(second), solve(first)])


def _within_speaker_whitening(voices: Sequence[Array]) -> tuple[Array, Array]:
    """The mean, and a matrix after which one voice varies alike in every direction.

    The total variance is then 1. Every voice counts the same, however many frames it has.
    """
    means = np.array([frames.mean(axis=0, dtype=np.float64) for frames in voices])
    within = np.mean([np.cov(frames.T) for frames in voices], axis=0)
    deviations = np.sqrt(within.diagonal()) + 1e-3
    variances, axes = np.linalg.eigh(within / np.outer(deviations, deviations))
    whitening = axes / np.sqrt(variances + 0.05) / deviations[:, None]
    total = within + np.cov(means.T, bias=True)
    whitening /= np.sqrt(np.trace(whitening.T @ total @ whitening) + 1e-6)
    return means.mean(axis=0).astype(np.float32), whitening.astype(np.float32)


def _sampled_centres(voices: Sequence[Array]) -> Array:
    """The same number of random frames from each voice, but at most a quarter of its frames."""
    count = np.clip(_CENTRES_PER_VOICE * len(voices), _FEWEST_CENTRES, _MOST_CENTRES)
    each, rng = max(1, count // len(voices)), np.random.default_rng(0)
    return np.vstack([rng.choice(f, min(each, len(f) // 4), replace=False) for f in voices])


def _add_runs(
    equations: NormalEquations, frames: Array, owners: Array, voice_weights: Array
) -> None:
    """Add each frame's squared error, and that of each run's mean with the weight of RUN frames.

    The means count because a speaker is identified from the mean score of many frames.
    """
    roots = np.sqrt(voice_weights[owners]).astype(np.float32)
    design = equations.basis.design(frames)
    rows = np.empty((len(owners), RUN + 1, design.shape[1]), np.float32)
    np.multiply(design.reshape(len(owners), RUN, -1), roots[:, None, None], out=rows[:, :RUN])
    run_sums = rows[:, :RUN].sum(axis=1)
    rows[:, RUN] = run_sums / RUN**0.5
    targets = (owners[:, None] == np.arange(len(voice_weights))) * roots[:, None]
    # A run has one target, so its frames and its mean each add run_sums.T @ targets.
    equations.add_design(rows.reshape(-1, rows.shape[2]), 2 * run_sums.T @ targets)
