"""Show how a file is read."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.types import StrPath
from phonokern.corpus.walk import audio_beside
from phonokern.formats import audacity, limits
from phonokern.formats.arpa import read_arpa
from phonokern.formats.audio import AUDIO_SUFFIXES, audio_info, read_blocks
from phonokern.formats.labels import FORMAT_BY_SUFFIX, format_by_content, read_label_sets
from phonokern.formats.lexicon import read_lexicon
from phonokern.formats.model_file import model_kind, read_model
from phonokern.formats.records import Annotation, Audio, AudioInfo, Lexicon, NgramModel
from phonokern.formats.svmlight import read_csv_rows, read_svmlight
from phonokern.formats.table import TABLE_SUFFIXES
from phonokern.formats.text import composed, file_size, plain_suffix, read_text
from phonokern.formats.turn_table import is_turn_table
from phonokern.ngram.perplexity import sentence_log10s

Record = Audio | Annotation | Lexicon | NgramModel

_SHOWN = 8
_KIND_BY_SUFFIX = {
    ".arpa": "lm",
    ".lm": "lm",
    ".dict": "lexicon",
    ".dic": "lexicon",
    ".svm": "svmlight",
}
_Reading = tuple[dict[str, Any], list[str]]


@dataclass(frozen=True)
class Inspection:
    """How a file was read. Printing it gives the summary.

    Attributes
    ----------
    kind : str
        What it was read as: "audio", "labels", "lexicon", "lm", "svmlight" or "model".
    content : dict
        What was read, as plain JSON values. By kind, the key is "audio" (the header), "tiers" (with
        "text" for untimed words), "words", "log10" (each sentence's score), "rows" or "model".
    summary : str
        A few lines for people to read.
    """

    kind: str
    content: dict[str, Any]
    summary: str

    def __str__(self) -> str:
        return self.summary

    def to_json(self) -> str:
        """Serialise `content`.

        Returns
        -------
        str
            One line of JSON.
        """
        return json.dumps(self.content)


@takes_encoding
def inspect(
    path: StrPath | Record,
    kind: str | None = None,
    sentences: Sequence[str] = (),
    *,
    encoding: str | None = None,
) -> Inspection:
    """Show how phonokern reads a file.

    Parameters
    ----------
    path : path or record
        The file, or what `read_audio`, `read_labels`, `read_lexicon` or `read_arpa` returned.
    kind : {"audio", "labels", "lexicon", "lm", "svmlight", "model"}, optional
        What to read it as. By default its suffix and content decide.
    sentences : sequence of str, optional
        Sentences for a language model to score, with spaces between their words.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".

    Returns
    -------
    Inspection
        The file's kind, its content and a summary.

    Raises
    ------
    PhonokernError
        If the file cannot be read as that kind, or sentences are given for another kind than "lm".
    """
    if not isinstance(path, str | PathLike):
        return _of_record(path, sentences)
    path = Path(path)
    file_size(path)
    kind = kind or ("lm" if sentences else _kind(path))
    if kind == "lm":
        content, lines = _lm(read_arpa(path), sentences)
    elif sentences:
        raise PhonokernError("only a language model can score a sentence")
    elif kind in _READERS:
        content, lines = _READERS[kind](path)
    else:
        raise PhonokernError(f"unknown kind {kind!r}; choose from lm, {', '.join(_READERS)}")
    return Inspection(kind, content, f"{path}: " + "\n".join(lines))


def _of_record(record: Record, sentences: Sequence[str]) -> Inspection:
    if isinstance(record, NgramModel):
        kind, reading = "lm", _lm(record, sentences)
    elif sentences:
        raise PhonokernError("only a language model can score a sentence")
    elif isinstance(record, Audio):
        kind, reading = "audio", _header(AudioInfo(record.duration, record.rate, 1))
    elif isinstance(record, Annotation):
        kind, reading = "labels", _labels({"labels": record})
    elif isinstance(record, dict):
        kind, reading = "lexicon", _lexicon(record)
    else:
        raise PhonokernError(f"expected a path or a file's records, found {type(record).__name__}")
    return Inspection(kind, reading[0], "\n".join(reading[1]))


def _kind(path: Path) -> str:
    suffix = plain_suffix(path)
    if model_kind(path) or suffix in (".model", ".safetensors"):
        return "model"
    if suffix in AUDIO_SUFFIXES:
        return "audio"
    if suffix in FORMAT_BY_SUFFIX.keys() - {".txt"}:
        return "labels"
    if suffix in _KIND_BY_SUFFIX:
        return _KIND_BY_SUFFIX[suffix]
    try:
        audio_info(path)
    except FileError:
        return _kind_of_text(read_text(path, limits.DATA_BYTES)[: 2**16], suffix)
    return "audio"


def _kind_of_text(head: str, suffix: str) -> str:
    if format_by_content(head.encode()) or (
        suffix == ".txt" and (audacity.is_label_track(head) or is_turn_table(head))
    ):
        return "labels"
    if re.search(r"^[ \t]*\\data\\[ \t]*$", head, re.MULTILINE):
        return "lm"
    if re.search(r"^[-+\d.]++[ \t]++(?:qid|\d++):[-+\d.]", head, re.MULTILINE):
        return "svmlight"
    decimals = len(re.findall(r"[,;\t] *\"?-?\d", head))
    return "svmlight" if suffix in TABLE_SUFFIXES and decimals > head.count("\n") / 2 else "lexicon"


def _audio(path: Path) -> _Reading:
    info = audio_info(path)
    for _ in read_blocks(path):  # only decoding finds damaged samples
        pass
    return _header(info)


def _header(info: AudioInfo) -> _Reading:
    line = f"audio, {info.seconds:.3f} s at {info.rate} Hz, {info.channels} channel(s)"
    return {"audio": info._asdict()}, [line]


def _labels(recordings: dict[str, Annotation]) -> _Reading:
    tiers: list[dict[str, Any]] = [
        {
            "name": tier.name,
            "entries": [list(row[:3]) for row in tier.intervals],
            **({"recording": name} if len(recordings) > 1 else {}),
        }
        for name, labels in recordings.items()
        for tier in labels.tiers
    ]
    texts = {name: labels.text for name, labels in recordings.items() if labels.text}
    lines = [f"labels, {len(tiers):,} tier(s) of {len(recordings):,} recording(s)"]
    for number, tier in enumerate(tiers, 1):
        title = " ".join(filter(None, [tier.get("recording"), tier["name"] or f"tier {number}"]))
        lines.append(f"{title}: {len(tier['entries']):,} label(s)")
        lines += _first(f"{a:9.3f} {b:9.3f}  {label!r}" for a, b, label in tier["entries"])
    lines += _first(f"{name}, without times: {text}" for name, text in texts.items())
    return {"tiers": tiers, **({"text": texts} if texts else {})}, lines


def _lexicon(lexicon: Lexicon) -> _Reading:
    words = {w: [list(v.phones) for v in variants] for w, variants in lexicon.items()}
    phones = sorted({phone for variants in words.values() for v in variants for phone in v})
    count = sum(map(len, words.values()))
    lines = [f"dictionary, {len(words):,} word(s), {count:,} pronunciation(s)"]
    lines += _first(f"{word}: {' | '.join(map(' '.join, v))}" for word, v in words.items())
    return {"words": words}, [*lines, f"{len(phones):,} phone(s): {' '.join(phones[:300])}"]


def _lm(model: NgramModel, sentences: Sequence[str]) -> _Reading:
    words = [composed(text, Path("sentence")).split() for text in sentences]
    scores = dict(zip(sentences, sentence_log10s(model, words), strict=True))
    counts = (f"{len(ngrams.log10):,} {n}-grams" for n, ngrams in enumerate(model.orders, 1))
    lines = [f"language model, {', '.join(counts)}"]
    return {"log10": scores}, lines + [f"{score:9.4f}  {text}" for text, score in scores.items()]


def _svm_data(path: Path) -> _Reading:
    if plain_suffix(path) in TABLE_SUFFIXES:
        table = read_csv_rows(path)
        labels = table.labels.tolist() if table.labels is not None else []
        features = [dict(zip(table.columns, row, strict=True)) for row in table.features.tolist()]
    else:
        matrix, label_array = read_svmlight(path, first_index=0)
        labels = label_array.tolist()
        pairs = list(zip(map(str, matrix.indices), matrix.data.tolist(), strict=True))
        features = [dict(pairs[start:end]) for start, end in pairwise(matrix.indptr)]
    width = len({name for row in features for name in row})
    lines = [f"SVM data, {len(labels):,} row(s), {width:,} feature(s) in use"]
    lines += _first(f"label {label}: {n:,} row(s)" for label, n in Counter(labels).most_common())
    return {"rows": [list(row) for row in zip(labels, features, strict=True)]}, lines


def _model(path: Path) -> _Reading:
    kind = model_kind(path) or "speech"
    metadata, arrays = read_model(path, kind)
    shapes = {name: list(array.shape) for name, array in sorted(arrays.items())}
    numbers = sum(array.size for array in arrays.values())
    lines = [f"{kind} model, intact, {numbers:,} numbers in {len(arrays):,} array(s)"]
    for key, value in metadata.items():
        text = json.dumps(value, ensure_ascii=False)
        long = len(text) > 300 and isinstance(value, list | dict)
        lines.append(f"  {key}: {f'{len(value):,} entries' if long else text[:300]}")
    return {"model": {"kind": kind, "metadata": metadata, "arrays": shapes}}, lines


def _first(lines: Iterator[str]) -> list[str]:
    first = [f"  {line}" for line in islice(lines, _SHOWN)]
    return first + ["  ..."] * (next(lines, None) is not None)


_READERS: dict[str, Callable[[Path], _Reading]] = {
    "audio": _audio,
    "labels": lambda path: _labels(read_label_sets(path, audio_beside(path))),
    "lexicon": lambda path: _lexicon(read_lexicon(path)),
    "svmlight": _svm_data,
    "model": _model,
}
