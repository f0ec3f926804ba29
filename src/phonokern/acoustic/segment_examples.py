"""The labelled segments that the classifier learns from: enough of them, and every label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phonokern.acoustic.segment_features import (
    CEPSTRA,
    Measurements,
    measure_recording,
    speaker_mean,
)
from phonokern.acoustic.segment_order import UNLABELLED
from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.corpus.records import Recording, Utterance
from phonokern.frontend.normalise import speaker_moments

LOWEST_RATE = 4000
MOST_LABELS = 256  # the machines grow with the square of this
_ENOUGH_OF_A_LABEL = 50
_FEW_SEGMENTS = 2000  # beyond this, virtual examples gained nothing on held-out speakers
_WARPS = (1.0, 0.92, 1.08)


@dataclass(frozen=True)
class Examples:
    """Segments in order of speaker and time."""

    names: tuple[str, ...]
    vectors: Array  # (warps, segments, width); all but the first warp are virtual examples
    labels: Array  # indices into `names`, or UNLABELLED
    utterances: Array  # a number for each segment's utterance
    usual_mean: Array
    rate: int  # the lowest in the corpus, so that all examples have the same band

    def __getitem__(self, chosen: slice) -> "Examples":
        return replace(
            self,
            vectors=self.vectors[:, chosen],
            labels=self.labels[chosen],
            utterances=self.utterances[chosen],
        )

    def by_utterance(self, values: Array) -> list[Array]:
        return np.split(values, np.flatnonzero(np.diff(self.utterances)) + 1)


def gather_examples(recordings: Sequence[Recording], budget: int) -> Examples | None:
    """About `budget` segments, with virtual ones for a small corpus; None if there are none."""
    chosen = sorted(_choose(recordings, budget), key=lambda pair: pair[0].utterances[0].speaker)
    wanted = sum(label is not None for _, labels in chosen for label in labels)
    warps = _WARPS if wanted <= _FEW_SEGMENTS else _WARPS[:1]
    pieces = [piece for piece, _ in chosen]
    rate = max(LOWEST_RATE, min([CEPSTRA.rate, *(recording.rate for recording in recordings)]))
    measured = parallel_map(_measure, pieces, rate, warps, title="Measuring segments")
    readable = [
        (piece.utterances[0].speaker, found, labels)
        for (piece, labels), found in zip(chosen, measured, strict=True)
        if found
    ]
    if not readable:
        return None
    speakers, measurements, labellings = zip(*readable, strict=True)
    speech = speaker_moments(zip(speakers, (m.speech for m in measurements), strict=True))
    usual_mean = np.mean([moments.mean for moments in speech.values()], axis=0)
    vectors = [
        found.vectors(speaker_mean(speech[speaker], usual_mean))
        for speaker, found in zip(speakers, measurements, strict=True)
    ]
    labels = [label for labelling in labellings for label in labelling]
    numbers = {name: number for number, name in enumerate(_commonest(labels))}
    return Examples(
        tuple(numbers),
        np.concatenate(vectors, axis=1),
        np.array([numbers.get(label, UNLABELLED) for label in labels]),
        np.repeat(np.arange(len(labellings)), [len(labelling) for labelling in labellings]),
        usual_mean,
        rate,
    )


def _measure(piece: Recording, rate: int, warps: Sequence[float]) -> Measurements | None:
    try:
        return measure_recording(piece, rate, warps)[0]
    except FileError:  # the caller reads the same audio, and reports it
        return None


def _choose(
    recordings: Sequence[Recording], budget: int
) -> list[tuple[Recording, list[str | None]]]:
    """Utterances at random until the budget is spent, and after that only for scarce labels."""
    candidates = [(recording, one) for recording in recordings for one in recording.utterances]
    seen: Counter[str] = Counter()
    chosen, total = [], 0
    for index in np.random.default_rng(0).permutation(len(candidates)):
        recording, utterance = candidates[index]
        labels = _coded_labels(utterance)
        for place, label in enumerate(labels):
            if label is not None and (total < budget or seen[label] < _ENOUGH_OF_A_LABEL):
                seen[label] += 1
                total += 1
            else:
                labels[place] = None
        if any(label is not None for label in labels):
            chosen.append((replace(recording, utterances=(utterance,)), labels))
    return chosen


def _coded_labels(utterance: Utterance) -> list[str | None]:
    """A blank between labels is a class like any other. Blanks in a row still await theirs."""
    labels = [phone.label for phone in utterance.phones]
    return [
        label if label or 0 < sum(map(bool, near)) == len(near) - 1 else None
        for place, label in enumerate(labels)
        for near in [labels[max(0, place - 1) : place + 2]]
    ]


def _commonest(labels: Sequence[str | None]) -> list[str]:
    counts = Counter(label for label in labels if label is not None)
    if len(counts) > MOST_LABELS:
        log.warning(f"`classify` will know the commonest {MOST_LABELS} of {len(counts)} labels")
    return sorted(name for name, _ in counts.most_common(MOST_LABELS))
