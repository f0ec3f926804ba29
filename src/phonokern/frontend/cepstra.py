"""From a stretch of a recording to the cepstra that every speech model starts from."""

from functools import cache

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.formats.audio import read_audio
from phonokern.formats.records import Audio
from phonokern.frontend.base import Segment
from phonokern.frontend.blocks import SILENT_RANGE
from phonokern.frontend.mfcc import MfccSettings, mfcc
from phonokern.frontend.normalise import Moments

_BLOCK_FRAMES = 30_000  # read at once, so that an hour of audio takes little memory


def read_cepstra(stretch: Segment, settings: MfccSettings) -> Array:
    """Raises FileError if the audio is damaged or silent."""
    step = _BLOCK_FRAMES * settings.hop_samples / settings.rate
    blocks = [np.empty((0, settings.coefficients), np.float32)]
    silent = True
    for start in np.arange(stretch.start, stretch.end - settings.window, step).tolist():
        end = min(start + step + 2 * settings.window, stretch.end)
        audio = read_audio(stretch.path, start, end)
        silent &= bool(np.ptp(audio.samples) < SILENT_RANGE)
        blocks.append(cepstra_of(audio, settings)[:_BLOCK_FRAMES])
    if silent:
        where = f"from {stretch.start:g} s to {stretch.end:g} s"
        raise FileError(stretch.path, f"the audio is silent {where}; record or export it again")
    return np.concatenate(blocks)


def speech_moments(cepstra: Array) -> Moments:
    """Of the louder frames alone, so that a speaker's mean does not depend on their pauses."""
    if not len(cepstra):
        return Moments.of(cepstra)
    quiet, loud = np.percentile(cepstra[:, 0], [5, 98])
    return Moments.of(cepstra[cepstra[:, 0] >= max(quiet + 0.3 * (loud - quiet), loud - 45)])


def cepstra_of(audio: Audio, settings: MfccSettings) -> Array:
    """Noise of one 16-bit step keeps digital silence from lying far outside every model."""
    samples = audio.samples + np.resize(_noise(), len(audio.samples))
    return mfcc(Audio(samples, audio.rate), settings)


@cache
def _noise() -> Array:
    # The legacy generator's stream is frozen, so stored models keep giving the same results.
    return np.random.RandomState(0).normal(0, 2.0**-15, 30_011).astype(np.float32)
