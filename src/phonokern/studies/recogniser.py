"""Thesis 3.5: the sizes of the SME classes, and the recogniser against a monophone HMM.

It recognises the thesis's 38 phones with a phone trigram, which needs no dictionary.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from phonokern.asr.language import FIRST_PRUNING, Language
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.evaluation.bootstrap import bootstrap_percent
from phonokern.evaluation.edits import GAP, pair_up
from phonokern.frontend.transforms import add_deltas
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.beam import SearchWeights
from phonokern.search.graph import Expander
from phonokern.search.hmm import FILLER, SILENCE, Hmm, Topology
from phonokern.sme.classifier import SmeClassifier
from phonokern.sme.partition import CLASSES
from phonokern.sme.phone_sets import fold_38
from phonokern.sme.scoring import section_scores
from phonokern.sme.settings import THESIS, SmeSettings
from phonokern.sme.windows import Track, cut_windows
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
_MOST_TUNING, _MOST_TESTED = 8, 200  # sentences


def run(data: Path, size: int) -> Findings:
    timit = read_timit(data)
    heard = {fold_38(label) for sentence in timit.sentences for _, _, label in sentence.phones}
    names = ["<silence>", "<filler>", *sorted(filter(None, heard))]  # as the search numbers them
    tracks = timit.tracks(names, lambda label: fold_38(label) or names[SILENCE])
    errors: dict[str, list[int]] = defaultdict(list)
    tested: list[Track] = []
    for split in track(timit.splits, "Training and testing", len(timit.splits)):
        apart = split.train[np.linspace(0, len(split.train) - 1, 3).astype(int)[1:]]
        sides = np.setdiff1d(split.train, apart), apart, split.test
        train, tuning, test = (
            [t for t in tracks if t.speaker in side and _said(t)] for side in sides
        )
        timit.require(*(np.array([p for t in side for p in _said(t)]) for side in (train, test)))
        tuning, test = _spread(tuning, _MOST_TUNING), _spread(test, _MOST_TESTED)
        decoder = _Decoder(names, train)
        for name, scores in _scores(train, tuning + test, len(names), size):
            weights = min(
                _WEIGHTS, key=lambda w: sum(decoder.errors(tuning, scores[: len(tuning)], w))
            )
            errors[name] += decoder.errors(test, scores[len(tuning) :], weights)
        tested += test
    speakers, lengths = [t.speaker for t in tested], [len(_said(t)) for t in tested]
    rates = {n: bootstrap_percent(e, speakers, lengths, (0, np.inf)) for n, e in errors.items()}
    gaps = [np.subtract(found, errors[_HMM]) for found in errors.values()]
    losses = [bootstrap_percent(gap, speakers, lengths, (-np.inf, np.inf)) for gap in gaps]
    table = Table(
        ("system", "phone error %", "above first row"),
        list(zip(rates, rates.values(), losses, strict=True)),
    )
    windows, phones = cut_windows(tracks), names[FILLER + 1 :]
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


class _Decoder:
    def __init__(self, names: list[str], train: Sequence[Track]) -> None:
        sentences = ([names[phone] for phone in _said(one)] for one in train)
        self._language = Language.of_phones(names, estimate_ngrams(sentences))
        expand = Expander(Hmm.monophones(len(names), Topology()))
        self._graph = expand(self._language.phones, all_states=True)

    def errors(
        self, tracks: Sequence[Track], scores: Sequence[Array], weights: SearchWeights
    ) -> list[int]:
        counts = []
        for one, own in zip(tracks, scores, strict=True):
            block = np.ascontiguousarray(
                own.reshape(len(own), -1)[:, self._graph.states], np.float32
            )
            path = self._language.search(self._graph, [block], weights, FIRST_PRUNING).best_path()
            said, found = list(map(str, _said(one))), [str(span.number) for span in path.phones()]
            pairs = pair_up(said, found).tolist()
            counts.append(sum(GAP in (a, b) or said[a] != found[b] for a, b in pairs))
        return counts


def _said(one: Track) -> list[int]:
    return [span.phone for span in one.spans if span.phone != SILENCE]


def _spread(tracks: list[Track], most: int) -> list[Track]:
    return tracks[:: max(1, -(-len(tracks) // most))]


def _without_silence(one: Track) -> Track:
    return one._replace(spans=[span for span in one.spans if span.phone != SILENCE])


def _scores(
    train: list[Track], test: list[Track], count: int, size: int
) -> Iterator[tuple[str, list[Array]]]:
    """Each system's (frames, phones, 3) scores of each test sentence."""
    windows = cut_windows([t._replace(frames=add_deltas(t.frames)) for t in train], edges=True)
    windows = windows.at_most(size)
    frames, ends = (
        np.vstack([add_deltas(t.frames) for t in test]),
        np.cumsum([len(t.frames) for t in test]),
    )
    states = 3 * windows.phones + windows.sections
    found = gaussian_scores(windows.frames[windows.rows], states, 3 * count, frames, 16)
    yield _HMM, np.split(found.reshape(-1, count, 3), ends[:-1])
    for name, settings in _SYSTEMS.items():
        seen = train if settings.silence else map(_without_silence, train)
        windows = cut_windows(seen, window=settings.window, edges=settings.edges)
        model = SmeClassifier.fit(windows, count, replace(settings, rows=min(size, 1_000_000)))
        scores = [section_scores(model, t.frames if settings.silence else _speech(t)) for t in test]
        yield name, scores
        if settings == THESIS:
            means = (np.exp(own).mean(axis=2, keepdims=True) for own in scores)
            yield f"{name}, mean of states", [np.log(own).repeat(3, axis=2) for own in means]


def _speech(one: Track) -> Array:
    return np.vstack([one.frames[first:end] for first, end, _ in _without_silence(one).spans])
