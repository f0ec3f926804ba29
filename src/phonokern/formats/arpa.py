"""ARPA back-off language models."""

import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError
from phonokern.core.types import StrPath
from phonokern.formats import limits
from phonokern.formats.records import NgramModel, Ngrams
from phonokern.formats.text import filled_lines, line_at, read_text, shown

NEVER = -99.0  # the format's log10 of zero

_DATA = re.compile(r"^[ \t]*+\\data\\[ \t]*$", re.MULTILINE)
_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
_Lines = Iterator[tuple[int, str]]
_END_OF_FILE = (0, "")


@takes_encoding
def read_arpa(path: StrPath, *, encoding: str | None = None) -> NgramModel:
    """Read an n-gram language model in ARPA format.

    Parameters
    ----------
    path : str or Path
        The file, gzipped or not.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".

    Returns
    -------
    NgramModel
        The vocabulary and the n-grams of each order. A log probability of -inf becomes -99.

    Raises
    ------
    PhonokernError
        If the file is not ARPA, is truncated, or holds other n-grams than its header declares.
    """
    path = Path(path)
    text = read_text(path, limits.DATA_BYTES)
    start = _DATA.search(text)
    if start is None:
        raise FileError(path, "is not an ARPA language model: it has no \\data\\ line")
    lines = filled_lines(text[start.end() :], line_at(text, start.end()))
    del text, start
    counts, (number, line) = _read_counts(lines, path)
    index: dict[str, int] = {}
    orders = []
    for order, count in enumerate(counts, 1):
        if line != f"\\{order}-grams:":
            if not count:
                orders.append(_ngrams(array("i"), array("f"), array("f"), order))
                continue
            raise _expected(f"\\{order}-grams:", number, line, path)
        ngrams, (number, line) = _read_section(lines, order, count, index, path)
        orders.append(ngrams)
    if line != "\\end\\":
        raise _expected("\\end\\", number, line, path)
    return NgramModel(list(index), orders)


def dump_arpa(model: NgramModel) -> bytes:
    """Write a language model in ARPA format.

    Parameters
    ----------
    model : NgramModel
        The model to write.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    lines = ["\\data\\"]
    lines += [f"ngram {n}={len(ngrams.log10)}" for n, ngrams in enumerate(model.orders, 1)]
    vocabulary = np.array(model.vocabulary, dtype=object)
    for n, ngrams in enumerate(model.orders, 1):
        lines += ["", f"\\{n}-grams:"]
        phrases = map(" ".join, zip(*vocabulary[ngrams.words.T].tolist(), strict=True))
        log10 = np.maximum(ngrams.log10, NEVER).tolist()
        backoff = np.maximum(ngrams.backoff, NEVER).tolist()
        lines += [
            f"{score:.7g}\t{phrase}\t{weight:.7g}" if weight else f"{score:.7g}\t{phrase}"
            for score, phrase, weight in zip(log10, phrases, backoff, strict=True)
        ]
    return "\n".join([*lines, "", "\\end\\", ""]).encode()


def _read_counts(lines: _Lines, path: Path) -> tuple[list[int], tuple[int, str]]:
    counts: list[int] = []
    number, line = next(lines, _END_OF_FILE)
    while (match := _COUNT.fullmatch(line)) and int(match[1]) == len(counts) + 1:
        counts.append(int(match[2]))
        if sum(counts) > limits.NGRAMS or len(counts) > limits.NGRAM_ORDER:
            raise FileError(
                path,
                f"is over the limit of {limits.NGRAMS:,} n-grams of up to {limits.NGRAM_ORDER} "
                "words; prune it",
                number,
            )
        number, line = next(lines, _END_OF_FILE)
    if not counts:
        raise _expected("ngram 1=COUNT", number, line, path)
    if not counts[0]:
        raise FileError(path, "the language model has no words")
    return counts, (number, line)


def _read_section(
    lines: _Lines, order: int, count: int, index: dict[str, int], path: Path
) -> tuple[Ngrams, tuple[int, str]]:
    """Read the rows of one order, and the line after them. Unigrams are added to `index`."""
    words, log10, backoff = array("i"), array("f"), array("f")
    lookup, width, following = index.__getitem__, order + 1, _END_OF_FILE
    for row, (number, line) in enumerate(lines):
        if line[0] == "\\":
            following = number, line
            break
        if row == count:
            raise FileError(path, f"more {order}-grams than the {count:,} declared", number)
        fields = line.split() if line.isascii() else re.split("[ \t]+", line)
        try:
            if len(fields) == width:
                score, weight = float(fields[0]), 0.0
            else:
                (last,) = fields[width:]
                score, weight = float(fields[0]), float(last)
            if not (score <= 1e-3 and weight < 1e3):  # NaN fails too; tools round 0 upwards
                raise ValueError
            if order == 1 and index.setdefault(fields[1], row) != row:
                raise FileError(path, f"the word {shown(fields[1])} is listed twice", number)
            words.extend(map(lookup, fields[1:width]))
        except ValueError:
            wanted = f"a log probability, {order} word(s) and perhaps a back-off weight"
            raise _expected(wanted, number, line, path) from None
        except KeyError as error:
            cause = f"the word {shown(error.args[0])} is missing from the 1-grams"
            raise FileError(path, cause, number) from None
        log10.append(score)
        backoff.append(weight)
    if len(log10) < count:
        raise FileError(
            path,
            f"declares {count:,} {order}-grams but holds {len(log10):,}, so it is truncated or "
            "was edited; copy it again, or correct the count",
            following[0] or None,
        )
    return _ngrams(words, log10, backoff, order), following


def _ngrams(words: "array[int]", log10: "array[float]", backoff: "array[float]", n: int) -> Ngrams:
    return Ngrams(
        np.array(words, dtype=np.int32).reshape(-1, n),
        np.clip(np.array(log10, dtype=np.float32), NEVER, 0),
        np.maximum(np.array(backoff, dtype=np.float32), NEVER),
    )


def _expected(wanted: str, number: int, line: str, path: Path) -> FileError:
    if not line:
        return FileError(path, f"is truncated: it ends before {wanted}; copy it again")
    return FileError(path, f"expected {wanted}, found {shown(line)}", number)
