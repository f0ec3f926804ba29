"""A coding of the user's own: labels on a named tier, for some of the tokens of a variable."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from phonokern.classification.examples import SegmentExamples, gather_examples
from phonokern.classification.label_bigram import UNLABELLED
from phonokern.classification.model import BUDGET, FusionWeights, SegmentClassifier
from phonokern.classification.token_pattern import TokenPattern
from phonokern.core.errors import PhonokernError
from phonokern.core.progress import log
from phonokern.core.stored import Arrays, json_array, json_value
from phonokern.core.types import Array
from phonokern.corpus.context import label_over, speakers_tiers
from phonokern.corpus.records import Recording, Utterance
from phonokern.corpus.words import fold
from phonokern.formats.records import Interval, Tier
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.lexicon.phone_types import PhoneSet

UNCODED = "?"  # marks an interval of the tier as a token that is still to be coded

_FOLDS = 5
_SCALES = np.geomspace(0.05, 2, 33)  # of the fusion weights, among which calibration chooses


class CodedRecording(NamedTuple):
    """A recording whose phones bear their codes, and are otherwise blank.

    Attributes
    ----------
    recording : Recording
    tokens : list of list of int
        For each utterance, which of its phones are tokens, coded or not.
    """

    recording: Recording
    tokens: list[list[int]]


class Agreement(NamedTuple):
    """How often the user's code was predicted for tokens held out of training, in five folds.

    Attributes
    ----------
    tokens : int
        The number of coded tokens.
    share : float
        The share of them that were predicted, from 0 to 1.
    baseline : float
        The share that have the commonest code.
    """

    tokens: int
    share: float
    baseline: float


@dataclass(frozen=True)
class Coding:
    """Where the codes are, and what they are codes of.

    Attributes
    ----------
    tier : str
        The name of the tier of codes, without a speaker's.
    tokens : str or None
        A `TokenPattern` for the phones that are coded. With None, the tokens are the tier's own
        labelled intervals.
    """

    tier: str
    tokens: str | None = None

    def coded(self, recordings: Sequence[Recording]) -> list[CodedRecording]:
        """Find the tokens of `recordings`, which have phone times, and give each its code."""
        pattern = TokenPattern.parse(self.tokens, PhoneSet.of(recordings)) if self.tokens else None
        found, unused = [], list[str]()
        for recording in recordings:
            tiers = {name: self._tier_of(recording, name) for name in recording.speakers}
            used: set[Interval] = set()
            pairs = [_coded(one, tiers[one.speaker], pattern, used) for one in recording.utterances]
            codes = {row for tier in tiers.values() for row in tier.intervals if _code(row)}
            unused += [f"{recording.name} at {row.start:.2f} s" for row in sorted(codes - used)]
            utterances = tuple(utterance for utterance, _ in pairs)
            found.append(
                CodedRecording(replace(recording, utterances=utterances), [n for _, n in pairs])
            )
        if unused:
            log.warning(
                f"{len(unused):,} code(s) lie on no token and are not used, such as in {unused[0]}"
            )
        return found

    def _tier_of(self, recording: Recording, speaker: str) -> Tier:
        tiers = speakers_tiers(recording, speaker).items()
        return next((tier for name, tier in tiers if fold(name) == fold(self.tier)), Tier(None, ()))

    def to_arrays(self) -> Arrays:
        """An entry to add to the arrays of its classifier."""
        return {"coding": json_array(asdict(self))}

    @classmethod
    def stored_in(cls, arrays: Arrays) -> Self | None:
        """The coding among a classifier's `arrays`, if any. Raises ValueError if it is damaged."""
        match json_value(arrays, "coding") if "coding" in arrays else None:
            case None:
                return None
            case {"tier": str(tier), "tokens": str() | None as tokens}:
                return cls(tier, tokens)
        raise ValueError("its coding is damaged")


def learn_coding(
    recordings: Sequence[Recording], encoder: EncoderFrontEnd | None
) -> tuple[SegmentClassifier, Agreement]:
    """Learn the codes from the sound of each token alone, and never from its neighbours' codes.

    Parameters
    ----------
    recordings : sequence of Recording
        From `Coding.coded`.
    encoder : EncoderFrontEnd or None
        As for `SegmentClassifier.fit`.

    Returns
    -------
    classifier : SegmentClassifier
        With probabilities calibrated on the held-out tokens.
    agreement : Agreement

    Raises
    ------
    PhonokernError
        If there are fewer than two different codes.
    """
    counts = Counter(
        p.label for one in recordings for said in one.utterances for p in said.phones if p.label
    )
    examples = None
    if len(counts) > 1:
        examples = gather_examples(recordings, BUDGET, encoder=encoder, blanks=False)
    if examples:
        examples = examples[examples.labels != UNLABELLED]
        examples = replace(examples, utterances=np.arange(len(examples.labels)))  # so no bigram
    if not examples or not (classifier := SegmentClassifier.untuned(examples)):
        found = ", ".join(f"{count:,} {code!r}" for code, count in counts.items()) or "none"
        raise PhonokernError(f"learning needs tokens of two or more codes, and there are {found}")
    truth, count, scores = examples.labels, len(examples.labels), _held_out_scores(examples)
    known = np.flatnonzero(np.isfinite(scores[np.arange(count), truth]))
    # Platt's targets: a few tokens that are all predicted do not show certainty.
    targets = np.where(np.arange(scores.shape[1]) == truth[known, None], 1, 1 / (len(known) + 1))
    finite = scores[known].clip(-70)
    losses = [-(targets * log_softmax(scale * finite, axis=1)).sum() for scale in _SCALES]
    svm, student_t, _ = _SCALES[np.argmin(losses)] * np.array(classifier.fusion_weights)
    agreement = Agreement(
        count, float(np.mean(scores.argmax(axis=1) == truth)), int(np.bincount(truth).max()) / count
    )
    weights = FusionWeights(float(svm), float(student_t), bigram=0.0)
    return replace(classifier, fusion_weights=weights), agreement


def _held_out_scores(examples: SegmentExamples) -> Array:
    """The (tokens, codes) log probabilities by cross-validation; -inf for a code never seen."""
    truth, numbers = examples.labels, np.arange(len(examples.labels))
    scores = np.zeros((len(truth), len(examples.names)))
    # The examples are in order of speaker and time, so a fold holds whole speakers where it can.
    for held in np.array_split(numbers, min(_FOLDS, len(truth))):
        others = examples[np.delete(numbers, held)]
        scores[np.ix_(held, np.setdiff1d(truth, others.labels))] = -np.inf
        if classifier := SegmentClassifier.untuned(others):
            (found,) = classifier.probabilities([examples.vectors[held] @ classifier.projection])
            scores[np.ix_(held, np.unique(others.labels))] = np.log(found.clip(1e-30))
    return scores


def _coded(
    utterance: Utterance, tier: Tier, pattern: TokenPattern | None, used: set[Interval]
) -> tuple[Utterance, list[int]]:
    """The utterance with codes for labels, and its tokens. Their codes are added to `used`."""
    if pattern:
        phones, tokens = utterance.phones, set(pattern.tokens(utterance))
    else:
        rows = (row for row in tier.intervals if row.start < row.end)
        phones = tuple(
            row for row in rows if utterance.start <= (row.start + row.end) / 2 < utterance.end
        )
        tokens = set(phones)
    labels = [label_over(tier, phone) if phone in tokens else None for phone in phones]
    used.update(filter(None, labels))
    coded = tuple(
        Interval(p.start, p.end, _code(label)) for p, label in zip(phones, labels, strict=True)
    )
    numbers = [n for n, phone in enumerate(phones) if phone in tokens]
    return replace(utterance, phones=coded), numbers


def _code(row: Interval | None) -> str:
    return "" if row is None or row.label.strip() == UNCODED else row.label.strip()
