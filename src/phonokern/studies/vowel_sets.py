"""Vowel tokens for the essay's experiments: from a table of formants, or from recordings."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.formats.table import NumberParser, parse_table
from phonokern.formats.text import read_text
from phonokern.frontend.transforms import add_deltas
from phonokern.studies.timit import FOLDS, SpeakerSplit, read_timit, require_speakers

# Peterson and Barney's ten vowels, in TIMIT's labels.
_TIMIT_VOWELS = ("aa", "ae", "ah", "ao", "eh", "er", "ih", "iy", "uh", "uw")
_FORMANT_SETS = {"F1, F2": ("f1", "f2"), "F0 to F3": ("f0", "f1", "f2", "f3")}


@dataclass(frozen=True)
class Vowels:
    """Vowel tokens with their features.

    Attributes
    ----------
    names : list of str
        The vowels' names, by number.
    labels : ndarray of shape (n_tokens,)
        Each token's vowel number.
    speakers : ndarray of shape (n_tokens,)
        Each token's speaker number.
    features : dict[str, ndarray]
        Each set of features by its title, with a row for each token. The essay's own come first.
    splits : list of SpeakerSplit
        The training and test speakers of each fold.
    protocol : str
        The splits in words, for a study's note.
    """

    names: list[str]
    labels: Array
    speakers: Array
    features: dict[str, Array]
    splits: list[SpeakerSplit]
    protocol: str

    def folds(self, size: int) -> Iterator[tuple[Array, Array]]:
        """Split the tokens by speaker, for each fold in turn.

        Parameters
        ----------
        size : int
            The greatest number of training examples in each fold.

        Returns
        -------
        iterator of (ndarray, ndarray)
            The indices of the training tokens in a seeded random order, and of all test tokens.
        """
        for split in track(self.splits, "Training and testing", len(self.splits)):
            train, test = (np.flatnonzero(np.isin(self.speakers, side)) for side in split)
            yield np.random.default_rng(0).permutation(train)[:size], test


def read_vowels(path: Path) -> Vowels:
    """Read vowel tokens, and split them by speaker.

    Parameters
    ----------
    path : Path
        A table with the columns speaker, vowel, f1, f2 and perhaps f0 and f3, in Hz; or a corpus
        with TIMIT's phone labels and times.

    Returns
    -------
    Vowels
        With log frequencies as features for a table, and MFCCs for a corpus.
    """
    is_table = path.suffix.lower() in (".csv", ".tsv", ".txt")
    vowels = _from_formants(path) if is_table else _from_recordings(path)
    for split in vowels.splits:
        train, test = (np.isin(vowels.speakers, side) for side in split)
        if len(np.unique(vowels.labels[train])) < 2 or not test.any():
            raise FileError(path, "has too few vowels to train and test on different speakers")
    return vowels


def _from_recordings(path: Path) -> Vowels:
    timit = read_timit(path)
    tokens = [
        (phone, utterance.speaker, frames[first + (end - first) * np.array([1, 3, 5]) // 6])
        for utterance in timit.utterances(
            _TIMIT_VOWELS, lambda label: "uw" if label == "ux" else label
        )
        for frames in [add_deltas(utterance.frames)]
        for first, end, phone in utterance.spans
    ]
    if not tokens:
        raise FileError(path, f"has none of the vowels {' '.join(_TIMIT_VOWELS)}")
    labels, speakers, frames = map(np.array, zip(*tokens, strict=True))
    features = {
        "13 MFCC, middle": frames[:, 1, :13],
        "with deltas": frames[:, 1],
        "begin, middle, end": frames[:, :, :13].reshape(len(frames), -1),
    }
    return Vowels(list(_TIMIT_VOWELS), labels, speakers, features, timit.splits, timit.protocol)


def _from_formants(path: Path) -> Vowels:
    """Log Hz. Speakers are dealt to the folds in turn, since such tables group them by sex."""
    table = _columns(path)
    numeric = [name for name in _FORMANT_SETS["F0 to F3"] if name in table]
    numbers = NumberParser((cell for name in numeric for _, cell in table[name]), path)
    logs = {
        name: [_log_hertz(numbers, path, name, *cell) for cell in table[name]] for name in numeric
    }
    features = {
        title: np.column_stack([logs[name] for name in names])
        for title, names in _FORMANT_SETS.items()
        if set(names) <= set(logs)
    }
    names, labels = np.unique([cell for _, cell in table["vowel"]], return_inverse=True)
    speaker_names = [cell for _, cell in table["speaker"]]
    order = {
        name: n for n, name in enumerate(sorted(set(speaker_names), key=lambda s: (len(s), s)))
    }
    everyone = np.arange(len(order))
    require_speakers(len(order), path)
    splits = [
        SpeakerSplit(everyone[everyone % FOLDS != n], everyone[n::FOLDS]) for n in range(FOLDS)
    ]
    speakers = np.array([order[name] for name in speaker_names])
    protocol = f"{FOLDS} folds of {len(order)} speakers"
    return Vowels(names.tolist(), labels, speakers, features, splits, protocol)


def _columns(path: Path) -> dict[str, list[tuple[int, str]]]:
    """The line and text of each cell, by the lower-case name of its column."""
    rows, needed = parse_table(read_text(path), path), {"speaker", "vowel", "f1", "f2"}
    headers = (n for n, row in enumerate(rows) if needed <= {cell.lower() for cell in row.cells})
    if (start := next(headers, None)) is None:
        raise FileError(path, "needs a header with the columns speaker, vowel, f1 and f2")
    names = [cell.lower() for cell in rows[start].cells]
    columns: dict[str, list[tuple[int, str]]] = {}
    for name in sorted(set(names) & (needed | {"f0", "f3"})):
        if names.count(name) > 1:
            raise FileError(path, f"has two columns named {name}", rows[start].line)
        columns[name], place = [], names.index(name)
        for line, cells in rows[start + 1 :]:
            if any(cells[len(names) :]):
                raise FileError(path, "has more cells than its header", line)
            if place >= len(cells) or not cells[place]:
                raise FileError(path, f"has no value for {name}", line)
            columns[name].append((line, cells[place]))
    return columns


def _log_hertz(numbers: NumberParser, path: Path, name: str, line: int, cell: str) -> float:
    hertz = numbers.read(cell, line, name)
    if hertz <= 0:
        raise FileError(path, f"{name} must be above 0 Hz; remove the row if it is unknown", line)
    return float(np.log(hertz))
