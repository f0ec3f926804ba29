"""Keeps the graphs of large language models between runs, in the user's cache folder."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from phonokern.asr.language import Language
from phonokern.core.caches import cache_folder
from phonokern.core.encoding import code_page
from phonokern.core.errors import FileError
from phonokern.core.progress import log
from phonokern.core.stored import nested, part
from phonokern.formats.arpa import read_arpa
from phonokern.formats.model_file import read_model, write_model
from phonokern.formats.text import file_size
from phonokern.search.grammar import Grammar
from phonokern.search.phone_graph import ARC, PhoneGraph
from phonokern.search.vocabulary import Vocabulary

_KIND = "graph 1"  # the number changes with the layout of graphs
_WORTH_CACHING_BYTES = 1_000_000
_KEPT = 4


def file_digest(path: Path) -> str:
    """Hash a file's contents, raising FileError if it is missing.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    str
        Its SHA-256, in hexadecimal.
    """
    file_size(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cached_language(vocabulary: Vocabulary, arpa: Path) -> Language:
    """Return `Language.of_words`, from the cache if it was built from the same inputs before.

    Parameters
    ----------
    vocabulary : Vocabulary
        The dictionary and the model's phones. It gains a stand-in for each unknown phone.
    arpa : Path
        The language model's file. One under a megabyte is not cached.

    Returns
    -------
    Language
        The language for word recognition.
    """
    if file_size(arpa) < _WORTH_CACHING_BYTES:
        return Language.of_words(vocabulary, read_arpa(arpa))
    inputs = ascii((_KIND, file_digest(arpa), code_page(), vocabulary.phones, vocabulary.lexicon))
    folder = cache_folder()
    path = folder / f"{hashlib.sha256(inputs.encode()).hexdigest()}.graph"
    with suppress(FileError):  # absent or damaged: build it again
        return _load(path, vocabulary)
    log.info("Building the graph")
    language = Language.of_words(vocabulary, read_arpa(arpa))
    with suppress(FileError, OSError):  # without a cache the next run is slower, no more
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _save(path, language, vocabulary)
        for old in sorted(folder.glob("?" * 64 + ".graph"), key=_age)[_KEPT:]:
            old.unlink()
    return language


def _age(path: Path) -> float:
    return -path.stat().st_mtime


def _save(path: Path, language: Language, vocabulary: Vocabulary) -> None:
    grammar = {name: np.asarray(value) for name, value in language.grammar._asdict().items()}
    arrays = {"arcs": language.phones.arcs.view(np.int32), **nested(grammar=grammar)}
    write_model(path, _KIND, {"words": language.words, "phones": vocabulary.phones}, arrays)


def _load(path: Path, vocabulary: Vocabulary) -> Language:
    metadata, arrays = read_model(path, _KIND)
    for label in metadata["phones"]:  # registers the stand-ins in the graph's order
        vocabulary.number(label)
    tables: dict[str, Any] = part(arrays, "grammar")
    grammar = Grammar(**tables)._replace(start=int(tables["start"]))
    return Language(metadata["words"], PhoneGraph(arrays["arcs"].view(ARC), 0), grammar)
