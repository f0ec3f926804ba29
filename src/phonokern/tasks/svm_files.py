"""Train an SVM on an svmlight or CSV file, and predict with it or with a LIBSVM model."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.encoding import takes_encoding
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
_MAX_SPREAD_RATIO = 100  # beyond this, the narrower columns hardly affect the kernel


@dataclass(frozen=True)
class SvmSummary:
    """What `svm_train` made. Printing it gives the command's report.

    Attributes
    ----------
    model : Path
        The model file.
    rows : int
        The number of training rows.
    features : int
        The number of features in each row.
    classes : int
        The number of classes.
    support_vectors : int
        The number of support vectors.
    chosen : dict of str to float
        The settings that the search chose; empty without a search.
    cross_validated_accuracy : float or None
        Their accuracy in the search, from 0 to 1.
    """

    model: Path
    rows: int
    features: int
    classes: int
    support_vectors: int
    chosen: dict[str, float]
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
    """What `svm_predict` answered.

    Attributes
    ----------
    labels : ndarray of shape (n_rows,)
        The predicted class of each row.
    classes : ndarray of shape (n_classes,)
        The model's classes, in the order of the columns of `probabilities`.
    probabilities : ndarray of shape (n_rows, n_classes) or None
        The probability of each class, if they were asked for.
    accuracy : float or None
        The share of rows that were predicted correctly, from 0 to 1, if the data has labels.
    """

    labels: Array
    classes: Array
    probabilities: Array | None
    accuracy: float | None

    def as_csv(self) -> bytes:
        """Write the predictions as `phonokern svm predict` prints them.

        Returns
        -------
        bytes
            One label on each line. With probabilities, a table with a column for each class.
        """
        rows = [[label] for label in self.labels.tolist()]
        if self.probabilities is None:
            return dump_csv(rows[0], rows[1:])
        for row, posteriors in zip(rows, self.probabilities.tolist(), strict=True):
            row += [f"{posterior:.6g}" for posterior in posteriors]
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


@takes_encoding
def svm_train(
    data: StrPath,
    model: StrPath,
    *,
    label: str | None = None,
    columns: Sequence[str] | None = None,
    standardise: bool = False,
    search: bool = False,
    format: str = "phonokern",
    encoding: str | None = None,
    jobs: int | None = None,
    **settings: Any,
) -> SvmSummary:
    """Train an SVM classifier on a data file, and save it.

    Parameters
    ----------
    data : str or Path
        svmlight (LIBSVM) rows, or a CSV or TSV table of numbers with a column of class labels.
    model : str or Path
        The model file to write.
    label : str, optional
        The heading or number of a table's column of labels. By default it is the one headed
        `label`, `class` or the like, or the only one that can hold labels.
    columns : sequence of str, optional
        The headings or numbers of a table's features; `label` must then be given too. By default,
        every other column of numbers.
    standardise : bool, default False
        Whether to scale each feature to unit variance and, in a table, to zero mean. The scaling is
        saved with the model.
    search : bool, default False
        Whether to choose `C` and `gamma` by five-fold cross-validation.
    format : {"phonokern", "libsvm"}, default "phonokern"
        The model's format. LIBSVM's needs whole-number labels, one-vs-one training and no
        `standardise`.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The most cores to use; by default, all of them.
    **settings
        Parameters of `phonokern.svm.SVC`, such as `kernel`, `C`, `gamma` and `probability`.

    Returns
    -------
    SvmSummary
        The sizes of the data and of the model, and what the search chose.

    Raises
    ------
    PhonokernError
        If the data cannot be read, the options conflict, or the model cannot be written.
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


@takes_encoding
def svm_predict(
    model: StrPath,
    data: StrPath,
    *,
    probabilities: bool = False,
    encoding: str | None = None,
    jobs: int | None = None,
) -> SvmPredictions:
    """Classify the rows of a data file with a saved SVM.

    Parameters
    ----------
    model : str or Path
        A model file of `svm_train` or of LIBSVM.
    data : str or Path
        svmlight rows, or a table with the columns that the model was trained on. A table need not
        have labels.
    probabilities : bool, default False
        Whether to give class probabilities too. The model must have been trained with
        `probability=True`.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The most cores to use; by default, all of them.

    Returns
    -------
    SvmPredictions
        The class of each row, with probabilities if asked for and the accuracy if there are labels.

    Raises
    ------
    PhonokernError
        If either file cannot be read, or the data does not fit the model.
    """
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
            posteriors = machine.probabilities(rows) if probabilities else None
            labels = classes[
                machine.predict(rows) if posteriors is None else posteriors.argmax(axis=1)
            ]
    except ValueError as error:
        raise FileError(data, str(error)) from None
    accuracy = None if truth is None else float(np.mean(labels.astype(str) == truth.astype(str)))
    return SvmPredictions(labels, classes, posteriors, accuracy)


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
    if spreads.count() and spreads.max() > _MAX_SPREAD_RATIO * spreads.min():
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
