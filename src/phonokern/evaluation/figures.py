"""How the measures are presented: their names and definitions, and which of them leads."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from phonokern.evaluation.compare import Comparison
from phonokern.evaluation.confusion import NOTHING
from phonokern.evaluation.metrics import ErrorRate, Measure, Metrics

_ALIGNED_ERROR = 0.01  # an aligner is given the labels, though it may spell a few differently
_LABELS_NAMED = 5


class FigureWording(NamedTuple):
    """The wording of one measure.

    Attributes
    ----------
    title : str
        Its name in full.
    heading : str
        Its name over a narrow column.
    definition : str
        A sentence that says what is counted.
    """

    title: str
    heading: str
    definition: str


FIGURES = {
    "words": FigureWording(
        "Word error",
        "word error",
        "Words substituted, deleted or inserted, as a share of the reference's words.",
    ),
    "phones": FigureWording(
        "Phone error",
        "phone error",
        "Phones substituted, deleted or inserted, as a share of the reference's phones.",
    ),
    "boundaries": FigureWording(
        "Phone boundaries within 20 ms",
        "phones in 20 ms",
        "The share of all the reference's phone boundaries, with phones paired in order.",
    ),
    "matched_boundaries": FigureWording(
        "Matched phones within 20 ms",
        "matched in 20 ms",
        "The share of the boundaries of the phones that both sides have.",
    ),
    "word_boundaries": FigureWording(
        "Word boundaries within 20 ms",
        "words in 20 ms",
        "The share of the boundaries of the words that both sides have.",
    ),
    "segments": FigureWording(
        "Segment accuracy",
        "segments",
        "The share of the reference's segments that have the same label at their middle.",
    ),
}


def shown_figures(overall: Metrics, comparisons: Sequence[Comparison]) -> tuple[str, ...]:
    """Choose the measures to show, and their order.

    Parameters
    ----------
    overall : Metrics
        The metrics of all the `comparisons`.
    comparisons : sequence of Comparison
        One for each utterance.

    Returns
    -------
    tuple of str
        Keys of `FIGURES`. Times come first for an alignment, and errors for a recognition. Where
        the numbers of phones differ, matched phones stand in for phones paired in order.
    """
    phones = "matched_boundaries" if overall.matched_boundaries else "boundaries"
    times, errors = [phones, "word_boundaries"], ["words", "phones"]
    if _few_phones_match(overall):
        times.reverse()
    if overall.boundaries and not overall.matched_boundaries and _is_classification(comparisons):
        order = ["segments", *errors, *times]
    else:
        order = [*(times + errors if is_alignment(comparisons) else errors + times), "segments"]
    return tuple(name for name in order if getattr(overall, name))


def is_alignment(comparisons: Sequence[Comparison]) -> bool:
    """Whether the results in `comparisons` have the reference's words, or else its phones."""
    if any(one.words for one in comparisons):
        pairs = [own for own in (one.words for one in comparisons) if own]
    elif any(one.word_boundaries for one in comparisons):
        return True
    else:
        pairs = [own for own in (one.phones for one in comparisons) if own]
    answered = [pair for own in pairs if any(hyp != NOTHING for _, hyp in own) for pair in own]
    return sum(ref != hyp for ref, hyp in answered) < _ALIGNED_ERROR * len(answered)


def _shortfall(measure: Measure) -> float:
    """The `measure` as a percentage that is higher where the result is worse."""
    return measure.percent.value if isinstance(measure, ErrorRate) else 100 - measure.percent.value


def worst_speaker(speakers: Mapping[str, Metrics], figure: str) -> str | None:
    """Which of the `speakers` fares worst by a `figure`, a key of `FIGURES`; None if all tie."""
    values = {
        name: _shortfall(getattr(own, figure))
        for name, own in speakers.items()
        if getattr(own, figure)
    }
    return max(values, key=values.__getitem__) if len(set(values.values())) > 1 else None


def figure_notes(overall: Metrics, comparisons: Sequence[Comparison]) -> list[str]:
    """Sentences on why the `overall` metrics of the `comparisons` may mislead."""
    notes = []
    if (paired := overall.boundaries) and paired.unpaired_utterances:
        notes.append(
            f"In {paired.unpaired_utterances:,} utterance(s) the number of phones differs from the "
            "reference's, so phones are matched by their labels. Counting every boundary of those "
            f"utterances as missed would give {paired.percent.value:.1f}%."
        )
    if _few_phones_match(overall) and (sides := _own_labels(comparisons)):
        notes.append(
            f"The phone sets seem to differ: only the reference has {sides[0]}, and only the "
            f"results have {sides[1]}. Say which are the same with --phone-map."
        )
    exact, total = _exact_boundaries(comparisons)
    if 2 * exact > total > 0:
        notes.append(
            f"{exact:,} of {total:,} boundaries are exactly the reference's, so the system was "
            "probably given them. `align --afresh` places them all anew."
        )
    return notes


def _few_phones_match(overall: Metrics) -> bool:
    rate = overall.phones
    return rate is not None and 2 * (rate.substitutions + rate.deletions) > rate.tokens


def _is_classification(comparisons: Sequence[Comparison]) -> bool:
    """A classifier is given the times, and an aligner the labels."""
    offsets = (one.boundaries.milliseconds for one in comparisons if one.boundaries)
    return all(abs(offset) < 1e-6 for own in offsets for offset in own)


def _exact_boundaries(comparisons: Sequence[Comparison]) -> tuple[int, int]:
    chosen = (one.matched_boundaries or one.word_boundaries for one in comparisons)
    offsets = [offset for own in chosen if own for offset in own.milliseconds]
    return sum(abs(offset) < 1e-6 for offset in offsets), len(offsets)


def _own_labels(comparisons: Sequence[Comparison]) -> list[str]:
    """The commonest phones that only the reference has, and only the results, if both have some."""
    pairs = [pair for one in comparisons for pair in one.phones or ()]
    ref, hyp = (Counter(pair[side] for pair in pairs if pair[side] != NOTHING) for side in (0, 1))
    sides = [
        " ".join([label for label, _ in own.most_common() if label not in other][:_LABELS_NAMED])
        for own, other in ((ref, hyp), (hyp, ref))
    ]
    return sides if all(sides) else []
