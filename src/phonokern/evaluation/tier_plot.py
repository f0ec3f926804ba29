"""A stretch of a recording as a phonetician looks at it: waveform, spectrogram and tiers."""

import base64
import html
import io

import numpy as np
import soundfile
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import spectrogram

from phonokern.core.figures import png_of
from phonokern.core.types import Seconds
from phonokern.formats.records import Annotation, Audio, Tier
from phonokern.frontend.mfcc import resample

_RATE = 16000
_WINDOW, _MOST_COLUMNS = 96, 2000  # a wide-band spectrogram, of samples at _RATE
_RANGE_DB = 55
_UNSURE = 0.5  # a label with less confidence is shaded


def tier_plot(title: str, audio: Audio, start: Seconds, annotation: Annotation) -> Figure:
    """Draw audio above its tiers.

    Parameters
    ----------
    title : str
        The heading.
    audio : Audio
        The stretch to show.
    start : float
        Where it begins in the recording, in seconds.
    annotation : Annotation
        The recording's tiers.

    Returns
    -------
    matplotlib.figure.Figure
    """
    heights, end = [1, 2.2, *[0.55] * len(annotation.tiers)], start + audio.duration
    figure = Figure((12, 0.8 + 0.7 * sum(heights)), layout="constrained")
    wave, spectrum, *rows = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    samples = resample(audio, _RATE).samples
    samples = np.pad(samples, (0, max(_WINDOW + 1 - len(samples), 0)))
    step = max(len(samples) // _MOST_COLUMNS, 1)
    pieces = samples[: len(samples) // step * step].reshape(-1, step)
    times = start + np.arange(len(pieces)) * step / _RATE
    wave.fill_between(times, pieces.min(axis=1), pieces.max(axis=1), color="0.2", linewidth=0.5)
    wave.set_title(title, loc="left", parse_math=False)
    wave.set(yticks=[], xlim=(start, end))
    overlap = _WINDOW - min(step, _WINDOW)
    powers = spectrogram(
        np.diff(samples), window="hann", nperseg=_WINDOW, noverlap=overlap, nfft=256
    )[2]
    levels = 10 * np.log10(powers + 1e-20)
    extent, floor = (start, end, 0, _RATE / 2000), levels.max() - _RANGE_DB
    spectrum.imshow(levels, "Greys", vmin=floor, aspect="auto", origin="lower", extent=extent)
    spectrum.set_ylabel("kHz")
    for axes, tier in zip(rows, annotation.tiers, strict=True):
        _draw_tier(axes, tier, start, end)
    figure.axes[-1].set_xlabel("seconds")
    return figure


def _draw_tier(axes: Axes, tier: Tier, start: Seconds, end: Seconds) -> None:
    shown = [row for row in tier.intervals if row.end >= start and row.start <= end]
    axes.vlines([time for row in shown for time in row[:2]], 0, 1, linewidth=0.8)
    for row in shown:
        if row.confidence is not None and row.confidence < _UNSURE:
            axes.axvspan(row.start, row.end, color="tab:orange", alpha=0.3, linewidth=0)
        left, right = max(row.start, start), min(row.end, end)
        is_narrow = right - left < 0.008 * len(row.label) * (end - start) and len(row.label) > 1
        style = {"size": 7, "rotation": 90} if is_narrow else {"size": 10}
        axes.text(
            (left + right) / 2,
            0.5,
            row.label,
            style,
            ha="center",
            va="center",
            parse_math=False,
            in_layout=False,
        )
    axes.set(yticks=[], ylim=(0, 1))
    axes.set_ylabel(tier.name or "", rotation=0, ha="right", va="center", parse_math=False)


def notebook_html(figure: Figure, audio: Audio, caption: str) -> str:
    """HTML that shows `figure` and a `caption`, and plays `audio`."""
    soundfile.write(
        sound := io.BytesIO(), resample(audio, _RATE).samples.clip(-1, 1), _RATE, format="WAV"
    )
    image, clip = (base64.b64encode(data).decode() for data in (png_of(figure), sound.getvalue()))
    return (
        f'<img src="data:image/png;base64,{image}" alt="Waveform, spectrogram and tiers" '
        f'style="max-width: 100%"><p>{html.escape(caption)}</p>'
        f'<audio controls src="data:audio/wav;base64,{clip}"></audio>'
    )
