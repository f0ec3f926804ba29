"""Moves an aligner's own boundaries to the acoustic landmarks that phoneticians label by.

Maximum likelihood starts a vowel in the aspiration before it, and leaves the release of a last stop
in the pause. A model that learns from such labels does the same.
"""

import numpy as np
from augmentation import RATE
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfiltfilt

from phonokern.lexicon.phonology import PARTS, part_features

# Times are in ms, and levels in dB.
VOICING_BAND, FORMANT_BAND, BURST_BAND = (70, 700), (500, 3500), (1000, 7000)
ONSET_EARLIER, ONSET_LATER, ONSET_SPAN, ONSET_DELAY = 15, 35, 6, 3
LEAST_RISE, VOICED_RANGE = 6, 25
FORMANT_DROP, END_EARLIER, END_LATER = 3, 60, 10
BURST_RISE, LONGEST_CLOSURE, SHORTEST_STOP, LONGEST_RELEASE, SHORTEST_PAUSE = 9, 150, 65, 60, 20

# In fine frames, and in C0, of which 35 are 30 dB.
FADE_LATER, FADED_BELOW, ABOVE_NOISE = 30, 35, 7


def at_landmarks(clip):
    """A clean `clip`, with voicing onsets, the ends of formants and last releases as boundaries."""
    samples = clip.samples.astype(np.float32)
    voicing, formants, bursts = (
        _levels(samples, band) for band in (VOICING_BAND, FORMANT_BAND, BURST_BAND)
    )
    times = (1000 * clip.edges).astype(int).clip(0, len(voicing) - 1)
    edges, parts = clip.edges.copy(), part_features(clip.phones, version=2)
    for place in range(1, len(clip.phones)):
        before, after = parts[PARTS * place - 1 : PARTS * place + 1]
        around = times[place - 1 : place + 2]
        if "sonorant" in after and (not before or before.keys() & {"voiceless", "stop"}):
            edges[place] = _voicing_onset(voicing, *around) / 1000
        elif "sonorant" in before and not after:
            edges[place] = _end_of_formants(formants, *around) / 1000
        elif "stop" in before and not after:
            edges[place] = _end_of_release(bursts, *around) / 1000
    return clip._replace(edges=np.maximum.accumulate(edges))


def with_fading_ends(clip, cepstra):
    """An augmented `clip` in which a sound before a pause lasts until it has faded away."""
    energy, clock = uniform_filter1d(cepstra.energy, 3), cepstra.clock
    quiet, loud = np.percentile(energy, [3, 97])
    faded = energy < max(loud - FADED_BELOW, quiet + ABOVE_NOISE)
    frames = np.rint(clock.frame_positions(clip.edges)).astype(int).clip(0, len(energy))
    edges = clip.edges.copy()
    for place in range(1, len(clip.phones)):
        first, end = frames[place], min(frames[place] + FADE_LATER, frames[place + 1] - 2)
        if not clip.phones[place] and first < end:
            edges[place] = clock.boundary_seconds(first + np.append(faded[first:end], 1).argmax())
    return clip._replace(edges=np.maximum.accumulate(edges))


def _levels(samples, band):
    """The level in `band` at each ms, over 10 ms."""
    passed = sosfiltfilt(butter(3, band, "band", fs=RATE, output="sos"), samples)
    step = RATE // 1000
    power = np.square(passed[: len(passed) // step * step]).reshape(-1, step).mean(axis=1)
    return 10 * np.log10(uniform_filter1d(power, 10).clip(0) + 1e-10)


def _voicing_onset(levels, start, time, end):
    first = max(time - ONSET_EARLIER, (start + time) // 2, ONSET_SPAN)
    last = min(time + ONSET_LATER, (time + end) // 2 + ONSET_SPAN, len(levels) - ONSET_SPAN - 1)
    moments, floor = np.arange(first, last), levels[time : end + 1].max() - VOICED_RANGE
    rises = levels[moments + ONSET_SPAN].clip(floor) - levels[moments - ONSET_SPAN].clip(floor)
    return moments[rises.argmax()] + ONSET_DELAY if (rises > LEAST_RISE).any() else time


def _end_of_formants(levels, start, time, end):
    first = max((start + time) // 2, time - END_EARLIER)
    least = np.median(levels[start : time + 1]) - FORMANT_DROP
    return first + np.flatnonzero(levels[first : min(time + END_LATER, end)] > least).max(initial=0)


def _end_of_release(levels, start, time, end):
    latest, found = end - SHORTEST_PAUSE, max(time, start + SHORTEST_STOP)
    first = start + ONSET_EARLIER
    searched = levels[first : min(max(time + ONSET_LATER, start + LONGEST_CLOSURE), latest)]
    rises = searched - np.minimum.accumulate(searched)
    if (rises > BURST_RISE).any():
        peak = first + rises.argmax()
        over = levels[peak : peak + LONGEST_RELEASE] < levels[peak] - BURST_RISE
        found = max(time, peak + np.append(over, True).argmax())
    return max(min(found, latest), time)
