"""Chooses among each phone's candidate formant tracks, and says which results are doubtful.

A candidate's cost adds up what its own track, its speaker's other vowels and the other tokens of
its vowel say against it. The weights were chosen as docs/measurements.md describes.
"""

from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.measurement.formant_tracks import CEILINGS, MIDDLE, FormantTracks

_LOG_CEILINGS = np.log(CEILINGS)
# The weights of the costs.
_ROUGHNESS, _BANDWIDTH, _ISOLATION, _IMPLAUSIBLE = 3, 0.7, 0.5, 20
_AGAINST_F0, _SPEAKER, _VOWEL = 5, 2, 2
# Where F1 to F3 can lie, as shares of a ceiling that suits the speaker.
_MOST_OF_CEILING, _LEAST_F3_OF_CEILING = np.log([0.19, 0.52, 0.62]), np.log(0.33)
_F0_BINS = np.log(np.geomspace(55, 800, 40))
_SAME_VOICE = 0.25  # in log f0: one speaker's name may cover several voices
_FEWEST_TOKENS = 4  # of a vowel, for its median to count
_LEAST_SPREAD = (0.1, 0.1, 0.07)  # in log F1 to F3
_MOST_SPREAD = 0.18  # in the test for outliers, as many wrong tokens would hide one another
_AGREE = 0.15  # the most by which two readings of one formant differ, in log frequency
# The limits beyond which a result is doubted.
_ROUGH, _RIVAL_SHARE, _FAR, _WEAK_HZ, _NEAR_F0 = 0.06, 0.25, 4.0, 700, 1.25
# Little damps the F1 of a close vowel, so the second harmonic can draw it up. It then lies between
# these multiples of f0, is narrower than a share of f0, and is below a share of the ceiling.
_ON_SECOND_HARMONIC, _NARROW_OF_F0, _CLOSE_OF_CEILING = (1.8, 2.06), 0.6, 0.07


class Formants(NamedTuple):
    """The chosen formants of several phones.

    Attributes
    ----------
    hertz : ndarray of shape (phones, len(PERCENTS), 3)
        F1 to F3, or NaN for one that was not found.
    bandwidths : ndarray of shape (phones, 3)
        In Hz.
    ceilings : ndarray of shape (phones,)
        That of the best candidate, in Hz.
    doubts : dict of str to ndarray of shape (phones,)
        For each reason to doubt F1 or F2, whether it holds.
    """

    hertz: Array
    bandwidths: Array
    ceilings: Array
    doubts: dict[str, Array]


def choose_formants(tracks: FormantTracks, f0: Array, phones: Array, is_vowel: Array) -> Formants:
    """Choose the formants of all of one speaker's phones.

    Parameters
    ----------
    tracks : FormantTracks
        Their candidates.
    f0 : ndarray of shape (phones,)
        In Hz, or NaN.
    phones : ndarray of shape (phones,)
        Equal for the tokens of one phone.
    is_vowel : ndarray of shape (phones,)
        Whether each is a vowel, and so shows the speaker's ceiling.

    Returns
    -------
    Formants
        The weighted mean of the best candidate and of those that agree with it.
    """
    middles = tracks.log_hertz[:, :, MIDDLE]
    log_f0 = np.log(np.nan_to_num(f0, nan=np.nanmedian(f0) if np.isfinite(f0).any() else 160))
    costs = _own_costs(tracks, log_f0)
    costs += _SPEAKER * _speaker_costs(costs, log_f0, is_vowel)
    first = np.einsum("pc,pcf->pf", _weights(costs, middles)[0], middles)
    offsets, spreads = np.zeros(middles.shape), np.ones(first.shape)
    for phone in np.unique(phones):
        if np.count_nonzero(own := phones == phone) >= _FEWEST_TOKENS:
            centre = np.median(first[own], axis=0)
            spread = np.maximum(1.48 * np.median(abs(first[own] - centre), axis=0), _LEAST_SPREAD)
            offsets[own], spreads[own] = middles[own] - centre, spread
    # The tails are heavy, so a token that is clearly unusual stays where it is.
    costs += _VOWEL * np.log1p(np.square(offsets / spreads[:, None]) / 4).sum(axis=2)

    weights, rivals = _weights(costs, middles)
    best = np.arange(len(costs)), costs.argmin(axis=1)
    hertz = np.exp(np.einsum("pc,pctf->ptf", weights, tracks.log_hertz))
    hertz[tracks.log_hertz[best] > _LOG_CEILINGS[best[1], None, None] - 0.01] = np.nan
    bandwidths = np.where(np.isnan(hertz[:, MIDDLE]), np.nan, tracks.bandwidths[best])
    distances = offsets[best] / np.minimum(spreads, _MOST_SPREAD)
    harmonics = hertz[:, MIDDLE, 0] / f0
    is_drawn = (
        (harmonics == harmonics.clip(*_ON_SECOND_HARMONIC))
        & (bandwidths[:, 0] < _NARROW_OF_F0 * f0)
        & (hertz[:, MIDDLE, 0] < _CLOSE_OF_CEILING * CEILINGS[best[1]])
    )
    doubts = {
        "weak": ~(bandwidths[:, :2].max(axis=1) < _WEAK_HZ),
        "harmonic": (harmonics < _NEAR_F0) | is_drawn,
        "unsteady": tracks.roughness[best][:, :2].max(axis=1) > _ROUGH,
        "ambiguous": rivals > _RIVAL_SHARE,
        "outlier": np.linalg.norm(distances[:, :2], axis=1) > _FAR,
    }
    return Formants(hertz, bandwidths, CEILINGS[best[1]], doubts)


def _own_costs(tracks: FormantTracks, log_f0: Array) -> Array:
    logs = tracks.log_hertz
    # True formants are narrow and smooth, and stay put when the ceiling changes.
    breadth = np.log1p(tracks.bandwidths / (100 + 0.05 * np.exp(logs[:, :, MIDDLE])))
    support = np.zeros(logs.shape[:2])
    for ceiling in range(len(CEILINGS)):
        apart = np.abs(logs - logs[:, ceiling, None]).mean(axis=2)
        support += np.exp(-np.square(apart / 0.06).sum(axis=2) / 2)
    shares = logs[:, :, MIDDLE] - _LOG_CEILINGS[:, None]
    excess = np.square(np.maximum(shares - _MOST_OF_CEILING, 0)).sum(axis=2)
    excess += np.square(np.maximum(_LEAST_F3_OF_CEILING - shares[..., 2], 0))
    # A higher voice tends to come with a shorter vocal tract.
    expected = np.log(5000) + 0.35 * (log_f0.clip(np.log(100), np.log(320)) - np.log(120))
    return (
        _ROUGHNESS * tracks.roughness.sum(axis=2)
        + _BANDWIDTH * breadth.sum(axis=2)
        - _ISOLATION * np.log(support)
        + _IMPLAUSIBLE * excess
        + _AGAINST_F0 * np.square(_LOG_CEILINGS - expected[:, None])
    )


def _speaker_costs(costs: Array, log_f0: Array, is_vowel: Array) -> Array:
    """For each phone, the mean cost of each ceiling among the vowels of about its f0."""
    regrets = np.minimum(costs - costs.min(axis=1, keepdims=True), 4)[is_vowel]
    nearness = np.exp(-np.square((_F0_BINS[:, None] - log_f0[is_vowel]) / _SAME_VOICE) / 2)
    means = nearness @ regrets / (nearness.sum(axis=1, keepdims=True) + 2)
    return np.column_stack([np.interp(log_f0, _F0_BINS, column) for column in means.T])


def _weights(costs: Array, middles: Array) -> tuple[Array, Array]:
    """The weights of the candidates that agree with the best, and the share of its rivals."""
    odds = np.exp(costs.min(axis=1, keepdims=True) - costs)
    apart = np.abs(middles - middles[np.arange(len(costs)), costs.argmin(axis=1), None])
    weights = odds * (apart.max(axis=2) < _AGREE)
    rivals = (odds * (apart[..., :2].max(axis=2) > _AGREE)).sum(axis=1) / odds.sum(axis=1)
    return weights / weights.sum(axis=1, keepdims=True), rivals
