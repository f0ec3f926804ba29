"""A least-squares SVM over frames, one voice against the rest, on a basis of sampled frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phonokern.core.parallel import parallel_map
from phonokern.core.stored import Arrays, checked
from phonokern.core.types import Array

RUN = 20  # frames are kept in runs of this length: (runs, RUN, width)

_GAMMA = 0.5  # for frames whose variances add up to 1
_PENALTY = 0.03
_JITTER = 5e-7  # for each frame: covers the rounding of float32 products
_CENTRES_PER_VOICE, _FEWEST_CENTRES, _MOST_CENTRES = 100, 2000, 3000
_BLOCK_RUNS = 200
_BLOCK_FRAMES = 500


@dataclass(frozen=True)
class Basis:
    """Gaussian bumps, in coordinates where one voice varies alike in every direction."""

    mean: Array
    whitening: Array
    centres: Array

    @classmethod
    def of(cls, voices: Sequence[Array]) -> "Basis":
        """Every voice has the same say, however many frames it has."""
        frames = [runs.reshape(-1, runs.shape[2]) for runs in voices]
        means = np.array([own.mean(axis=0, dtype=np.float64) for own in frames])
        within = np.mean([np.cov(own.T) for own in frames], axis=0)
        spread = np.sqrt(within.diagonal()) + 1e-3
        variances, axes = np.linalg.eigh(within / np.outer(spread, spread))
        whitening = axes / np.sqrt(variances + 0.05) / spread[:, None]
        total = within + np.cov(means.T, bias=True)
        whitening /= np.sqrt(np.trace(whitening.T @ total @ whitening) + 1e-6)

        each = np.clip(_CENTRES_PER_VOICE * len(voices), _FEWEST_CENTRES, _MOST_CENTRES)
        each = max(1, each // len(voices))
        rng = np.random.default_rng(0)
        picked = np.vstack([rng.choice(f, min(each, len(f) // 4), replace=False) for f in frames])
        mean, whitening = means.mean(axis=0).astype(np.float32), whitening.astype(np.float32)
        return cls(mean, whitening, (picked - mean) @ whitening)

    def values(self, frames: Array) -> Array:
        """(frames, centres) float32."""
        return _gaussian((frames - self.mean) @ self.whitening, self.centres)


@dataclass(frozen=True)
class VoiceMachine:
    basis: Basis
    weights: Array  # (centres, voices)
    bias: Array

    def to_arrays(self) -> Arrays:
        return {**vars(self.basis), "weights": self.weights, "bias": self.bias}

    @classmethod
    def from_arrays(cls, arrays: Arrays, width: int, voices: int) -> "VoiceMachine":
        centres = checked(arrays, "centres", np.float32, (None, width))
        mean = checked(arrays, "mean", np.float32, (width,))
        whitening = checked(arrays, "whitening", np.float32, (width, width))
        weights = checked(arrays, "weights", np.float32, (len(centres), voices))
        bias = checked(arrays, "bias", np.float32, (voices,))
        return cls(Basis(mean, whitening, centres), weights, bias)

    def shares(self, frames: Array) -> Array:
        """(frames, voices): rough probabilities, which may stray outside 0 to 1."""
        starts = range(0, len(frames), _BLOCK_FRAMES)
        blocks = (frames[start : start + _BLOCK_FRAMES] for start in starts)
        return np.vstack([self.basis.values(block) @ self.weights for block in blocks]) + self.bias


class Fit(NamedTuple):
    machine: VoiceMachine
    without_half: list[VoiceMachine]  # trained without the first, or second, half of each voice


def halves(runs: Array) -> list[Array]:
    return np.array_split(runs, 2)


def fit_voices(voices: Sequence[Array]) -> Fit:
    """Fit to each voice's runs of frames. Every voice weighs the same, however long."""
    basis = Basis.of(voices)
    among_centres = _gaussian(basis.centres, basis.centres)
    typical = among_centres.mean(axis=0)  # taken off before the products, to keep their precision
    lengths = np.array([len(runs) for runs in voices])
    run_weights = lengths.mean() / lengths

    size = len(typical) + 1  # the last weight is the bias
    penalty = np.zeros((size, size))
    penalty[:-1, :-1] = _PENALTY * among_centres + _JITTER * RUN * lengths.sum() * np.eye(size - 1)

    def solve(products: Array, sums: Array) -> VoiceMachine:
        solution = np.linalg.solve(products + penalty, sums).astype(np.float32)
        return VoiceMachine(basis, solution[:-1], solution[-1] - typical @ solution[:-1])

    equations = []
    for half in zip(*map(halves, voices), strict=True):
        runs = np.concatenate(half)
        owners = np.repeat(np.arange(len(half)), [len(own) for own in half])
        blocks = [
            (runs[start : start + _BLOCK_RUNS], owners[start : start + _BLOCK_RUNS])
            for start in range(0, len(runs), _BLOCK_RUNS)
        ]
        products, sums = np.zeros((size, size)), np.zeros((size, len(voices)))
        for block in parallel_map(_normal_equations, blocks, basis, typical, run_weights):
            products += block[0]
            sums += block[1]
        equations.append((products, sums))
    first, second = equations
    whole = solve(first[0] + second[0], first[1] + second[1])
    return Fit(whole, [solve(*second), solve(*first)])


def _normal_equations(
    block: tuple[Array, Array], basis: Basis, typical: Array, run_weights: Array
) -> tuple[Array, Array]:
    """The loss is each frame's squared error plus that of its run's mean: trials are means."""
    runs, owners = block
    roots = np.sqrt(run_weights[owners]).astype(np.float32)
    rows = np.ones((len(runs), RUN + 1, len(typical) + 1), np.float32)
    values = basis.values(runs.reshape(-1, runs.shape[2])).reshape(len(runs), RUN, -1)
    np.subtract(values, typical, out=rows[:, :RUN, :-1])
    rows *= roots[:, None, None]
    run_sums = rows[:, :RUN].sum(axis=1)
    rows[:, RUN] = run_sums / RUN**0.5
    targets = (owners[:, None] == np.arange(len(run_weights))) * roots[:, None]
    flat = rows.reshape(-1, rows.shape[2])
    return flat.T @ flat, 2 * run_sums.T @ targets


def _gaussian(rows: Array, centres: Array) -> Array:
    exponents = rows @ centres.T
    exponents *= 2 * _GAMMA
    exponents -= _GAMMA * np.einsum("ij,ij->i", rows, rows)[:, None]
    exponents -= _GAMMA * np.einsum("ij,ij->i", centres, centres)
    return np.exp(np.clip(exponents, -40, 0, out=exponents), out=exponents)
