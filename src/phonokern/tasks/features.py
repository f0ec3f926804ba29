"""Write the acoustic features of a corpus for other programs."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.output import check_folder, check_output, write_output, written_stamp
from phonokern.core.parallel import parallel_map, workers
from phonokern.core.types import Array, StrPath
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording
from phonokern.corpus.segments import segment_of
from phonokern.formats.htk_features import dump_htk_cepstra, dump_htk_user
from phonokern.formats.kaldi_archive import dump_kaldi_matrix, kaldi_key, script_line
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.mfcc import PRESETS, MfccSettings
from phonokern.frontend.normalise import Moments, speaker_moments
from phonokern.frontend.transforms import add_autocorrelation, add_deltas, stack

T = TypeVar("T")

KINDS: dict[str, Callable[[Array], Array]] = {
    "mfcc": np.asarray,
    "deltas": add_deltas,
    "stacked": stack,
    "autocorrelation": add_autocorrelation,
}
SUFFIXES = {"npz": ".npz", "htk": ".htk", "kaldi": ".ark"}
_SCRIPT_NAME = "feats.scp"
_STAMP = "features"


@dataclass(frozen=True)
class FeatureFiles:
    """The result of `features`.

    Attributes
    ----------
    written : dict of str to Path
        The file of each recording, by its name.
    problems : tuple of Problem
        What was left out, and why.
    """

    written: dict[str, Path]
    problems: tuple[Problem, ...]


@takes_encoding
def features(
    corpus: StrPath | Corpus,
    out: StrPath,
    *,
    format: str = "npz",
    kind: str = "deltas",
    mfcc: str | MfccSettings = "kaldi",
    normalise: bool = False,
    encoding: str | None = None,
    jobs: int | None = None,
) -> FeatureFiles:
    """Write one file of frames for each recording, at the audio's relative path under `out`.

    Parameters
    ----------
    corpus : str, path or Corpus
        The recordings.
    out : str or path
        The folder for the files.
    format : {"npz", "htk", "kaldi"}, default="npz"
        An .npz holds `features` and the `times` of their centres. Kaldi's archives come with an
        index, feats.scp.
    kind : {"mfcc", "deltas", "stacked", "autocorrelation"}, default="deltas"
        The context that is added to each frame.
    mfcc : {"kaldi", "htk", "thesis"} or MfccSettings, default="kaldi"
        The analysis.
    normalise : bool, default=False
        Apply CMVN: give each speaker's cepstra mean 0 and variance 1, before context is added.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.

    Returns
    -------
    FeatureFiles
    """
    out, suffix = Path(out).absolute(), _named(SUFFIXES, format, "format")
    _named(KINDS, kind, "kind of features")
    settings = _named(PRESETS, mfcc, "MFCC preset") if isinstance(mfcc, str) else mfcc
    check_folder(out)
    if format == "kaldi":
        check_output(out / _SCRIPT_NAME, replaceable=_is_ours)
    corpus = read_corpus(corpus, need="audio")
    written, problems = {}, list(corpus.problems)
    with workers(jobs):
        moments = _moments(corpus, settings) if normalise else {}
        items = [
            (r, out / (r.name + suffix), moments.get(_speaker_key(r))) for r in corpus.recordings
        ]
        outcomes = parallel_map(_write, items, settings, kind, format, title="Computing features")
        for (recording, path, _), problem in zip(items, outcomes, strict=True):
            if problem:
                problems.append(problem)
            else:
                written[recording.name] = path
    if format == "kaldi" and written:
        lines = sorted(script_line(kaldi_key(name), path) for name, path in written.items())
        script = "".join(lines).encode(errors="surrogateescape")
        write_output(out / _SCRIPT_NAME, script, replaceable=_is_ours, stamp=_STAMP)
    return FeatureFiles(written, tuple(problems))


def _named(table: dict[str, T], name: str, what: str) -> T:
    if name not in table:
        raise PhonokernError(f"unknown {what} {name!r}; choose from {', '.join(table)}")
    return table[name]


def _is_ours(path: Path) -> bool:
    return written_stamp(path) == _STAMP


def _speaker_key(recording: Recording) -> str:
    return "\n".join(sorted({utterance.speaker for utterance in recording.utterances}))


def _cepstra(recording: Recording, settings: MfccSettings) -> Array:
    whole = segment_of(recording)
    cepstra = CepstralFrontEnd.of(settings).read(whole, allow_silence=True).values
    if not len(cepstra):
        raise FileError(recording.path, f"is shorter than one frame of {settings.window:g} s")
    return cepstra


def _moments(corpus: Corpus, settings: MfccSettings) -> dict[str, Moments]:
    found = parallel_map(_own_moments, corpus.recordings, settings, title="Measuring speakers")
    pairs = zip(corpus.recordings, found, strict=True)
    return speaker_moments((_speaker_key(recording), own) for recording, own in pairs if own)


def _own_moments(recording: Recording, settings: MfccSettings) -> Moments | None:
    try:
        return Moments.of(_cepstra(recording, settings))
    except FileError:  # met again, and reported, when the recording is written
        return None


def _write(
    item: tuple[Recording, Path, Moments | None], settings: MfccSettings, kind: str, format: str
) -> Problem | None:
    recording, path, moments = item
    try:
        check_output(path, replaceable=_is_ours)
        cepstra = _cepstra(recording, settings)
        frames = KINDS[kind](moments.normalise(cepstra) if moments else cepstra)
        data = _dump(frames, recording.name, settings, kind, format)
        write_output(path, data, replaceable=_is_ours, stamp=_STAMP)
    except FileError as error:
        return error.problem
    return None


def _dump(frames: Array, name: str, settings: MfccSettings, kind: str, format: str) -> bytes:
    if format == "kaldi":
        return dump_kaldi_matrix(kaldi_key(name), frames)
    if format == "htk":
        if kind in ("mfcc", "deltas"):
            return dump_htk_cepstra(frames, settings.hop, deltas=kind == "deltas")
        return dump_htk_user(frames, settings.hop)
    file = io.BytesIO()
    np.savez(file, features=frames, times=settings.clock.centre_seconds(np.arange(len(frames))))
    return file.getvalue()
