"""LIBSVM's model files, for machines with a linear, polynomial, RBF or sigmoid kernel."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Array, StrPath
from phonokern.formats import limits
from phonokern.formats.text import filled_lines, read_text, shown
from phonokern.svm.compute.points import SparseWeights
from phonokern.svm.kernels import base as kernels
from phonokern.svm.kernels.base import Kernel
from phonokern.svm.multiclass.expansion import Expansion
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine, class_layout, from_class_layout
from phonokern.svm.single_score import OneClassMachine, RegressionMachine

_KERNELS: dict[str, tuple[type[Kernel], tuple[str, ...]]] = {
    "linear": (kernels.Linear, ()),
    "polynomial": (kernels.Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (kernels.RBF, ("gamma",)),
    "sigmoid": (kernels.Sigmoid, ("gamma", "coef0")),
}
_TYPES: dict[str, type[Machine]] = {
    "c_svc": PairwiseMachine,
    "nu_svc": PairwiseMachine,
    "one_class": OneClassMachine,
    "epsilon_svr": RegressionMachine,
    "nu_svr": RegressionMachine,
}
_ROW = re.compile(r"((?:[^\s:]++(?:\s++|$))++)(?:[0-9]++:[^\s:]++\s*+)*+")
_WHOLE = ("degree", "nr_class", "total_sv", "label", "nr_sv")
_LARGEST_LABEL = 2**31 - 1


class LibsvmModel(NamedTuple):
    """A machine that was read from a LIBSVM model file.

    Attributes
    ----------
    machine : Machine
        A `PairwiseMachine`, a `RegressionMachine` or a `OneClassMachine`.
    labels : ndarray of shape (n_classes,)
        The label of each of the machine's classes, in the file's order, which need not be sorted.
        It is empty for a machine that has no classes.
    first_index : int
        The feature index that the machine's column 0 stands for: 0 or 1.
    """

    machine: Machine
    labels: Array
    first_index: int


def read_libsvm_model(path: StrPath) -> LibsvmModel:
    """Read a model file of LIBSVM's `svm-train`.

    Parameters
    ----------
    path : str or Path
        A model of any type, with a linear, polynomial, RBF or sigmoid kernel.

    Returns
    -------
    LibsvmModel
        The machine, its class labels and its first feature index.

    Raises
    ------
    PhonokernError
        If the file is damaged, or holds a precomputed kernel.
    """
    path = Path(path)
    text = read_text(path, limits.DATA_BYTES)
    lines = filled_lines(text)
    header = _Header(lines, path)
    kind, kernel = header.kind(), header.kernel()
    total, sigmoids = header.numbers("total_sv", 1), None
    if kind is PairwiseMachine:
        if (classes := int(header.numbers("nr_class", 1)[0])) < 2:
            raise FileError(path, "the model has only one class, so there is nothing to predict")
        labels, sizes = header.numbers("label", classes), header.numbers("nr_sv", classes)
    else:
        labels, sizes = np.empty(0), total
    scores, columns = kind.score_count(len(sizes)), max(len(sizes) - 1, 1)
    bias = -header.numbers("rho", scores)
    if kind is PairwiseMachine and "probA" in header.fields:
        sigmoids = np.column_stack([header.numbers(name, scores) for name in ("probA", "probB")])
    rows = [_support_vector(line, columns, path, number) for number, line in lines]
    if len(rows) != total[0] or sizes.sum() != total[0] or sizes.min() < 0:
        counted = f" and nr_sv sums to {sizes.sum()}" if len(labels) else ""
        cause = f"has {len(rows)} support vectors, but total_sv is {total[0]}{counted}"
        raise FileError(path, f"{cause}; it is truncated or damaged")
    if not text.rstrip(" \t").endswith(("\n", "\r")):
        raise FileError(path, "its last line has no line end, so the model may be truncated")
    vectors, first_index = _matrix([row[columns:] for row in rows])
    table = np.array([row[:columns] for row in rows]).reshape(len(rows), columns)
    if kind is PairwiseMachine:
        weights = from_class_layout(np.repeat(np.arange(len(sizes)), sizes), table)
    else:
        weights = SparseWeights.column(table.ravel())
    expansions = [Expansion(kernel, vectors, weights, np.float64)]
    return LibsvmModel(
        kind(sizes, vectors.shape[1], expansions, bias, sigmoids), labels, first_index
    )


def check_libsvm_labels(labels: Array) -> None:
    """Check that a LIBSVM model can hold these class labels.

    Parameters
    ----------
    labels : ndarray of shape (n_labels,)
        The labels.

    Raises
    ------
    ValueError
        If any is not a whole number that fits in 32 bits.
    """
    if labels.dtype.kind not in "iuf" or (labels % 1).any() or abs(labels).max() > _LARGEST_LABEL:
        raise ValueError("a LIBSVM model's labels must be whole numbers that fit in 32 bits")


def dump_libsvm_model(
    machine: Machine, labels: Array | None = None, first_index: int = 1, *, is_nu: bool = False
) -> bytes:
    """Write a machine as a model file that LIBSVM's `svm-predict` reads.

    Parameters
    ----------
    machine : Machine
        The `machine_` of a fitted `SVC`, `NuSVC`, `SVR`, `NuSVR` or `OneClassSVM`.
    labels : ndarray of shape (n_classes,), optional
        A classifier's `classes_`, which must be whole numbers.
    first_index : int, default 1
        The feature index to give to column 0.
    is_nu : bool, default False
        Whether to name the type `nu_svc` or `nu_svr`. Predictions do not depend on it.

    Returns
    -------
    bytes
        The file's content.

    Raises
    ------
    ValueError
        If the machine is not one-vs-one with one of LIBSVM's kernels, or the labels do not fit.
    """
    from scipy.sparse import csr_array

    expansion = machine.expansions[0]
    names = {kind: name for name, (kind, _) in _KERNELS.items()}
    name = names.get(type(expansion.kernel))
    types = [key for key, kind in _TYPES.items() if type(machine) is kind]
    if not types or len(machine.expansions) > 1 or name is None:
        raise ValueError(f"a LIBSVM model is one-vs-one, with one kernel of {', '.join(_KERNELS)}")
    fields = {
        "svm_type": [types[-1 if is_nu else 0]],
        "kernel_type": [name],
        **{key: [getattr(expansion.kernel, key)] for key in _KERNELS[name][1]},
        "nr_class": [max(machine.classes, 2)],
        "total_sv": [expansion.vectors.shape[0]],
        "rho": -machine.bias,
    }
    if isinstance(machine, PairwiseMachine):
        if labels is None:
            raise ValueError("a classifier's model needs its labels: give classes_")
        check_libsvm_labels(labels)
        owners, table = class_layout(expansion.weights, machine.classes)
        fields["label"] = labels.astype(np.int64)
        if machine.sigmoids is not None:
            fields |= {"probA": machine.sigmoids[:, 0], "probB": machine.sigmoids[:, 1]}
        fields["nr_sv"] = np.bincount(owners, minlength=machine.classes)
    else:
        table = expansion.weights.values[:, None]
        owners = np.zeros(len(table), np.int64)
    fields["SV"] = []
    lines = [
        " ".join([key, *map(str, np.asarray(value).tolist())]) for key, value in fields.items()
    ]
    vectors = csr_array(expansion.vectors, dtype=np.float64, copy=True)
    vectors.sum_duplicates()
    for row in np.argsort(owners, kind="stable"):
        part = slice(*vectors.indptr[row : row + 2])
        indices, values = (
            (vectors.indices[part] + first_index).tolist(),
            vectors.data[part].tolist(),
        )
        lines.append(
            " ".join([*map(repr, table[row].tolist()), *map("{}:{!r}".format, indices, values)])
        )
    return "\n".join([*lines, ""]).encode()


class _Header:
    """The lines up to `SV`."""

    def __init__(self, lines: Iterator[tuple[int, str]], path: Path) -> None:
        self.path = path
        self.fields: dict[str, tuple[int, list[str]]] = {}
        for number, line in lines:
            if line == "SV":
                return
            key, *values = line.split()
            if not self.fields and key != "svm_type":
                break
            self.fields[key] = number, values
        if not self.fields:
            raise FileError(path, "is neither a phonokern nor a LIBSVM model")
        raise FileError(path, "has no line `SV`; the model is truncated")

    def _field(self, key: str) -> tuple[int, list[str]]:
        if key not in self.fields:
            raise FileError(self.path, f"has no line `{key}`; the model is damaged")
        return self.fields[key]

    def _choice(self, key: str, choices: tuple[str, ...]) -> str:
        number, values = self._field(key)
        if (value := " ".join(values)) not in choices:
            cause = f"{key} is {shown(value)}, but only {', '.join(choices)} can be read"
            raise FileError(self.path, cause, number)
        return value

    def numbers(self, key: str, count: int) -> Array:
        number, values = self._field(key)
        try:
            numbers = np.array(values, np.int64 if key in _WHOLE else np.float64)
        except (ValueError, OverflowError):
            numbers = np.array([np.nan])
        if len(numbers) != count or not np.isfinite(numbers).all():
            raise FileError(self.path, f"expected {count} number(s) after `{key}`", number)
        return numbers

    def kind(self) -> type[Machine]:
        return _TYPES[self._choice("svm_type", tuple(_TYPES))]

    def kernel(self) -> Kernel:
        kind, keys = _KERNELS[self._choice("kernel_type", tuple(_KERNELS))]
        try:
            return kind(**{key: self.numbers(key, 1).item() for key in keys})
        except ValueError as error:
            raise FileError(self.path, str(error)) from None


def _support_vector(line: str, coefficients: int, path: Path, number: int) -> Array:
    """The coefficients, then each feature's index and value in turn."""
    with suppress(ValueError):
        if match := _ROW.fullmatch(line):
            row = np.array(line.replace(":", " ").split(), np.float64)
            indices = np.r_[-1, row[coefficients::2], limits.FEATURE_INDEX + 1]
            is_in_order = len(match[1].split()) == coefficients and (np.diff(indices) > 0).all()
            if is_in_order and np.isfinite(row).all():
                return row
    cause = f"expected {coefficients} coefficient(s), then index:value pairs with rising indices"
    raise FileError(path, cause, number)


def _matrix(rows: list[Array]) -> tuple[kernels.Rows, int]:
    from scipy.sparse import csr_array

    entries = np.concatenate([np.empty(0), *rows])
    indices, starts = entries[::2].astype(np.int64), np.cumsum([0, *map(len, rows)]) // 2
    first = int(indices.min(initial=1))
    shape = len(rows), indices.max(initial=first) - first + 1
    return csr_array((entries[1::2].copy(), indices - first, starts), shape), first
