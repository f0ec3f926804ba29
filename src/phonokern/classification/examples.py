"""The labelled segments that the classifier learns from: enough of them, and every label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phonokern.classification.encoder_views import EncoderViews
from phonokern.classification.frames import default_warps
from phonokern.classification.label_bigram import UNLABELLED
from phonokern.classification.normalisation import SpeakerWarp, Vtln, VtlnSettings, speech_sample
from phonokern.classification.vectors import DEFAULT_LAYOUT, SegmentLayout, segment_vectors
from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import segments_by_speaker
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.encoder.front_end import EncoderFrontEnd

MOST_LABELS = 256  # the number of pairwise SVMs grows with the square of this
_ENOUGH_OF_A_LABEL = 50
_TURN = 8  # utterances of one speaker that are chosen together: enough to estimate their warp

# A recording cut down to one utterance, and each segment's label, or None if it is not wanted.
_ChosenUtterance = tuple[Recording, list[str | None]]


@dataclass(frozen=True)
class SegmentExamples:
    """Training segments, in order of speaker and time. Indexing picks segments.

    Attributes
    ----------
    names : tuple of str
        The labels.
    vectors : ndarray of shape (segments, width)
        Their `segment_vectors`, and then those of `encoder`.
    labels : ndarray of shape (segments,)
        Indices into `names`, or UNLABELLED.
    utterances : ndarray of shape (segments,)
        A number for each segment's utterance.
    layout : SegmentLayout
        What the vectors hold.
    vtln : Vtln
        The speaker normalisation under which they were measured.
    encoder : EncoderViews or None
        The encoder's views, if there are any.
    """

    names: tuple[str, ...]
    vectors: Array
    labels: Array
    utterances: Array
    layout: SegmentLayout
    vtln: Vtln
    encoder: EncoderViews | None

    def __getitem__(self, chosen: slice | Array) -> Self:
        columns = ("vectors", "labels", "utterances")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    def view_columns(self) -> list[Array]:
        """The numbers of the columns in each view. Every view has the durations."""
        views = self.layout.view_columns(self.vtln.warps)
        if self.encoder:
            first = self.layout.width(self.vtln.warps)
            durations = np.arange(first - len(self.layout.duration_weights), first)
            layers = np.split(first + np.arange(self.encoder.width), len(self.encoder.axes))
            views += [np.concatenate([durations, columns]) for columns in layers]
        return views

    def by_utterance(self, values: Array) -> list[Array]:
        """`values`, which has a row for each segment, cut into an array for each utterance."""
        return np.split(values, np.flatnonzero(np.diff(self.utterances)) + 1)


def gather_examples(
    recordings: Sequence[Recording],
    budget: int,
    cache: FeatureCache = NO_CACHE,
    encoder: EncoderFrontEnd | None = None,
    blanks: bool = True,
) -> SegmentExamples | None:
    """Choose training segments, fit the speaker normalisation, and measure them.

    Parameters
    ----------
    recordings : sequence of Recording
        Their utterances' `phones` are the segments.
    budget : int
        The number of segments after which only those with scarce labels are taken.
    cache : FeatureCache, optional
        With one, each utterance is analysed once, for its speaker's warp and its segments.
    encoder : EncoderFrontEnd, optional
        Measures the segments too.
    blanks : bool, default=True
        Whether a lone blank between labels is an example, of the label "".

    Returns
    -------
    SegmentExamples or None
        None if no labelled segment can be read.
    """
    chosen = _choose(recordings, budget, blanks)
    chosen.sort(key=lambda pair: pair[0].utterances[0].speaker)
    warps = default_warps(recording.rate for recording in recordings)
    settings, layout = VtlnSettings(), DEFAULT_LAYOUT
    speakers: dict[str, list[Recording]] = {}
    for recording, _ in chosen:
        speakers.setdefault(recording.utterances[0].speaker, []).append(recording)
    shared = warps.front_end, settings, layout, cache
    samples = list(parallel_map(_speaker_sample, list(speakers.values()), *shared))
    if not any(map(len, samples)):
        return None
    vtln = Vtln.fit([sample for sample in samples if len(sample)], warps, settings)
    speaker_warps = dict(zip(speakers, map(vtln.speaker_warp, samples), strict=True))
    audio = [layout.audio_of(one, one.utterances[0]) for one, _ in chosen]
    views = EncoderViews.fit(encoder, audio) if encoder else None
    measured = parallel_map(
        _measure, chosen, layout, vtln, speaker_warps, views, cache, title="Measuring segments"
    )
    if not (readable := [found for found in measured if found]):
        return None
    vectors, labellings = zip(*readable, strict=True)
    labels = [label for labelling in labellings for label in labelling]
    numbers = {name: number for number, name in enumerate(_commonest(labels))}
    return SegmentExamples(
        tuple(numbers),
        np.concatenate(vectors),
        np.array([numbers.get(label, UNLABELLED) for label in labels]),
        np.repeat(np.arange(len(labellings)), [len(labelling) for labelling in labellings]),
        layout,
        vtln,
        views,
    )


def _speaker_sample(
    recordings: list[Recording],
    front_end: CepstralFrontEnd,
    settings: VtlnSettings,
    layout: SegmentLayout,
    cache: FeatureCache,
) -> Array:
    """One speaker's `speech_sample`, cut from the features that `_measure` will read."""
    (segments,) = segments_by_speaker(recordings).values()
    measured = [layout.audio_of(one, one.utterances[0]) for one in recordings]
    return speech_sample(segments, front_end, settings, cache, within=measured)


def _measure(
    chosen: _ChosenUtterance,
    layout: SegmentLayout,
    vtln: Vtln,
    warps: dict[str, SpeakerWarp],
    encoder: EncoderViews | None,
    cache: FeatureCache,
) -> tuple[Array, list[str | None]] | None:
    """The vectors and labels of the wanted segments.

    One segment of each unwanted run stays, so that the bigram does not pair labels across the gap.
    """
    recording, labels = chosen
    (utterance,) = recording.utterances
    warp = warps[utterance.speaker]
    kept = [n for n, label in enumerate(labels) if (label, labels[max(0, n - 1)]) != (None, None)]
    try:
        vectors = segment_vectors(recording, utterance, layout, vtln, warp, cache)[kept]
        if encoder:
            vectors = np.hstack([vectors, encoder.vectors(recording, utterance, np.array(kept))])
    except FileError:  # the caller reads the same audio, and reports it
        return None
    return vectors, [labels[n] for n in kept]


def _choose(recordings: Sequence[Recording], budget: int, blanks: bool) -> list[_ChosenUtterance]:
    """Utterances at random until the budget is spent, and after that only for scarce labels."""
    seen: Counter[str] = Counter()
    chosen, total = [], 0
    for recording, utterance in _in_turns(recordings):
        gaps = lone_blanks(utterance) if blanks else ()
        labels = [p.label if p.label or n in gaps else None for n, p in enumerate(utterance.phones)]
        for place, label in enumerate(labels):
            if label is not None and (total < budget or seen[label] < _ENOUGH_OF_A_LABEL):
                seen[label] += 1
                total += 1
            else:
                labels[place] = None
        if any(label is not None for label in labels):
            chosen.append((replace(recording, utterances=(utterance,)), labels))
    return chosen


def _in_turns(recordings: Sequence[Recording]) -> list[tuple[Recording, Utterance]]:
    """All utterances, shuffled, with the speakers taking turns."""
    pairs = [(recording, one) for recording in recordings for one in recording.utterances]
    ranks: dict[str, int] = {}
    taken: Counter[str] = Counter()
    keyed = []
    for index in np.random.default_rng(0).permutation(len(pairs)):
        speaker = pairs[index][1].speaker
        keyed.append((taken[speaker] // _TURN, ranks.setdefault(speaker, len(ranks)), index))
        taken[speaker] += 1
    return [pairs[index] for _, _, index in sorted(keyed)]


def lone_blanks(utterance: Utterance) -> set[int]:
    """The numbers of the blank phones of `utterance` that have only labelled ones beside them.

    These are gaps between sounds, whereas blanks in a row are tokens that are not yet coded.
    """
    labels, found = [phone.label for phone in utterance.phones], set()
    for place, label in enumerate(labels):
        neighbours = labels[max(0, place - 1) : place] + labels[place + 1 : place + 2]
        if not label and neighbours and all(neighbours):
            found.add(place)
    return found


def _commonest(labels: Sequence[str | None]) -> list[str]:
    counts = Counter(label for label in labels if label is not None)
    if len(counts) > MOST_LABELS:
        log.warning(f"`classify` will know the commonest {MOST_LABELS} of {len(counts)} labels")
    return sorted(name for name, _ in counts.most_common(MOST_LABELS))
