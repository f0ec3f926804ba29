"""LIBSVM's model files, for classifiers with a linear, polynomial, RBF or sigmoid kernel."""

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
from phonokern.svm.kernels import base as kernels
from phonokern.svm.kernels.base import Kernel
from phonokern.svm.multiclass.expansion import Expansion
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine, class_layout, from_class_layout

_KERNELS: dict[str, tuple[type[Kernel], tuple[str, ...]]] = {
    "linear": (kernels.Linear, ()),
    "polynomial": (kernels.Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (kernels.RBF, ("gamma",)),
    "sigmoid": (kernels.Sigmoid, ("gamma", "coef0")),
}
_ROW = re.compile(r"((?:[^\s:]++(?:\s++|$))++)(?:[0-9]++:[^\s:]++\s*+)*+")
_WHOLE = ("degree", "nr_class", "total_sv", "label", "nr_sv")
_LARGEST_LABEL = 2**31 - 1


class LibsvmModel(NamedTuple):
    """A classifier that was read from a LIBSVM model file.

    Attributes
    ----------
    machine : PairwiseMachine
        The one-vs-one SVM.
    labels : ndarray of shape (n_classes,)
        The label of each of the machine's classes, in the file's order, which need not be sorted.
    first_index : int
        The feature index that the machine's column 0 stands for: 0 or 1.
    """

    machine: PairwiseMachine
    labels: Array
    first_index: int


def read_libsvm_model(path: StrPath) -> LibsvmModel:
    """Read a model file of LIBSVM's `svm-train`.

    Parameters
    ----------
    path : str or Path
        A C-SVC or nu-SVC model with a linear, polynomial, RBF or sigmoid kernel.

    Returns
    -------
    LibsvmModel
        The machine, its class labels and its first feature index.

    Raises
    ------
    PhonokernError
        If the file is damaged, or holds another type of SVM or kernel.
    """
    path = Path(path)
    text = read_text(path, limits.DATA_BYTES)
    lines = filled_lines(text)
    header = _Header(lines, path)
    kernel, classes = header.kernel(), int(header.numbers("nr_class", 1)[0])
    if classes < 2:
        raise FileError(path, "the model has only one class, so there is nothing to predict")
    labels, sizes = header.numbers("label", classes), header.numbers("nr_sv", classes)
    pairs, total = PairwiseMachine.score_count(classes), header.numbers("total_sv", 1)[0]
    bias, sigmoids = -header.numbers("rho", pairs), None
    if "probA" in header.fields:
        sigmoids = np.column_stack([header.numbers(name, pairs) for name in ("probA", "probB")])
    rows = [_support_vector(line, classes - 1, path, number) for number, line in lines]
    if len(rows) != total or sizes.sum() != total or sizes.min() < 0:
        cause = f"has {len(rows)} support vectors, but total_sv is {total} and nr_sv sums to"
        raise FileError(path, f"{cause} {sizes.sum()}; it is truncated or damaged")
    if not text.rstrip(" \t").endswith(("\n", "\r")):
        raise FileError(path, "its last line has no line end, so the model may be truncated")
    vectors, first_index = _matrix([row[classes - 1 :] for row in rows])
    table = np.array([row[: classes - 1] for row in rows]).reshape(total, classes - 1)
    weights = from_class_layout(np.repeat(np.arange(classes), sizes), table)
    expansions = [Expansion(kernel, vectors, weights, np.float64)]
    machine = PairwiseMachine(sizes, vectors.shape[1], expansions, bias, sigmoids)
    return LibsvmModel(machine, labels, first_index)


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


def dump_libsvm_model(machine: Machine, labels: Array, first_index: int = 1) -> bytes:
    """Write a classifier as a model file that LIBSVM's `svm-predict` reads.

    Parameters
    ----------
    machine : Machine
        The `machine_` of a fitted `SVC`.
    labels : ndarray of shape (n_classes,)
        Its `classes_`, which must be whole numbers.
    first_index : int, default 1
        The feature index to give to column 0.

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

    check_libsvm_labels(labels)
    expansion = machine.expansions[0]
    names = {kind: name for name, (kind, _) in _KERNELS.items()}
    name = names.get(type(expansion.kernel))
    if not isinstance(machine, PairwiseMachine) or len(machine.expansions) > 1 or name is None:
        raise ValueError(f"a LIBSVM model is one-vs-one, with one kernel of {', '.join(_KERNELS)}")
    owners, table = class_layout(expansion.weights, machine.classes)
    fields = {
        "svm_type": ["c_svc"],
        "kernel_type": [name],
        **{key: [getattr(expansion.kernel, key)] for key in _KERNELS[name][1]},
        "nr_class": [machine.classes],
        "total_sv": [len(owners)],
        "rho": -machine.bias,
        "label": labels.astype(np.int64),
    }
    if machine.sigmoids is not None:
        fields |= {"probA": machine.sigmoids[:, 0], "probB": machine.sigmoids[:, 1]}
    fields |= {"nr_sv": np.bincount(owners, minlength=machine.classes), "SV": []}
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

    def kernel(self) -> Kernel:
        self._choice("svm_type", ("c_svc", "nu_svc"))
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
