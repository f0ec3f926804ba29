"""The acoustic features of a corpus, as arrays or as files for other programs."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.output import check_folder, check_output, stamped, write_output
from phonokern.core.parallel import parallel_map, require_shared, workers
from phonokern.core.types import Array, StrPath
from phonokern.corpus.read import CorpusSource, read_corpus
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.formats.htk_features import dump_htk_cepstra, dump_htk_user
from phonokern.formats.kaldi_archive import dump_kaldi_matrix, kaldi_key, script_line
from phonokern.frontend.base import Segment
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
    features : dict of str to ndarray of shape (n_frames, n_features)
        The frames of each recording, by its name. For a Kaldi data directory in the format "kaldi",
        those of each utterance by its identifier.
    times : dict of str to ndarray of shape (n_frames,)
        The centres of those frames, in seconds from the start of the recording.
    """

    written: dict[str, Path]
    problems: tuple[Problem, ...]
    features: dict[str, Array] = field(default_factory=dict, repr=False)
    times: dict[str, Array] = field(default_factory=dict, repr=False)

    def to_pandas(self) -> DataFrame:
        """A row for each frame of `features`: recording, time, and the columns c0, c1 and so on."""
        names = np.repeat(
            np.array(list(self.features), object), list(map(len, self.features.values()))
        )
        columns = {"recording": names, "time": np.concatenate([[], *self.times.values()])}
        values = np.concatenate(list(self.features.values())).T if self.features else ()
        return data_frame(columns | {f"c{number}": one for number, one in enumerate(values)})


class _Part(NamedTuple):
    """The audio of one matrix."""

    key: str
    speaker: str
    segment: Segment


class _Job(NamedTuple):
    """What is the same for every recording."""

    settings: MfccSettings
    kind: str
    format: str
    moments: dict[str, Moments]
    keep: bool
    write: bool


@takes_encoding
def features(
    corpus: CorpusSource,
    out: StrPath | None = None,
    *,
    format: str = "npz",
    kind: str = "deltas",
    mfcc: str | MfccSettings = "kaldi",
    normalise: bool = False,
    rate: int | None = None,
    keep: bool = True,
    encoding: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> FeatureFiles:
    """Compute the frames of each recording, and return them or write them to files.

    Parameters
    ----------
    corpus : path, Corpus, Audio or ndarray
        The recordings, in any form that `read_corpus` takes.
    out : path, optional
        The folder for a file for each recording, at the audio's relative path.
    format : {"npz", "htk", "kaldi"}, default="npz"
        An .npz holds `features` and the `times` of their centres. Kaldi's archives come with an
        index, feats.scp. From a Kaldi data directory they hold a matrix for each utterance.
    kind : {"mfcc", "deltas", "stacked", "autocorrelation"}, default="deltas"
        The context that is added to each frame.
    mfcc : {"kaldi", "htk", "thesis"} or MfccSettings, default="kaldi"
        The analysis.
    normalise : bool, default=False
        Apply CMVN: give each speaker's cepstra mean 0 and variance 1, before context is added.
    rate : int, optional
        The sample rate of an array, in Hz.
    keep : bool, default=True
        Whether to return the arrays, as well as writing any files.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.
    scheduler : str, optional
        The address of a Dask scheduler whose workers share the recordings. They need to see the
        audio, but not `out`.

    Returns
    -------
    FeatureFiles
        The arrays or the files, and what was left out.
    """
    suffix = _named(SUFFIXES, format, "format")
    _named(KINDS, kind, "kind of features")
    settings = _named(PRESETS, mfcc, "MFCC preset") if isinstance(mfcc, str) else mfcc
    folder = None if out is None else Path(out).absolute()
    if folder:
        check_folder(folder)
    if folder and format == "kaldi":
        check_output(folder / _SCRIPT_NAME, replaceable=stamped(_STAMP))
    found = read_corpus(corpus, need="audio", rate=rate, warn=False)
    parts = {one.name: _parts(one, by_key=format == "kaldi") for one in found.recordings}
    paths = {name: folder / (name + suffix) for name in parts} if folder else {}
    problems, lines = list(found.problems), []
    result = FeatureFiles({}, ())
    with workers(jobs, scheduler):
        require_shared(*(one.path for one in found.recordings if not one.audio))
        moments = _moments(parts, settings) if normalise else {}
        job = _Job(settings, kind, format, moments, keep, write=bool(folder))
        outcomes = parallel_map(_compute, list(parts.values()), job, title="Computing features")
        for name, outcome in zip(parts, outcomes, strict=True):
            if isinstance(outcome, Problem):
                problems.append(outcome)
                continue
            matrices, content = outcome
            if folder:
                try:
                    write_output(paths[name], content, replaceable=stamped(_STAMP), stamp=_STAMP)
                except FileError as error:
                    problems.append(error.problem)
                    continue
                result.written[name] = paths[name]
            for part, (frames, offset) in zip(parts[name], matrices, strict=True):
                if frames is not None:
                    result.features[part.key] = frames
                    result.times[part.key] = part.segment.start + _times(frames, settings)
                if folder and format == "kaldi":
                    lines.append(script_line(kaldi_key(part.key), paths[name], offset))
    if folder and lines:
        script = "".join(sorted(lines)).encode(errors="surrogateescape")
        write_output(folder / _SCRIPT_NAME, script, replaceable=stamped(_STAMP), stamp=_STAMP)
    return replace(result, problems=tuple(problems))


def _named(table: dict[str, T], name: str, what: str) -> T:
    if name not in table:
        raise PhonokernError(f"unknown {what} {name!r}; choose from {', '.join(table)}")
    return table[name]


def _parts(recording: Recording, by_key: bool) -> list[_Part]:
    """Kaldi's other files go by its identifiers, so its archives must too."""
    if by_key and all(one.key for one in recording.utterances):
        return [
            _Part(u.key or "", u.speaker, segment_of(recording, u)) for u in recording.utterances
        ]
    channels = {one.channel for one in recording.utterances}
    whole = segment_of(recording)._replace(channel=channels.pop() if len(channels) == 1 else None)
    return [_Part(recording.name, "\n".join(sorted(recording.speakers)), whole)]


def _cepstra(segment: Segment, settings: MfccSettings) -> Array:
    cepstra = CepstralFrontEnd.of(settings).read(segment, allow_silence=True).values
    if not len(cepstra):
        raise FileError(segment.path, f"is shorter than one frame of {settings.window:g} s")
    return cepstra


def _times(frames: Array, settings: MfccSettings) -> Array:
    return settings.clock.centre_seconds(np.arange(len(frames)))


def _moments(by_recording: dict[str, list[_Part]], settings: MfccSettings) -> dict[str, Moments]:
    parts = [part for own in by_recording.values() for part in own]
    found = parallel_map(_own_moments, parts, settings, title="Measuring speakers")
    return speaker_moments((p.speaker, own) for p, own in zip(parts, found, strict=True) if own)


def _own_moments(part: _Part, settings: MfccSettings) -> Moments | None:
    try:
        return Moments.of(_cepstra(part.segment, settings))
    except FileError:  # met again, and reported, when the features are computed
        return None


def _compute(
    parts: list[_Part], job: _Job
) -> tuple[list[tuple[Array | None, int]], bytes] | Problem:
    """Each part's frames, if they are kept, and its offset in the file; then the file's content."""
    matrices, content = [], bytearray()
    for part in parts:
        try:
            cepstra, moments = _cepstra(part.segment, job.settings), job.moments.get(part.speaker)
        except FileError as error:
            return error.problem
        frames = KINDS[job.kind](moments.normalise(cepstra) if moments else cepstra)
        matrices.append((frames if job.keep else None, len(content)))
        if job.write:
            content += _dump(frames, part.key, job.settings, job.kind, job.format)
    return matrices, bytes(content)


def _dump(frames: Array, name: str, settings: MfccSettings, kind: str, format: str) -> bytes:
    if format == "kaldi":
        return dump_kaldi_matrix(kaldi_key(name), frames)
    if format == "htk":
        if kind in ("mfcc", "deltas"):
            return dump_htk_cepstra(frames, settings.hop, deltas=kind == "deltas")
        return dump_htk_user(frames, settings.hop)
    file = io.BytesIO()
    np.savez(file, features=frames, times=_times(frames, settings))
    return file.getvalue()
