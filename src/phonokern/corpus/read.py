"""Recognise a corpus's layout, read it, and keep the recordings that a task can use."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias, get_args

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError, Problem, none_usable
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.corrections import separate_corrections
from phonokern.corpus.drafts import without_listed_drafts
from phonokern.corpus.folder import read_folder, read_single
from phonokern.corpus.kaldi import read_kaldi
from phonokern.corpus.manifest import MANIFEST_NAMES, read_manifest
from phonokern.corpus.memory import InMemory, read_memory, with_labels
from phonokern.corpus.records import Corpus, Need, Recording
from phonokern.corpus.speaker_channels import with_speaker_channels
from phonokern.corpus.speaker_labels import with_speaker_labels
from phonokern.corpus.sphinx import read_sphinx
from phonokern.corpus.tier_choice import NO_CHOICE, TierChoice, TierOption
from phonokern.corpus.utterances import meets_need
from phonokern.corpus.walk import absolute, walk
from phonokern.formats.records import Annotation
from phonokern.formats.table import TABLE_SUFFIXES
from phonokern.formats.text import file_size, unreadable

_MOST_WARNINGS = 3
_LACKING = {
    "text": "has no transcript; put its words in a .txt file of the same name beside it",
    "phone_times": "has no phone times; add a TextGrid with a tier named phones, or a .phn file",
}


CorpusSource: TypeAlias = StrPath | Corpus | Recording | InMemory


@takes_encoding
def read_corpus(
    source: CorpusSource,
    *,
    need: Need = "text",
    text: str | Annotation | None = None,
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    warn: bool = True,
) -> Corpus:
    """Read a corpus's audio headers, transcripts and labels, or make a corpus of samples.

    Every function that takes a corpus takes all these kinds of `source`.

    Parameters
    ----------
    source : path, Corpus, Recording, Audio, ndarray, tuple, list or dict
        A path is a folder of audio with its labels beside it (the MFA, TIMIT and LibriSpeech
        layouts), a Kaldi data directory, a Sphinx .fileids file, a CSV or TSV manifest, or one
        audio file. A corpus that is already read is only filtered by `need`.

        Samples are an `Audio`, or an array of shape (n,), (n, channels) or (channels, n). A tuple
        adds their rate, their transcript or tiers, or both: `(array, 16000, "hello")`. One such
        recording is named "samples". Several go in a list, or in a dict by name, where a name such
        as "ana/one" also gives the speaker.
    need : {"text", "audio", "phone_times"}, default "text"
        What an utterance must have to be kept. "audio" asks for nothing more, and takes only
        speakers and their turns from the labels. "text" asks for a transcript or phone times,
        and keeps of an earlier result's times only the user's corrections. "phone_times" asks for
        the times, whatever their labels and whoever placed them.
    text : str or Annotation, optional
        The transcript or tiers of a single recording, in place of any files beside it.
    tier : str, sequence of str or dict, optional
        Settles how tiers are read. "NAME" takes the speech from that tier and from no other that is
        not named. "NAME=ROLE" reads a tier as "phones", "words", "utterances" or "notes", and so
        does a dict of roles by name.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    warn : bool, default True
        Whether to log the first few of the recordings' `warnings`.

    Returns
    -------
    Corpus
        The usable recordings. Its `problems` list what was left out, and why.

    Raises
    ------
    PhonokernError
        If `source` is missing, is not a corpus, or holds no recordings.
    """
    if need not in get_args(Need):
        raise PhonokernError(f"need is one of {', '.join(get_args(Need))}, not {need!r}")
    choice = TierChoice.parse(tier)
    if text is None:
        corpus = _as_corpus(source, rate, need, choice)
    else:
        corpus = _as_corpus(source, rate, "audio", NO_CHOICE)
        if len(corpus.recordings) != 1:
            count = len(corpus.recordings)
            if corpus.problems and not count:
                raise none_usable(corpus.problems)
            raise PhonokernError(f"a text is for one recording, and there are {count}")
        labelled = with_labels(corpus.recordings[0], text, need, choice)
        corpus = replace(corpus, recordings=(labelled,), problems=())
    if text is not None or not isinstance(source, Corpus | Recording):
        corpus = _finished(corpus, choice, warn)
    return _meeting(separate_corrections(corpus) if need == "text" else corpus, need)


def _as_corpus(source: CorpusSource, rate: int | None, need: Need, choice: TierChoice) -> Corpus:
    if not isinstance(source, str | PathLike | Corpus | Recording):
        return read_memory(source, rate, need, choice)
    if rate is not None:
        raise PhonokernError("a rate is for an array of samples; a file states its own")
    if isinstance(source, Recording):
        source = Corpus(source.path.parent, (source,))
    if not isinstance(source, Corpus):
        return _read_layout(Path(source), need, choice)
    if choice != NO_CHOICE:
        raise PhonokernError("this corpus is read already; give the tiers to read_corpus")
    return source


def _finished(corpus: Corpus, choice: TierChoice, warn: bool) -> Corpus:
    """Do what is the same for every layout."""
    transcribed = map(without_listed_drafts, corpus.recordings)
    recordings = [with_speaker_channels(with_speaker_labels(one)) for one in transcribed]
    tiers = [one.annotation.tiers for one in recordings if one.annotation]
    if recordings and (unknown := set(choice.roles).difference(*map(choice.matches, tiers))):
        present = ", ".join(dict.fromkeys(tier.name or "" for own in tiers for tier in own))
        raise PhonokernError(
            f"no recording has a tier {min(unknown)!r}; there are {present or 'none'}"
        )
    warnings = [warning for one in recordings for warning in one.warnings] if warn else []
    for warning in warnings[:_MOST_WARNINGS]:
        log.warning(str(warning))
    if more := len(warnings[_MOST_WARNINGS:]):
        log.warning(f"there are {more:,} more such warnings; `phonokern check` lists them all")
    return replace(
        corpus,
        recordings=tuple(replace(one, problems=()) if one.problems else one for one in recordings),
        problems=(*corpus.problems, *(problem for one in recordings for problem in one.problems)),
    )


def _meeting(corpus: Corpus, need: Need) -> Corpus:
    recordings, problems = [], []
    for recording in corpus.recordings:
        usable = tuple(one for one in recording.utterances if meets_need(one, need))
        if not usable and recording.audio and len(corpus.recordings) == 1:
            what = "transcript" if need == "text" else "phone times"
            raise PhonokernError(f"samples need their {what}: give text")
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


def _read_layout(path: Path, need: Need, choice: TierChoice) -> Corpus:
    try:
        corpus = (
            _read_directory(path, need, choice) if path.is_dir() else _read_file(path, need, choice)
        )
    except OSError as error:
        raise unreadable(Path(error.filename or path), error) from None
    if not corpus.recordings and not corpus.problems:
        raise FileError(path, "holds no recordings (WAV, FLAC, MP3, M4A, video or the like)")
    return corpus


def _read_file(path: Path, need: Need, choice: TierChoice) -> Corpus:
    if not path.exists() and not path.is_symlink():
        raise FileError(path, "no such file or folder")
    file_size(path)
    if path.suffix.lower() == ".fileids":
        return read_sphinx(path, need, choice)
    if path.name == "wav.scp":
        return read_kaldi(path.parent, need, choice)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_manifest(path, need, choice)
    return read_single(path, need, choice)


def _read_directory(folder: Path, need: Need, choice: TierChoice) -> Corpus:
    if (folder / "wav.scp").is_file():
        return read_kaldi(folder, need, choice)
    lists = [
        *(path for path in sorted(folder.glob("etc/*.fileids")) if path.name[0] != "."),
        *(folder / name for name in MANIFEST_NAMES if (folder / name).is_file()),
    ]
    if len(lists) > 1:
        raise FileError(folder, f"has several lists; give one of {', '.join(map(str, lists))}")
    if lists:
        corpus = _read_file(lists[0], need, choice)
        return _with_unlisted(corpus, lists[0]) if lists[0].name in MANIFEST_NAMES else corpus
    corpus = read_folder(folder, need, choice)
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
