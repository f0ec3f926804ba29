"""Essay 2.1 to 2.6: what an SVM's accuracy, size and training time depend on."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from phonokern.core.types import Array
from phonokern.evaluation.bootstrap import bootstrap_percent
from phonokern.studies.findings import Findings, Table
from phonokern.studies.fitting import standardised
from phonokern.studies.plots import error_bars, new_figure
from phonokern.studies.vowel_sets import Vowels, read_vowels
from phonokern.svm import RBF, SVC, fisher_kernel

_MAX_ROWS, _MAX_LINEAR_PROGRAMME_ROWS = 3000, 400  # the joint machines grow quickly

_ESSAY_PAIRS = [("uh", "uw"), ("er", "uh"), ("U", "u"), ("3'", "U")]  # in TIMIT's labels and SAMPA


@dataclass(frozen=True)
class _Experiment:
    X_train: Array
    labels: Array
    X_test: Array
    test_labels: Array
    speakers: Array
    parameters: dict[str, Any] = field(default_factory=dict)

    def using(self, **parameters: Any) -> "_Experiment":
        return replace(self, parameters=parameters)

    def trained_on(self, rows: Array | slice) -> "_Experiment":
        return replace(self, X_train=self.X_train[rows], labels=self.labels[rows])

    def between(self, pair: tuple[int, int]) -> "_Experiment":
        own = np.isin(self.test_labels, pair)
        tested = replace(
            self,
            X_test=self.X_test[own],
            test_labels=self.test_labels[own],
            speakers=self.speakers[own],
        )
        return tested.trained_on(np.isin(self.labels, pair))

    def altered(self, change: Callable[[Array], Array]) -> "_Experiment":
        return replace(self, X_train=change(self.X_train), X_test=change(self.X_test))


def run(data: Path, size: int) -> Findings:
    """Train vowel SVMs with one factor varied at a time.

    Parameters
    ----------
    data : Path
        A table of formants, or a corpus with TIMIT's phone labels and times.
    size : int
        The greatest number of training examples in each fold.

    Returns
    -------
    Findings
        The accuracy, number of support vectors and training time at each level of each factor.
    """
    vowels = read_vowels(data)
    features = next(iter(vowels.features.values()))
    richest = max(vowels.features.values(), key=lambda rows: rows.shape[1])
    pairs = _pairs_by_overlap(features, vowels.labels)
    outcomes: dict[tuple[str, str], list[tuple[Array, Array, int, float]]] = defaultdict(list)
    for train, test in vowels.folds(min(size, _MAX_ROWS)):
        base, wide = (
            _Experiment(
                X_train, vowels.labels[train], X_test, vowels.labels[test], vowels.speakers[test]
            )
            for rows in (features, richest)
            for X_train, X_test in [standardised(rows[train], rows[test])]
        )
        for factor, level, experiment in (
            *_model_variants(base),
            *_data_variants(base, wide, pairs, vowels),
        ):
            if len(experiment.test_labels) and len(np.unique(experiment.labels)) > 1:
                outcomes[factor, level].append(_evaluate(experiment))
    rows = []
    for (factor, level), folds in outcomes.items():
        correct, speakers, vectors, seconds = zip(*folds, strict=True)
        accuracy = bootstrap_percent(np.concatenate(correct), np.concatenate(speakers))
        # The median leaves out the fold in which the code was compiled or loaded.
        rows.append(
            (factor, level, accuracy, round(np.mean(vectors)), 1e3 * float(np.median(seconds)))
        )
    table = Table(("factor", "level", "accuracy %", "support vectors", "training ms"), rows)
    note = (
        f"One factor at a time, from an RBF kernel with C = 1 on {next(iter(vowels.features))}; "
        f"{vowels.protocol}. Overlap and imbalance are tests of two vowels."
    )
    return Findings(table, _draw(rows), note)


def _model_variants(base: _Experiment) -> Iterator[tuple[str, str, _Experiment]]:
    yield "kernel", "linear", base.using(kernel="linear")
    for degree in (2, 3, 5):
        yield "kernel", f"degree {degree}", base.using(kernel="poly", degree=degree, coef0=1.0)
    yield "kernel", "RBF", base
    for count in (1, 2):
        derived = fisher_kernel(base.X_train, base.labels, count, RBF())
        yield "kernel", f"from {count} Gaussian(s)", base.using(kernel=derived)
    for gamma in (0.01, 0.1, 1, 10, 100):
        yield "gamma × dimensions", f"{gamma:g}", base.using(gamma=gamma / base.X_train.shape[1])
    for C in (0.01, 0.1, 1, 10, 100, 1000):
        yield "C", f"{C:g}", base.using(C=C)
    for tolerance in (1, 0.1, 1e-3, 1e-6):
        yield "precision (tolerance)", f"{tolerance:g}", base.using(tol=tolerance)
    yield "many classes", "pairwise", base
    yield "many classes", "one-vs-rest", base.using(multi_class="ovr")
    yield "many classes", "joint", base.using(multi_class="joint")
    few = base.trained_on(slice(_MAX_LINEAR_PROGRAMME_ROWS))
    yield "many classes", "pairwise, few rows", few
    yield "many classes", "joint LP, few rows", few.using(multi_class="joint_lp")


def _data_variants(
    base: _Experiment, wide: _Experiment, pairs: list[tuple[int, int]], vowels: Vowels
) -> Iterator[tuple[str, str, _Experiment]]:
    rng, count = np.random.default_rng(0), len(base.labels)
    for std in (0, 0.25, 0.5, 1):
        noisy = base.altered(lambda rows, std=std: rows + rng.normal(0, std, rows.shape))  # type: ignore[misc]
        yield "noise, in standard deviations", f"{std:g}", noisy
    for share in (0, 0.1, 0.2, 0.4):
        labels = np.where(rng.random(count) < share, rng.permutation(base.labels), base.labels)
        yield "labels drawn at random", f"{share:.0%}", replace(base, labels=labels)
    named = [
        (vowels.names.index(a), vowels.names.index(b))
        for a, b in _ESSAY_PAIRS
        if {a, b} <= set(vowels.names)
    ]
    for a, b in dict.fromkeys([*named, *pairs]):
        yield "overlap", f"{vowels.names[a]} / {vowels.names[b]}", base.between((a, b))
    pair = base.between(pairs[0])
    first, second = (np.flatnonzero(pair.labels == label) for label in pairs[0])
    total = min(len(first), len(second))
    for percent in (50, 25, 10, 5):
        few = max(1, total * percent // 100)
        skewed = pair.trained_on(np.r_[first[:few], second[: total - few]])
        yield "imbalance", f"{percent}:{100 - percent}", skewed
    yield "imbalance", "5:95 weighted", skewed.using(class_weight="balanced")
    for share in (0.05, 0.125, 0.25, 0.5, 1):
        yield "size", f"{share:.1%}", base.trained_on(slice(round(share * count)))
    width = wide.X_train.shape[1]
    for kept in np.unique(np.geomspace(1, width, 6).round().astype(int)):
        narrow = replace(wide, X_train=wide.X_train[:, :kept], X_test=wide.X_test[:, :kept])
        yield "dimensions", str(kept), narrow


def _pairs_by_overlap(features: Array, labels: Array) -> list[tuple[int, int]]:
    """Five pairs of vowels, from those with the closest means to those with the furthest."""
    scaled = standardised(features, features)[0]
    means = {int(label): scaled[labels == label].mean(axis=0) for label in np.unique(labels)}
    pairs = sorted(
        combinations(means, 2), key=lambda p: float(np.linalg.norm(means[p[0]] - means[p[1]]))
    )
    return [
        pairs[rank - 1] for rank in np.unique(np.geomspace(1, len(pairs), 5).round().astype(int))
    ]


def _evaluate(experiment: _Experiment) -> tuple[Array, Array, int, float]:
    started = time.perf_counter()
    svm = SVC(**experiment.parameters).fit(experiment.X_train, experiment.labels)
    seconds = time.perf_counter() - started
    return (
        svm.predict(experiment.X_test) == experiment.test_labels,
        experiment.speakers,
        len(svm.support_),
        seconds,
    )


def _draw(rows: list[Any]) -> Figure:
    factors = list(dict.fromkeys(row[0] for row in rows))
    title = "Accuracy % with 95% interval (dots), and support vectors (bars)"
    figure, panels = new_figure(title, -(-len(factors) // 4), 4, (14, 9))
    for axes, factor in zip(panels, factors, strict=False):
        _, levels, accuracies, vectors, _ = zip(
            *(row for row in rows if row[0] == factor), strict=True
        )
        bars = axes.twinx()
        bars.bar(range(len(levels)), vectors, color="grey", alpha=0.2)
        bars.tick_params(colors="grey")
        values, errors = error_bars(accuracies)
        axes.errorbar(range(len(levels)), values, errors, fmt="o")
        axes.set_xticks(range(len(levels)), levels, rotation=30, ha="right")
        axes.set(title=factor, ylim=(0, 102))
    for axes in panels[len(factors) :]:
        axes.set_visible(False)
    return figure
