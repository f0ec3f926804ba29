"""Thesis 3.5: the sizes of the SME classes, and the recogniser against a monophone HMM.

It recognises the thesis's 38 phones with a phone trigram, which needs no dictionary.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonokern.asr.language import FIRST_PRUNING, Language
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.evaluation.bootstrap import bootstrap_percent
from phonokern.frontend.transforms import add_deltas
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.beam import SearchWeights
from phonokern.search.graph import Expander
from phonokern.search.hmm import FILLER, SILENCE, Hmm, Topology
from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.partition import CLASSES
from phonokern.sme.phone_sets import fold_38
from phonokern.sme.scoring import section_scores
from phonokern.sme.settings import MOST_ROWS, THESIS, SmeSettings
from phonokern.sme.windows import SegmentedFrames, cut_windows
from phonokern.studies.findings import Findings, Table
from phonokern.studies.fitting import gaussian_scores
from phonokern.studies.plots import draw_estimates, draw_grid, new_figure
from phonokern.studies.timit import read_timit

_HMM = "monophone HMM"
_SYSTEMS = {
    "thesis, silence cut out": THESIS,
    "thesis with a silence class": replace(THESIS, silence=True),
    "default SME": SmeSettings(),
}
_WEIGHTS = [SearchWeights(*pair) for pair in product((0.15, 0.3, 0.6, 1.2, 2.4), (-1.0, 1.0))]
_MAX_TUNING, _MAX_TESTED = 8, 200  # sentences


def run(data: Path, size: int) -> Findings:
    """Recognise phones with a monophone HMM and with the SME models.

    Parameters
    ----------
    data : Path
        A corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        Each system's phone error rate, and the number of windows in each class.
    """
    timit = read_timit(data)
    classes = {fold_38(label) for sentence in timit.sentences for _, _, label in sentence.phones}
    names = ["<silence>", "<filler>", *sorted(filter(None, classes))]  # as the search numbers them
    utterances = timit.utterances(names, lambda label: fold_38(label) or names[SILENCE])
    errors: dict[str, list[int]] = defaultdict(list)
    tested: list[SegmentedFrames] = []
    for split in track(timit.splits, "Training and testing", len(timit.splits)):
        held_out = split.train[np.linspace(0, len(split.train) - 1, 3).astype(int)[1:]]
        sides = np.setdiff1d(split.train, held_out), held_out, split.test
        train, tuning, test = (
            [t for t in utterances if t.speaker in side and _reference(t)] for side in sides
        )
        timit.require(
            *(np.array([p for t in side for p in _reference(t)]) for side in (train, test))
        )
        tuning, test = _subsample(tuning, _MAX_TUNING), _subsample(test, _MAX_TESTED)
        decoder = _PhoneDecoder(names, train)
        for name, scores in _scores(train, tuning + test, len(names), size):
            weights = min(
                _WEIGHTS, key=lambda w: sum(decoder.errors(tuning, scores[: len(tuning)], w))
            )
            errors[name] += decoder.errors(test, scores[len(tuning) :], weights)
        tested += test
    speakers, lengths = [t.speaker for t in tested], [len(_reference(t)) for t in tested]
    rates = {n: bootstrap_percent(e, speakers, lengths, (0, np.inf)) for n, e in errors.items()}
    gaps = [np.subtract(values, errors[_HMM]) for values in errors.values()]
    losses = [bootstrap_percent(gap, speakers, lengths, (-np.inf, np.inf)) for gap in gaps]
    table = Table(
        ("system", "phone error %", "above first row"),
        list(zip(rates, rates.values(), losses, strict=True)),
    )
    windows, phones = cut_windows(utterances), names[FILLER + 1 :]
    counts = np.zeros((len(names), len(CLASSES)), int)
    np.add.at(counts, (windows.phones, windows.classes), 1)
    counts = counts[FILLER + 1 :]
    figure, (upper, lower) = new_figure("Recognising phones", 2, 1, (14, 6.5))
    draw_estimates(upper, list(rates), {"": list(rates.values())}, "phone error %")
    draw_grid(lower, counts.T, CLASSES, phones, np.percentile(counts, 98) + 1)
    lower.tick_params(axis="x", rotation=90)
    lower.set_title("Windows in each class")
    note = (
        f"{sum(lengths):,} phones of {len(phones)} classes; {timit.protocol}. Two training "
        "speakers of each fold are set apart to choose each system's search weights. Cutting out "
        "silence, as the thesis does, uses the test set's labels and makes the task easier."
    )
    sizes = [(phone, *row) for phone, row in zip(phones, counts.tolist(), strict=True)]
    return Findings(table, figure, note, Table(("phone", *CLASSES), sizes))


class _PhoneDecoder:
    def __init__(self, names: list[str], train: Sequence[SegmentedFrames]) -> None:
        sentences = ([names[phone] for phone in _reference(one)] for one in train)
        self._language = Language.of_phones(names, estimate_ngrams(sentences))
        expand = Expander(Hmm.monophones(len(names), Topology()))
        self._graph = expand(self._language.phones, all_states=True)

    def errors(
        self, utterances: Sequence[SegmentedFrames], scores: Sequence[Array], weights: SearchWeights
    ) -> list[int]:
        counts = []
        for one, own in zip(utterances, scores, strict=True):
            block = np.ascontiguousarray(
                own.reshape(len(own), -1)[:, self._graph.states], np.float32
            )
            path = self._language.search(self._graph, [block], weights, FIRST_PRUNING).best_path()
            hypothesis = [span.number for span in path.phones()]
            counts.append(Levenshtein.distance(_reference(one), hypothesis))
        return counts


def _reference(one: SegmentedFrames) -> list[int]:
    return [span.phone for span in one.spans if span.phone != SILENCE]


def _subsample(utterances: list[SegmentedFrames], limit: int) -> list[SegmentedFrames]:
    return utterances[:: max(1, -(-len(utterances) // limit))]


def _without_silence(one: SegmentedFrames) -> SegmentedFrames:
    return one._replace(spans=[span for span in one.spans if span.phone != SILENCE])


def _scores(
    train: list[SegmentedFrames], test: list[SegmentedFrames], count: int, size: int
) -> Iterator[tuple[str, list[Array]]]:
    """Each system's (frames, phones, 3) scores of each test sentence."""
    windows = cut_windows([t._replace(frames=add_deltas(t.frames)) for t in train], edges=True)
    windows = windows.at_most(size)
    frames = np.vstack([add_deltas(t.frames) for t in test])
    ends = np.cumsum([len(t.frames) for t in test])
    states = 3 * windows.phones + windows.sections
    values = gaussian_scores(windows.frames[windows.rows], states, 3 * count, frames, 16)
    yield _HMM, np.split(values.reshape(-1, count, 3), ends[:-1])
    for name, settings in _SYSTEMS.items():
        training = train if settings.silence else map(_without_silence, train)
        windows = cut_windows(training, window=settings.window, edges=settings.edges)
        model = SmeClassifier.fit(windows, count, replace(settings, rows=min(size, MOST_ROWS)))
        scores = [section_scores(model, t.frames if settings.silence else _speech(t)) for t in test]
        yield name, scores
        if settings == THESIS:
            means = (np.exp(own).mean(axis=2, keepdims=True) for own in scores)
            yield f"{name}, mean of states", [np.log(own).repeat(3, axis=2) for own in means]


def _speech(one: SegmentedFrames) -> Array:
    return np.vstack([one.frames[first:end] for first, end, _ in _without_silence(one).spans])
