"""Train an SVM on an svmlight or CSV file, and predict with it or with a LIBSVM model."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import check_output, write_output
from phonokern.core.parallel import workers
from phonokern.core.progress import log
from phonokern.core.stored import checked, nested, part
from phonokern.core.types import Array, StrPath
from phonokern.formats import limits
from phonokern.formats.libsvm_model import check_libsvm_labels, dump_libsvm_model, read_libsvm_model
from phonokern.formats.model_file import check_model_output, model_kind, read_model, write_model
from phonokern.formats.svmlight import read_csv_rows, read_svmlight
from phonokern.formats.table import dump_csv
from phonokern.formats.text import file_size, read_text
from phonokern.svm.kernels.base import Rows, is_sparse
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine

_KIND = "svm"
_SVMLIGHT_PAIR = re.compile(r"^\s*[^\s,;]+\s+(qid|\d+):", re.MULTILINE)
_UNEVEN = 100  # a ratio of spreads at which the smaller columns hardly count


@dataclass(frozen=True)
class SvmSummary:
    model: Path
    rows: int
    features: int
    classes: int
    support_vectors: int
    chosen: dict[str, float]  # by the search, if there was one
    cross_validated_accuracy: float | None

    def __str__(self) -> str:
        text = (
            f"Wrote {self.model}: {self.classes} classes, {self.support_vectors:,} support "
            f"vectors, from {self.rows:,} rows of {self.features:,} features"
        )
        if self.cross_validated_accuracy is None:
            return text
        chosen = ", ".join(f"{name} {value:.4g}" for name, value in self.chosen.items())
        return f"{text}\nChose {chosen}: {self.cross_validated_accuracy:.2%} in cross-validation"


@dataclass(frozen=True, eq=False)
class SvmPredictions:
    labels: Array
    classes: Array
    probabilities: Array | None  # (rows, classes)
    accuracy: float | None  # if the data has labels

    def as_csv(self) -> bytes:
        """One label on each line; with probabilities, a table with a heading for each class."""
        rows = [[label] for label in self.labels.tolist()]
        if self.probabilities is None:
            return dump_csv(rows[0], rows[1:])
        for row, shares in zip(rows, self.probabilities.tolist(), strict=True):
            row += [f"{share:.6g}" for share in shares]
        return dump_csv(["label", *self.classes.tolist()], rows)


class _Layout(NamedTuple):
    """How a file's fields become the columns of a machine."""

    first_index: int | None = None
    label: str | None = None
    columns: Sequence[str] | None = None


class _Model(NamedTuple):
    machine: Machine
    classes: Array
    layout: _Layout
    scaling: Array | None  # each column's centre and spread
    is_libsvm: bool


def svm_train(
    data: StrPath,
    model: StrPath,
    *,
    label: str | None = None,
    columns: Sequence[str] | None = None,
    standardise: bool = False,
    search: bool = False,
    format: str = "phonokern",
    jobs: int | None = None,
    **settings: Any,
) -> SvmSummary:
    """Fit `phonokern.svm.SVC(**settings)` to the file `data`, and write it to `model`.

    `label` and `columns` name a table's columns. `search` chooses C and gamma by five-fold
    cross-validation. `format` is "phonokern" or "libsvm".
    """
    data, model = Path(data), Path(model)
    _check_before_training(model, format, standardise, search, settings)
    rows, labels, layout = _read_rows(data, _Layout(None, label, columns))
    if labels is None:
        raise FileError(data, f"has no column {label!r}" if label else "name its column of labels")
    if labels.dtype.kind == "f":
        raise FileError(data, "some labels are not whole numbers; an SVM classifier needs classes")
    scaling = _scaling(rows) if standardise else None
    if scaling is None and layout.columns:
        _warn_if_uneven(rows, layout.columns, data)
    try:
        if format == "libsvm":
            check_libsvm_labels(labels)
        with workers(jobs):
            svc, chosen, accuracy = _fit(_scaled(rows, scaling), labels, search, settings)
        if format == "libsvm":
            first_index = 1 if layout.first_index is None else layout.first_index
            write_output(model, dump_libsvm_model(svc.machine_, svc.classes_, first_index))
        else:
            scheme = svc.machine_.scheme
            metadata = {"classes": svc.classes_.tolist(), "scheme": scheme, **layout._asdict()}
            extra = {} if scaling is None else {"scaling": scaling}
            write_model(model, _KIND, metadata, nested(machine=svc.machine_.to_arrays()) | extra)
    except ValueError as error:
        raise PhonokernError(f"cannot train on {data}: {error}") from None
    counts = rows.shape[0], rows.shape[1], len(svc.classes_), len(svc.support_)
    return SvmSummary(model, *counts, chosen, accuracy)


def svm_predict(
    model: StrPath, data: StrPath, *, probabilities: bool = False, jobs: int | None = None
) -> SvmPredictions:
    """Classify the rows of `data` with a model of `svm_train`'s or of LIBSVM's."""
    model, data = Path(model), Path(data)
    machine, classes, layout, scaling, is_libsvm = _load(model)
    if probabilities and machine.sigmoids is None:
        raise FileError(model, "was trained without probabilities; train it with --probability")
    if is_libsvm and not probabilities:
        machine = replace(machine, sigmoids=None)  # svm-predict then counts votes
    rows, truth, _ = _read_rows(data, layout)
    if is_sparse(rows) and not layout.columns:
        # A feature that training never saw still adds to distances, as it does in LIBSVM.
        width = max(rows.shape[1], machine.features)
        rows.resize((rows.shape[0], width))
        machine = _widened(machine, width)
    elif is_sparse(rows) and rows.shape[1] <= machine.features:
        rows.resize((rows.shape[0], machine.features))
        rows = rows.toarray()
    elif is_libsvm and rows.shape[1] > machine.features:
        machine = _widened(machine, rows.shape[1])
    if rows.shape[1] != machine.features:
        raise FileError(
            data, f"has {rows.shape[1]} features, but the model takes {machine.features}"
        )
    try:
        with workers(jobs):
            rows = _scaled(rows, scaling)
            shares = machine.probabilities(rows) if probabilities else None
            labels = classes[machine.predict(rows) if shares is None else shares.argmax(axis=1)]
    except ValueError as error:
        raise FileError(data, str(error)) from None
    accuracy = None if truth is None else float(np.mean(labels.astype(str) == truth.astype(str)))
    return SvmPredictions(labels, classes, shares, accuracy)


def _check_before_training(
    model: Path, format: str, standardise: bool, search: bool, settings: dict[str, Any]
) -> None:
    if search and settings.keys() & {"C", "gamma"}:
        raise PhonokernError("the search chooses C and gamma, so leave them out")
    if format == "phonokern":
        check_model_output(model, _KIND)
    elif format != "libsvm":
        raise PhonokernError(f"format must be 'phonokern' or 'libsvm', not {format!r}")
    elif standardise or settings.get("multi_class", "ovo") != "ovo":
        raise PhonokernError("a LIBSVM model is one-vs-one and cannot hold a scaling of its input")
    else:
        check_output(model)


def _read_rows(path: Path, layout: _Layout) -> tuple[Rows, Array | None, _Layout]:
    if not {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        try:
            rows, labels = read_svmlight(path, layout.first_index or 0)
        except FileError:
            if _SVMLIGHT_PAIR.search(read_text(path, limits.DATA_BYTES)[: 2**20]):
                raise
        else:
            if layout.first_index is not None:
                return rows, labels, layout
            if layout.label or layout.columns:
                raise FileError(path, "is an svmlight file, whose columns have no names to choose")
            first = int(rows.indices.min(initial=1))
            return rows[:, first:], labels, _Layout(first)
    table = read_csv_rows(path, layout.label, layout.columns)
    return table.features, table.labels, _Layout(1, table.label, table.columns)


def _scaling(rows: Rows) -> Array:
    """Sparse rows are not centred, so that they stay sparse."""
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=not is_sparse(rows)).fit(rows)
    return np.stack([0 * scaler.scale_ if is_sparse(rows) else scaler.mean_, scaler.scale_])


def _scaled(rows: Rows, scaling: Array | None) -> Rows:
    if scaling is None:
        return rows
    centre, spread = scaling
    if not is_sparse(rows):
        return (rows - centre) / spread
    return rows.multiply(
        1 / np.pad(spread, (0, rows.shape[1] - len(spread)), constant_values=1)
    ).tocsr()


def _warn_if_uneven(rows: Array, columns: Sequence[str], path: Path) -> None:
    spreads = np.ma.masked_equal(rows.std(axis=0), 0)
    if spreads.count() and spreads.max() > _UNEVEN * spreads.min():
        widest, narrowest = columns[int(spreads.argmax())], columns[int(spreads.argmin())]
        log.warning(
            f"{path}: {widest} varies {spreads.max() / spreads.min():,.0f} times as much as "
            f"{narrowest}, and will drown it; --standardise weighs all columns alike"
        )


def _fit(
    rows: Rows, labels: Array, search: bool, settings: dict[str, Any]
) -> tuple[Any, dict[str, float], float | None]:
    from sklearn.model_selection import StratifiedKFold

    from phonokern.svm.estimators.search import SVCSearchCV
    from phonokern.svm.estimators.svc import SVC

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        svc = SVC(**settings)
        if search:
            folds = StratifiedKFold(5, shuffle=True, random_state=0)
            found = SVCSearchCV(svc, cv=folds).fit(rows, labels)
            result = found.best_estimator_, found.best_params_, float(found.best_score_)
        else:
            result = svc.fit(rows, labels), {}, None  # type: ignore[assignment]
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        log.warning(message)
    return result


def _load(path: Path) -> _Model:
    file_size(path)
    if model_kind(path) is None:
        libsvm = read_libsvm_model(path)
        return _Model(libsvm.machine, libsvm.labels, _Layout(libsvm.first_index), None, True)
    metadata, arrays = read_model(path, _KIND)
    try:
        kind = PairwiseMachine if metadata["scheme"] == PairwiseMachine.scheme else Machine
        machine = kind.from_arrays(part(arrays, "machine"))
        classes = np.array(metadata["classes"]).reshape(machine.classes)
        layout = _Layout(*(metadata[name] for name in _Layout._fields))
        shape = 2, machine.features
        scaling = checked(arrays, "scaling", np.float64, shape) if "scaling" in arrays else None
    except (KeyError, ValueError) as error:
        raise FileError(path, f"the model is damaged: {error}") from None
    return _Model(machine, classes, layout, scaling, False)


def _widened(machine: Machine, width: int) -> Machine:
    """The same machine, with columns of zeros after its sparse support vectors."""
    expansions = [replace(e, vectors=e.vectors.copy()) for e in machine.expansions]
    for expansion in expansions:
        expansion.vectors.resize((expansion.vectors.shape[0], width))
    return replace(machine, features=width, expansions=expansions)
