"""Recognise a corpus's layout, read it, and keep the recordings that a task can use."""

from dataclasses import replace
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.types import StrPath
from phonokern.corpus.folder import read_folder, read_single
from phonokern.corpus.kaldi import read_kaldi
from phonokern.corpus.manifest import MANIFEST_NAMES, MANIFEST_SUFFIXES, read_manifest
from phonokern.corpus.records import Corpus, Need
from phonokern.corpus.sphinx import read_sphinx
from phonokern.corpus.utterances import meets_need
from phonokern.corpus.walk import absolute, walk
from phonokern.formats.text import file_size, unreadable

_LACKING = {
    "text": "has no transcript; put its words in a .txt file of the same name beside it",
    "phone_times": "has no phone times; add a TextGrid with a tier named phones, or a .phn file",
}


def read_corpus(source: StrPath | Corpus, *, need: Need) -> Corpus:
    """Read a corpus's audio headers, transcripts and labels, without decoding any audio.

    Parameters
    ----------
    source : str or Path or Corpus
        A folder of audio with its labels beside it (the MFA, TIMIT and LibriSpeech layouts), a
        Kaldi data directory, a Sphinx .fileids file, a CSV or TSV manifest, or one audio file. A
        corpus that is already read is only filtered by `need`.
    need : {"audio", "text", "phone_times"}
        What an utterance must have to be kept. "audio" asks for nothing more, and reads no labels.
        "text" asks for a transcript or phone times. "phone_times" asks for the times, whatever
        their labels.

    Returns
    -------
    Corpus
        The usable recordings. Its `problems` list what was left out, and why.

    Raises
    ------
    PhonokernError
        If `source` is missing, is not a corpus, or holds no recordings.
    """
    corpus = source if isinstance(source, Corpus) else _read_layout(Path(source), need)
    recordings, problems = [], []
    for recording in corpus.recordings:
        usable = tuple(one for one in recording.utterances if meets_need(one, need))
        if not usable:
            problems.append(Problem(recording.path, _LACKING[need]))
            continue
        problems += [
            Problem(
                recording.path, f"the stretch at {one.start:g} s has no {need.replace('_', ' ')}"
            )
            for one in recording.utterances
            if not meets_need(one, need)
        ]
        recordings.append(replace(recording, utterances=usable))
    return corpus.keeping(recordings, problems)


def _read_layout(path: Path, need: Need) -> Corpus:
    try:
        corpus = _read_directory(path, need) if path.is_dir() else _read_file(path, need)
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from None
    if not corpus.recordings and not corpus.problems:
        raise FileError(path, "holds no recordings (WAV, FLAC, AIFF, SPHERE, Ogg, Opus or MP3)")
    return corpus


def _read_file(path: Path, need: Need) -> Corpus:
    if not path.exists() and not path.is_symlink():
        raise FileError(path, "no such file or folder")
    file_size(path)
    if path.suffix.lower() == ".fileids":
        return read_sphinx(path, need)
    if path.name == "wav.scp":
        return read_kaldi(path.parent, need)
    if path.suffix.lower() in MANIFEST_SUFFIXES:
        return read_manifest(path, need)
    return read_single(path, need)


def _read_directory(folder: Path, need: Need) -> Corpus:
    if (folder / "wav.scp").is_file():
        return read_kaldi(folder, need)
    lists = [
        *(path for path in sorted(folder.glob("etc/*.fileids")) if path.name[0] != "."),
        *(folder / name for name in MANIFEST_NAMES if (folder / name).is_file()),
    ]
    if len(lists) > 1:
        raise FileError(folder, f"has several lists; give one of {', '.join(map(str, lists))}")
    if lists:
        corpus = _read_file(lists[0], need)
        return _with_unlisted(corpus, lists[0]) if lists[0].name in MANIFEST_NAMES else corpus
    corpus = read_folder(folder, need)
    if any(
        meets_need(one, need) for recording in corpus.recordings for one in recording.utterances
    ):
        return corpus
    hint = "if this lists the recordings, give it as the corpus, or name it manifest.csv"
    hints = [Problem(table, hint) for table in sorted(folder.glob("[!.]*.[ct]sv"))[:1]]
    return replace(corpus, problems=(*hints, *corpus.problems))


def _with_unlisted(corpus: Corpus, manifest: Path) -> Corpus:
    """Add a problem for each audio file in the folder that the manifest does not list."""
    problems = list(corpus.problems)
    known = {absolute(item.path) for item in corpus.recordings} | {
        absolute(p.path) for p in problems
    }
    for folder in walk(manifest.parent, problems):
        for names in folder.audio.values():
            if not any(absolute(folder.path / name) in known for name in names):
                cause = f"has no usable row in {manifest.name}; add or correct one"
                problems.append(Problem(folder.path / names[0], cause))
    return replace(corpus, problems=tuple(problems))
