"""The frames that a new classifier measures segments on: two MFCC analyses, side by side."""

from collections.abc import Iterable

from phonokern.frontend.cepstral import CepstralFrontEnd, MfccStream
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.vad import EnergyVad
from phonokern.frontend.vtln import WarpGrid

# The front end's streams. The long window resolves formants, and the short one bursts and flaps.
LONG_WINDOW, SHORT_WINDOW = 0, 1

_LOWEST_RATE, _HIGHEST_RATE = 4000, 16000
_WARP_FACTORS = tuple(percent / 100 for percent in range(88, 113, 2))


def default_warps(rates: Iterable[int]) -> WarpGrid:
    """The front end of a new classifier, and its VTLN warps.

    Parameters
    ----------
    rates : iterable of int
        The sample rates of the training audio, in Hz. The lowest is used, within 4 to 16 kHz, so
        that all examples have the same band.

    Returns
    -------
    WarpGrid
    """
    rate = max(_LOWEST_RATE, min([_HIGHEST_RATE, *rates]))
    # Without the lifter, the broad shape of the spectrum weighs most.
    streams = (
        MfccStream(MfccSettings(rate, 0.028, 0.005, filters=32, coefficients=20, lifter=0)),
        MfccStream(MfccSettings(rate, 0.008, 0.005, filters=20, coefficients=16, lifter=0)),
    )
    # The hangover of 0.2 s keeps the quiet consonants next to each vowel.
    vad = EnergyVad(threshold=0.5, loud_percentile=99, hangover=40)
    return WarpGrid(CepstralFrontEnd(rate, streams, vad), _WARP_FACTORS, (15, 10), prior_cost=30)
