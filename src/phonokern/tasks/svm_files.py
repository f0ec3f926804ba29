"""Train an SVM on an svmlight or CSV file, and predict with it or with a LIBSVM model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import check_output, write_output
from phonokern.core.parallel import workers
from phonokern.core.progress import log
from phonokern.core.stored import nested, part
from phonokern.core.types import Array, StrPath
from phonokern.formats import limits
from phonokern.formats.libsvm_model import check_libsvm_labels, dump_libsvm_model, read_libsvm_model
from phonokern.formats.model_file import check_model_output, model_kind, read_model, write_model
from phonokern.formats.svmlight import read_csv_rows, read_svmlight
from phonokern.formats.table import TABLE_SUFFIXES, dump_csv
from phonokern.formats.text import file_size, plain_suffix, read_text
from phonokern.svm.kernels.base import Rows, is_sparse
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.single_score import OneClassMachine, RegressionMachine
from phonokern.tasks import svm_fitting
from phonokern.tasks.svm_scaling import FeatureScaling

_KIND = "svm"
_SVMLIGHT_PAIR = re.compile(r"^\s*[^\s,;]+\s+(qid|\d+):", re.MULTILINE)
_MACHINES = {
    kind.scheme: kind for kind in (Machine, PairwiseMachine, RegressionMachine, OneClassMachine)
}
_IDENTIFIER = re.compile(
    r"(speaker|spkr?|talker|subj(ect)?|participant|informant|listener|item|token|trial|session)"
    r"[ ._-]?(id|no\.?|nr|num(ber)?|code|#)?|.+[ ._-]id",
    re.IGNORECASE,
)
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
        The number of classes; 0 for a regressor or a one-class machine.
    support_vectors : int
        The number of support vectors.
    chosen : dict of str to float
        The settings that the search chose; empty without a search.
    cross_validated_accuracy : float or None
        A classifier's accuracy in the search, from 0 to 1.
    cross_validated_error : float or None
        A regressor's root mean squared error in the search.
    """

    model: Path
    rows: int
    features: int
    classes: int
    support_vectors: int
    chosen: dict[str, float]
    cross_validated_accuracy: float | None
    cross_validated_error: float | None = None

    def __str__(self) -> str:
        classes = f"{self.classes} classes, " if self.classes else ""
        text = (
            f"Wrote {self.model}: {classes}{self.support_vectors:,} support "
            f"vectors, from {self.rows:,} rows of {self.features:,} features"
        )
        if self.cross_validated_accuracy is not None:
            score = f"{self.cross_validated_accuracy:.2%}"
        elif self.cross_validated_error is not None:
            score = f"RMS error {self.cross_validated_error:.4g}"
        else:
            return text
        chosen = ", ".join(f"{name} {value:.4g}" for name, value in self.chosen.items())
        return f"{text}\nChose {chosen}: {score} in cross-validation"


@dataclass(frozen=True, eq=False)
class SvmPredictions:
    """What `svm_predict` answered.

    Attributes
    ----------
    labels : ndarray of shape (n_rows,)
        The predicted class or value of each row. A one-class model gives -1 for an outlier, else 1.
    classes : ndarray of shape (n_classes,)
        The model's classes, in the order of the columns of `probabilities`. It may have none.
    probabilities : ndarray of shape (n_rows, n_classes) or None
        The probability of each class, if they were asked for.
    accuracy : float or None
        The share of rows that were predicted correctly, from 0 to 1, if the data has labels.
    error : float or None
        A regressor's root mean squared error, if the data has the true values.
    """

    labels: Array
    classes: Array
    probabilities: Array | None
    accuracy: float | None
    error: float | None = None

    def to_pandas(self) -> DataFrame:
        """A row for each prediction: its label, and any probability of each class."""
        columns: dict[str, Array] = {"label": self.labels}
        if self.probabilities is not None:
            names = (f"probability_{name}" for name in self.classes.tolist())
            columns |= dict(zip(names, self.probabilities.T, strict=True))
        return data_frame(columns)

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
    scaling: FeatureScaling | None
    is_libsvm: bool


@takes_encoding
def svm_train(
    data: StrPath,
    model: StrPath,
    *,
    type: str = "svc",
    label: str | None = None,
    columns: Sequence[str] | None = None,
    standardise: bool = False,
    search: bool = False,
    format: str = "phonokern",
    encoding: str | None = None,
    jobs: int | None = None,
    **settings: Any,
) -> SvmSummary:
    """Train an SVM on a data file, and save it.

    Parameters
    ----------
    data : str or Path
        svmlight (LIBSVM) rows, or a CSV or TSV table of numbers with a column of labels.
    model : str or Path
        The model file to write.
    type : {"svc", "nu-svc", "svr", "nu-svr", "one-class"}, default "svc"
        The estimator of `phonokern.svm` to train. The labels of the regressors are any numbers, and
        the one-class machine needs none.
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
        Whether to choose `gamma`, and `C` if the type has one, by five-fold cross-validation.
    format : {"phonokern", "libsvm"}, default "phonokern"
        The model's format. LIBSVM's needs whole-number labels, one-vs-one training and no
        `standardise`.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The most cores to use; by default, all of them.
    **settings
        Parameters of the estimator, such as `kernel`, `C`, `nu`, `epsilon` and `probability`.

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
    svm_fitting.check_settings(type, search, settings)
    _check_output(model, format, standardise, settings)
    targets = svm_fitting.TYPES[type].targets
    rows, labels, layout = _read_rows(data, _Layout(None, label, columns), targets)
    if labels is None and (label or targets != "optional"):
        raise FileError(data, f"has no column {label!r}" if label else "name its column of labels")
    if labels is not None and labels.dtype.kind == "f" and targets == "classes":
        cause = "some labels are not whole numbers; a classifier needs classes"
        raise FileError(data, f"{cause}, and --type svr predicts numbers")
    if columns is None and layout.columns:
        _warn_of_identifiers(rows, layout.columns, data)
    scaling = FeatureScaling.of(rows) if standardise else None
    if scaling is None and layout.columns:
        _warn_if_uneven(rows, layout.columns, data)
    try:
        if format == "libsvm" and labels is not None and targets == "classes":
            check_libsvm_labels(labels)
        with workers(jobs):
            scaled = scaling.apply(rows) if scaling else rows
            fitted = svm_fitting.fit(type, scaled, labels, search, settings)
        machine, classes, support_vectors, chosen, score = fitted
        if format == "libsvm":
            first = 1 if layout.first_index is None else layout.first_index
            write_output(model, dump_libsvm_model(machine, classes, first, is_nu="nu" in type))
        else:
            metadata = {"classes": classes.tolist(), "scheme": machine.scheme, **layout._asdict()}
            extra = scaling.to_arrays() if scaling else {}
            write_model(model, _KIND, metadata, nested(machine=machine.to_arrays()) | extra)
    except ValueError as error:
        raise PhonokernError(f"cannot train on {data}: {error}") from None
    counts = rows.shape[0], rows.shape[1], len(classes), support_vectors
    return SvmSummary(model, *counts, chosen, *((score, None) if len(classes) else (None, score)))


@takes_encoding
def svm_predict(
    model: StrPath,
    data: StrPath,
    *,
    probabilities: bool = False,
    encoding: str | None = None,
    jobs: int | None = None,
) -> SvmPredictions:
    """Apply a saved SVM to the rows of a data file.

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
        The answer for each row, any probabilities, and the accuracy or error if there are labels.

    Raises
    ------
    PhonokernError
        If either file cannot be read, or the data does not fit the model.
    """
    model, data = Path(model), Path(data)
    machine, classes, layout, scaling, is_libsvm = _load(model)
    if probabilities and not len(classes):
        raise FileError(model, "is no classifier, and so has no probabilities")
    if probabilities and machine.sigmoids is None:
        raise FileError(model, "was trained without probabilities; train it with --probability")
    if is_libsvm and not probabilities:
        machine = replace(machine, sigmoids=None)  # svm-predict then counts votes
    is_regression = type(machine) is RegressionMachine
    rows, truth, _ = _read_rows(data, layout, "numbers" if is_regression else "classes")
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
            rows = scaling.apply(rows) if scaling else rows
            posteriors = machine.probabilities(rows) if probabilities else None
            found = machine.predict(rows) if posteriors is None else posteriors.argmax(axis=1)
    except ValueError as error:
        raise FileError(data, str(error)) from None
    labels = classes[found] if len(classes) else found
    answer = SvmPredictions(labels, classes, posteriors, None)
    if truth is not None and is_regression:
        return replace(answer, error=float(np.sqrt(np.mean((labels - truth) ** 2))))
    # Only labels of 1 and -1 say which rows are outliers.
    if truth is None or not (len(classes) or np.isin(truth.astype(str), ["1", "-1"]).all()):
        return answer
    return replace(answer, accuracy=float(np.mean(labels.astype(str) == truth.astype(str))))


def _check_output(model: Path, format: str, standardise: bool, settings: dict[str, Any]) -> None:
    if format == "phonokern":
        check_model_output(model, _KIND)
    elif format != "libsvm":
        raise PhonokernError(f"format must be 'phonokern' or 'libsvm', not {format!r}")
    elif standardise or settings.get("multi_class", "ovo") != "ovo":
        raise PhonokernError("a LIBSVM model is one-vs-one and cannot hold a scaling of its input")
    else:
        check_output(model)


def _read_rows(path: Path, layout: _Layout, targets: Any) -> tuple[Rows, Array | None, _Layout]:
    if plain_suffix(path) not in TABLE_SUFFIXES:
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
    table = read_csv_rows(path, layout.label, layout.columns, targets=targets)
    return table.features, table.labels, _Layout(1, table.label, table.columns)


def _warn_of_identifiers(rows: Array, columns: Sequence[str], path: Path) -> None:
    named = [
        name
        for name, column in zip(columns, rows.T, strict=True)
        if _IDENTIFIER.fullmatch(name) and (column == column.round()).all()
    ]
    if named:
        log.warning(
            f"{path}: used as features, though they look like identifiers: {', '.join(named)}; "
            "to leave them out, list the features with --columns"
        )


def _warn_if_uneven(rows: Array, columns: Sequence[str], path: Path) -> None:
    spreads = np.ma.masked_equal(rows.std(axis=0), 0)
    if spreads.count() and spreads.max() > _MAX_SPREAD_RATIO * spreads.min():
        widest, narrowest = columns[int(spreads.argmax())], columns[int(spreads.argmin())]
        log.warning(
            f"{path}: {widest} varies {spreads.max() / spreads.min():,.0f} times as much as "
            f"{narrowest}, and will drown it; --standardise weighs all columns alike"
        )


def _load(path: Path) -> _Model:
    file_size(path)
    if model_kind(path) is None:
        libsvm = read_libsvm_model(path)
        return _Model(libsvm.machine, libsvm.labels, _Layout(libsvm.first_index), None, True)
    metadata, arrays = read_model(path, _KIND)
    try:
        machine = _MACHINES[metadata["scheme"]].from_arrays(part(arrays, "machine"))
        count = 0 if isinstance(machine, RegressionMachine) else machine.classes
        classes = np.array(metadata["classes"]).reshape(count)
        layout = _Layout(*(metadata[name] for name in _Layout._fields))
        scaling = FeatureScaling.from_arrays(arrays, machine.features)
    except (KeyError, ValueError) as error:
        raise FileError(path, f"the model is damaged: {error}") from None
    return _Model(machine, classes, layout, scaling, False)


def _widened(machine: Machine, width: int) -> Machine:
    """The same machine, with columns of zeros after its sparse support vectors."""
    expansions = [replace(e, vectors=e.vectors.copy()) for e in machine.expansions]
    for expansion in expansions:
        expansion.vectors.resize((expansion.vectors.shape[0], width))
    return replace(machine, features=width, expansions=expansions)
