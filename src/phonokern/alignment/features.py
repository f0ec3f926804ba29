"""What the aligner hears: short windows at a fine step, normalised within each stretch.

Nothing is taken from other recordings, so a file aligns alike alone, in a corpus or joined up.
"""

from typing import NamedTuple, Self

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.types import Array
from phonokern.frontend.cepstral import DITHER, CepstralFrontEnd
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.vad import EnergyVad

CEPSTRA = 12
LEVEL = 2 * CEPSTRA  # the column of a frame that runs from 0 in pauses to 1 in loud vowels
WIDTH = LEVEL + 1
STRIDE = 2  # steps of 5 ms in a frame
CHANGE_SPANS = (1, 2, 3, 5, 8)  # the steps on each side over which spectral change is measured
FEWEST_STEPS = 3 * STRIDE
_RANGE = 50.0  # of C0, which is 43 dB: below that, all is equally quiet, even digital silence
_LOUDEST_STEPS = 80
_VOICE_PRIOR = 100  # steps; a single word says little about the speaker's mean


def default_front_end(rate: int) -> CepstralFrontEnd:
    hop = round(0.005 * rate) / rate
    mfcc = MfccSettings(rate, 0.012, hop, filters=26, coefficients=12, low_hz=50.0, lifter=0)
    vad = EnergyVad(0.4, loud_percentile=95, peak_frames=80, min_range=10.0, max_range=50.0)
    return CepstralFrontEnd.of(mfcc, vad=vad, dither=DITHER)


class AlignerFeatures(NamedTuple):
    steps: Array  # (steps, CEPSTRA)
    features: Array  # (steps, WIDTH): those, their slopes and the level
    change: Array  # (steps + 1, len(CHANGE_SPANS)) at the boundary before each step

    @classmethod
    def of(cls, cepstra: Array, voice: Array) -> Self:
        """`voice` is the mean of `loud_steps` over the training speakers."""
        steps, quiet = _levelled(cepstra)
        loud, level = steps[steps[:, 0] >= 0.6 * quiet], 1 - steps[:, 0] / quiet
        steps -= (loud.sum(axis=0) - len(loud) * voice) / np.float32(len(loud) + _VOICE_PRIOR)
        return cls(steps, *_movements(steps, level))

    @classmethod
    def blockwise(cls, cepstra: Array, voice: Array, steps: int) -> Self:
        """Normalised a block at a time, where the speaker or the noise may change."""
        blocks = [
            cls.of(part, voice) for part in np.array_split(cepstra, len(cepstra) // steps + 1)
        ]
        changes = [blocks[0].change[:1], *(block.change[1:] for block in blocks)]
        own, features, _ = zip(*blocks, strict=True)
        return cls(*map(np.concatenate, (own, features, changes)))

    def frames(self) -> Array:
        """(frames, WIDTH), for the coarser search."""
        whole = self.features[: len(self.features) // STRIDE * STRIDE]
        return np.asarray((whole[::STRIDE] + whole[1::STRIDE]) / 2)

    def abruptness(self) -> Array:
        """(steps + 1,): the log of how fast the spectrum changes, against its usual speed."""
        change = self.change[:, 2] + np.float32(0.01)
        return np.asarray(np.log(change / change.mean()))


def loud_steps(cepstra: Array) -> Array:
    steps, quiet = _levelled(cepstra)
    return steps[steps[:, 0] >= 0.6 * quiet]


def _levelled(cepstra: Array) -> tuple[Array, float]:
    """The cepstra with C0 at 0 in the loudest vowels, and the C0 of the quietest stretches."""
    energy, few = np.sort(cepstra[:, 0]), len(cepstra) // 20
    top = float(energy[-1 - min(few, _LOUDEST_STEPS)])
    steps = np.array(cepstra, np.float32)
    steps[:, 0] = np.maximum(steps[:, 0] - top, -_RANGE)
    return steps, min(max(float(energy[few]) - top, -_RANGE), -10.0)


@vectorised
def _movements(steps: Array, level: Array) -> tuple[Array, Array]:
    count, last = len(steps), len(steps) - 1
    features, sums = np.empty((count, WIDTH), np.float32), np.zeros((count + 1, CEPSTRA))
    for t in range(count):
        for c in range(CEPSTRA):
            near = steps[min(t + 1, last), c] - steps[max(t - 1, 0), c]
            far = steps[min(t + 2, last), c] - steps[max(t - 2, 0), c]
            features[t, c], features[t, CEPSTRA + c] = steps[t, c], (near + 2 * far) / 5
            sums[t + 1, c] = sums[t, c] + steps[t, c]
        features[t, LEVEL] = level[t]
    change = np.zeros((count + 1, len(CHANGE_SPANS)), np.float32)
    for t in range(count + 1):
        middle = min(max(t, 1), last)
        for column, span in enumerate(CHANGE_SPANS):
            first, end, total = max(middle - span, 0), min(middle + span, count), 0.0
            before, after = 1 / max(middle - first, 1), 1 / (end - middle)
            for c in range(CEPSTRA):
                here = sums[middle, c]
                total += ((sums[end, c] - here) * after - (here - sums[first, c]) * before) ** 2
            change[t, column] = np.sqrt(total)
    return features, change
