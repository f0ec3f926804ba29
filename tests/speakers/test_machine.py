import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from phonokern.speakers import machine as speaker_id_machine
from phonokern.speakers.machine import RUN, fit_voices


def test_the_machine_minimises_its_loss_as_plain_least_squares_does():
    rng = np.random.default_rng(0)
    voices = [
        rng.normal(n / 3, 1, (runs, RUN, 12)).astype(np.float32) for n, runs in enumerate((4, 9, 5))
    ]
    machine = fit_voices(voices).machine
    basis, gamma = machine.svm.basis, speaker_id_machine._GAMMA

    def design(frames):
        values = rbf_kernel((frames - machine.mean) @ machine.whitening, basis.centres, gamma)
        return np.column_stack([values, np.ones(len(frames))])

    rows, targets = [], []
    for own, target in zip(voices, np.eye(3), strict=True):
        weight = 6 / len(own)
        for run in map(design, own):
            rows += [weight**0.5 * run, (weight * RUN) ** 0.5 * run.mean(axis=0)]
            targets += [weight**0.5 * np.tile(target, (RUN, 1)), (weight * RUN) ** 0.5 * target]
    penalty = speaker_id_machine._PENALTY * rbf_kernel(basis.centres, gamma=gamma)
    penalty += speaker_id_machine._JITTER * 18 * RUN * np.eye(len(penalty))
    norm = np.linalg.cholesky(penalty).T
    rows.append(np.pad(norm, ((0, 0), (0, 1))))
    targets.append(np.zeros((len(norm), 3)))
    solution = np.linalg.lstsq(np.vstack(rows), np.vstack(targets))[0]
    frames = rng.normal(0, 1, (50, 12)).astype(np.float32)
    assert machine.shares(frames) == pytest.approx(design(frames) @ solution, abs=1e-3)
