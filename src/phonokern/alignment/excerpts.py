"""Choosing and reading the parts of a corpus that the aligner trains on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from phonokern.alignment.long_audio import LONGEST_UNCUT
from phonokern.core.errors import FileError, Problem
from phonokern.core.types import Seconds
from phonokern.corpus.phone_times import is_timed, marked_phones
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.segments import segment_of
from phonokern.formats.records import Interval
from phonokern.frontend.base import Features, FrontEnd, Segment
from phonokern.frontend.cache import FeatureCache

# More speech than this, timed or untimed, costs time and no longer moves a boundary.
_MOST_SECONDS = 1200
_LEAST_OF_LONG: Seconds = 150  # taken from a long utterance's beginning
# Marked phones are cut at any long pause, and at a short one once the run has lasted a while.
_LONG_PAUSE: Seconds = 3
_SHORT_PAUSE: Seconds = 0.2
_USUAL_RUN: Seconds = 10
_CONTEXT: Seconds = 1.5  # the most audio that is kept on each side of a run


class TrainingExcerpt(NamedTuple):
    """All or part of an utterance.

    Attributes
    ----------
    recording : Recording
    utterance : Utterance
        Where it comes from.
    segment : Segment
        Its audio.
    phones : sequence of Interval
        The phones that the user marked in it. With none, it is learned from its transcript.
    """

    recording: Recording
    utterance: Utterance
    segment: Segment
    phones: Sequence[Interval] = ()

    @classmethod
    def whole(cls, recording: Recording, utterance: Utterance) -> Self:
        """All of `utterance`, which is in `recording`."""
        return cls(recording, utterance, segment_of(recording, utterance))

    @property
    def is_long(self) -> bool:
        """Whether its words must be searched for, in a long transcript with no times."""
        return not self.phones and is_long(self.utterance)

    def beginning(self, seconds: Seconds) -> Self:
        """The excerpt cut off after at most so many `seconds`."""
        end = min(self.segment.end, self.segment.start + seconds)
        return self._replace(segment=self.segment._replace(end=end))


def is_long(utterance: Utterance) -> bool:
    """Whether `utterance` has no phone times and is too long to align in one piece."""
    return utterance.end - utterance.start > LONGEST_UNCUT and not is_timed(utterance)


def whole_utterances(corpus: Corpus) -> list[TrainingExcerpt]:
    """Each utterance of `corpus`."""
    return [TrainingExcerpt.whole(r, one) for r in corpus.recordings for one in r.utterances]


def choose_excerpts(utterances: Iterable[TrainingExcerpt]) -> list[TrainingExcerpt]:
    """Make a fixed random choice of timed and of untimed speech, each up to a limit.

    Parameters
    ----------
    utterances : iterable of TrainingExcerpt
        Whole utterances.

    Returns
    -------
    list of TrainingExcerpt
        Runs of marked phones; then short utterances and the beginnings of long ones, shuffled.
    """
    utterances = list(utterances)
    timed = [run for one in utterances for run in _timed_runs(one)]
    short = [one for one in utterances if not (one.is_long or is_timed(one.utterance))]
    long = [one for one in utterances if one.is_long]
    share = max(_MOST_SECONDS / max(len(long), 1), _LEAST_OF_LONG)
    return up_to_limit(timed) + up_to_limit(short + [one.beginning(share) for one in long])


def read_excerpt(
    excerpt: TrainingExcerpt, front_end: FrontEnd, fewest_frames: int, cache: FeatureCache
) -> Features | Problem:
    """Compute an excerpt's features, or fetch them from the cache.

    Parameters
    ----------
    excerpt : TrainingExcerpt
        The audio to read.
    front_end : FrontEnd
        Computes the features.
    fewest_frames : int
        An excerpt with fewer is too short to use.
    cache : FeatureCache
        It is given the whole of a long utterance, which will be wanted when that is cut.

    Returns
    -------
    Features or Problem
        The features, or why there are none.
    """
    whole = TrainingExcerpt.whole(excerpt.recording, excerpt.utterance).segment
    try:
        audio = cache.read(front_end, excerpt.segment, within=[whole] if excerpt.is_long else [])
    except FileError as error:
        return error.problem
    if len(audio) < fewest_frames:
        return Problem(excerpt.segment.path, "is too short to hold speech")
    return audio


def up_to_limit(excerpts: list[TrainingExcerpt]) -> list[TrainingExcerpt]:
    """A fixed random choice of `excerpts`, with as much speech as is worth learning from."""
    shuffled = [excerpts[place] for place in np.random.default_rng(0).permutation(len(excerpts))]
    ends = np.cumsum([excerpt.segment.duration for excerpt in shuffled])
    return shuffled[: np.searchsorted(ends, _MOST_SECONDS) + 1]


def _timed_runs(whole: TrainingExcerpt) -> Iterator[TrainingExcerpt]:
    """Runs of marked phones, about as long as the pieces that `align` works on."""
    segment, phones = whole.segment, marked_phones(whole.recording, whole.utterance)
    starts = [0] if phones else []
    for place, (phone, after) in enumerate(pairwise(phones), 1):
        pause, lasted = after.start - phone.end, phone.end - phones[starts[-1]].start
        due = pause > _SHORT_PAUSE and lasted > _USUAL_RUN
        if due or pause > _LONG_PAUSE or lasted > LONGEST_UNCUT:
            starts.append(place)
    for first, end in pairwise([*starts, len(phones)]):
        opens = (phones[first - 1].end + phones[first].start) / 2 if first else segment.start
        closes = (phones[end - 1].end + phones[end].start) / 2 if phones[end:] else segment.end
        run = segment._replace(
            start=max(opens, phones[first].start - _CONTEXT),
            end=min(closes, phones[end - 1].end + _CONTEXT),
        )
        yield whole._replace(segment=run, phones=phones[first:end])
