"""The labelled segments that the classifier learns from: enough of them, and every label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phonokern.classification.frames import RATES
from phonokern.classification.label_bigram import UNLABELLED
from phonokern.classification.normalisation import (
    SpeakerWarp,
    Vtln,
    speech_sample,
)
from phonokern.classification.vectors import segment_vectors
from phonokern.core.errors import FileError
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.segments import segments_by_speaker

MOST_LABELS = 256  # the machines grow with the square of this
_ENOUGH_OF_A_LABEL = 50
_TURN = 8  # utterances of one speaker that are chosen together, so that their voice is known

_Piece = tuple[Recording, list[str | None]]  # one utterance, and the labels wanted of it


@dataclass(frozen=True)
class Examples:
    """Segments in order of speaker and time."""

    names: tuple[str, ...]
    vectors: Array
    labels: Array  # indices into `names`, or UNLABELLED
    utterances: Array  # a number for each segment's utterance
    common: Vtln

    def __getitem__(self, chosen: slice) -> "Examples":
        columns = ("vectors", "labels", "utterances")
        return replace(self, **{name: getattr(self, name)[chosen] for name in columns})

    def by_utterance(self, values: Array) -> list[Array]:
        return np.split(values, np.flatnonzero(np.diff(self.utterances)) + 1)


def gather_examples(recordings: Sequence[Recording], budget: int) -> Examples | None:
    """About `budget` segments; None if there are none."""
    chosen = sorted(_choose(recordings, budget), key=lambda pair: pair[0].utterances[0].speaker)
    # The lowest rate, so that all examples have the same band.
    rate = max(RATES[0], min([RATES[1], *(recording.rate for recording in recordings)]))
    stretches = segments_by_speaker(recording for recording, _ in chosen)
    samples = list(parallel_map(speech_sample, list(stretches.values()), rate))
    if not any(map(len, samples)):
        return None
    common = Vtln.fit([sample for sample in samples if len(sample)], rate)
    voices = dict(zip(stretches, map(common.voice, samples), strict=True))
    measured = parallel_map(_measure, chosen, common, voices, title="Measuring segments")
    if not (readable := [found for found in measured if found]):
        return None
    vectors, labellings = zip(*readable, strict=True)
    labels = [label for labelling in labellings for label in labelling]
    numbers = {name: number for number, name in enumerate(_commonest(labels))}
    return Examples(
        tuple(numbers),
        np.concatenate(vectors),
        np.array([numbers.get(label, UNLABELLED) for label in labels]),
        np.repeat(np.arange(len(labellings)), [len(labelling) for labelling in labellings]),
        common,
    )


def _measure(
    piece: _Piece, common: Vtln, voices: dict[str, SpeakerWarp]
) -> tuple[Array, list[str | None]] | None:
    """The wanted segments, and of each run of others only the first, to keep their order."""
    recording, labels = piece
    (utterance,) = recording.utterances
    try:
        vectors = segment_vectors(recording, utterance, common, voices[utterance.speaker])
    except FileError:  # the caller reads the same audio, and reports it
        return None
    kept = [n for n, label in enumerate(labels) if (label, labels[max(0, n - 1)]) != (None, None)]
    return vectors[kept], [labels[n] for n in kept]


def _choose(recordings: Sequence[Recording], budget: int) -> list[_Piece]:
    """Utterances at random until the budget is spent, and after that only for scarce labels."""
    seen: Counter[str] = Counter()
    chosen, total = [], 0
    for recording, utterance in _in_turns(recordings):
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
