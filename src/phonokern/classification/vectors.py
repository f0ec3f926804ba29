"""A segment as one vector: mean frames over its sections, its edges and its context."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from phonokern.classification.frames import LONG_WINDOW, SHORT_WINDOW
from phonokern.classification.normalisation import SpeakerWarp, Vtln
from phonokern.core.errors import FileError
from phonokern.core.types import Array, Seconds
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import segment_of
from phonokern.frontend.base import Segment
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.frontend.transforms import running_sums
from phonokern.frontend.vtln import WarpGrid


class Sections(NamedTuple):
    """One way to cut a segment and its context into sections, each of which gives its mean frame.

    Attributes
    ----------
    stream : int
        The front end's stream whose frames are averaged.
    fractions, milliseconds : list of float
        The edges of the sections. Each lies at a fraction of the segment plus some milliseconds.
    """

    stream: int
    fractions: list[float]
    milliseconds: list[float]


@dataclass(frozen=True)
class SegmentLayout:
    """What a segment vector holds: the means of each of `sections`, and then three log durations.

    Attributes
    ----------
    sections : dict of Sections
        By name, in the order of their columns.
    views : list of list of str
        The names of the sections that make each view. Every view also has the durations.
    context : float
        The seconds of audio that are read on each side of an utterance.
    duration_weights : list of float
        Scale the log durations of the previous segment, of this one and of the next.
    duration_range : list of float
        The shortest and longest duration that are told apart, in seconds.
    """

    sections: dict[str, Sections]
    views: list[list[str]]
    context: Seconds
    duration_weights: list[float]
    duration_range: list[Seconds]

    def __post_init__(self) -> None:
        if not (
            all(len(one.fractions) == len(one.milliseconds) > 1 for one in self.sections.values())
            and self.views
            and all(name in self.sections for view in self.views for name in view)
            and self.context >= 0
            and (len(self.duration_weights), len(self.duration_range)) == (3, 2)
            and 0 < self.duration_range[0] < self.duration_range[1]
        ):
            raise ValueError("the layout of the segment vectors is inconsistent")

    def width(self, warps: WarpGrid) -> int:
        """The length of a vector, for frames that `warps` has warped."""
        return len(self._column_names(warps))

    def view_columns(self, warps: WarpGrid) -> list[Array]:
        """The numbers of the columns in each view, for frames that `warps` has warped."""
        names = self._column_names(warps)
        return [np.flatnonzero(np.isin(names, [*view, "durations"])) for view in self.views]

    def audio_of(self, recording: Recording, utterance: Utterance) -> Segment:
        """The audio that is read for `utterance` of `recording`: itself and its context."""
        start = max(0.0, utterance.start - self.context)
        end = min(recording.duration, utterance.end + self.context)
        return segment_of(recording, utterance)._replace(start=start, end=end)

    def settings(self) -> dict[str, Any]:
        """The layout as plain JSON values."""
        sections = {name: one._asdict() for name, one in self.sections.items()}
        return asdict(self) | {"sections": sections}

    @classmethod
    def from_settings(cls, settings: dict[str, Any], warps: WarpGrid) -> Self:
        """The layout that gave `settings`. Raises ValueError unless it fits `warps`."""
        try:
            sections = {name: Sections(**one) for name, one in settings["sections"].items()}
            if any(one.stream not in range(len(warps.kept)) for one in sections.values()):
                raise ValueError("its segment vectors need a stream that its front end lacks")
            return cls(**{**settings, "sections": sections})
        except (TypeError, KeyError, AttributeError) as error:
            raise ValueError(f"the layout of its segment vectors is damaged: {error}") from None

    def _column_names(self, warps: WarpGrid) -> Array:
        sizes = [(len(s.fractions) - 1) * warps.kept[s.stream] for s in self.sections.values()]
        return np.repeat([*self.sections, "durations"], [*sizes, len(self.duration_weights)])


_AROUND: list[float] = [-60, -35, -20, -10, 0, 10, 20, 35, 60]
DEFAULT_LAYOUT = SegmentLayout(
    sections={
        "halves": Sections(LONG_WINDOW, [0, 0.5, 1], [0, 0, 0]),
        "thirds": Sections(LONG_WINDOW, [0, 0, 0.3, 0.7, 1, 1], [-30, 0, 0, 0, 0, 30]),
        "fifths": Sections(
            SHORT_WINDOW,
            [0, 0, 0, 0, 0.1, 0.3, 0.7, 0.9, 1, 1, 1, 1],
            [-60, -25, -8, 0, 0, 0, 0, 0, 0, 8, 25, 60],
        ),
        "onset": Sections(SHORT_WINDOW, [0] * len(_AROUND), _AROUND),
        "offset": Sections(SHORT_WINDOW, [1] * len(_AROUND), _AROUND),
    },
    # The views make different errors, so each gets a kernel of its own.
    views=[["thirds", "fifths"], ["halves", "onset"], ["halves", "offset"]],
    context=0.08,
    duration_weights=[7, 20, 7],
    duration_range=[0.005, 2.0],
)


def segment_vectors(
    recording: Recording,
    utterance: Utterance,
    layout: SegmentLayout,
    vtln: Vtln,
    warp: SpeakerWarp,
    cache: FeatureCache = NO_CACHE,
) -> Array:
    """Measure each phone interval of an utterance. Its labels are not looked at.

    Parameters
    ----------
    recording : Recording
        Holds the audio.
    utterance : Utterance
        Its `phones` give the times of the segments.
    layout : SegmentLayout
        What a vector holds.
    vtln : Vtln
        Holds the front end, and normalises its frames.
    warp : SpeakerWarp
        That of the utterance's speaker.
    cache : FeatureCache, optional
        Where features are kept.

    Returns
    -------
    ndarray of shape (segments, layout.width), float32

    Raises
    ------
    FileError
        If the audio is damaged, or shorter than a frame.
    """
    audio = layout.audio_of(recording, utterance)
    features = cache.read(vtln.warps.front_end, audio, allow_silence=True)
    if not len(features):
        raise FileError(audio.path, f"the stretch at {audio.start:g} s is shorter than a frame")
    times = np.array([phone[:2] for phone in utterance.phones]).reshape(-1, 2) - audio.start
    durations = np.maximum(np.diff(times), layout.duration_range[0])
    sums, columns = running_sums(vtln.normalised(features.values, warp)), []
    for stream, fractions, milliseconds in layout.sections.values():
        edges = section_edges(times, fractions, milliseconds, layout.duration_range[0])
        positions = features.clock.frame_positions(edges)
        means = sums_between(sums[:, vtln.warps.columns(stream)], positions)
        means /= np.diff(positions)[..., None]
        columns.append(means.reshape(len(times), means.shape[1] * means.shape[2]))
    neighbours = durations.take(np.arange(len(times))[:, None] + [-1, 0, 1], mode="clip")
    columns.append(np.log(neighbours.clip(*layout.duration_range)) * layout.duration_weights)
    return np.concatenate(columns, axis=1, dtype=np.float32)


def section_edges(
    times: Array, fractions: ArrayLike, milliseconds: ArrayLike, shortest: Seconds
) -> Array:
    """The (segments, edges) times of `Sections`, from (segments, 2) starts and ends."""
    durations = np.maximum(np.diff(times), shortest)
    return times[:, :1] + durations * fractions + np.divide(milliseconds, 1000)


def sums_between(sums: Array, positions: Array) -> Array:
    """From `running_sums`, the sum between neighbouring `positions`, in fractions of frames."""
    whole = np.floor(positions).astype(np.int64).clip(0, len(sums) - 2)
    integrals = sums[whole] + (positions - whole)[..., None] * (sums[whole + 1] - sums[whole])
    return np.diff(integrals, axis=1)
