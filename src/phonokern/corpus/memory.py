"""Corpora whose audio is in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from phonokern.core.errors import PhonokernError
from phonokern.core.types import Array
from phonokern.corpus.records import Corpus, Need, Recording, Utterance
from phonokern.corpus.sidecars import LabelFile, attach_labels
from phonokern.corpus.tier_choice import TierChoice
from phonokern.formats.records import Annotation, Audio
from phonokern.formats.samples import as_audio
from phonokern.formats.text import composed

# Samples, or a tuple of them with their rate, their labels, or both.
Samples: TypeAlias = Audio | Array | tuple[Any, ...]
InMemory: TypeAlias = Samples | Sequence[Samples] | Mapping[str, Samples]
Labels: TypeAlias = str | Annotation

SAMPLES_NAME = "samples"


def read_memory(given: InMemory, rate: int | None, need: Need, choice: TierChoice) -> Corpus:
    """Make a corpus of samples.

    Parameters
    ----------
    given : Audio, ndarray, tuple, list or dict
        One recording or several, as `read_corpus` describes.
    rate : int or None
        The sample rate in Hz of the arrays that come without one.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Corpus
        Its recordings hold their samples.
    """
    named: Mapping[str, Any]
    if isinstance(given, Mapping):
        named = given
    elif _is_several(given):
        named = {f"{SAMPLES_NAME}{number}": one for number, one in enumerate(given, 1)}  # type: ignore[arg-type]
    else:
        named = {SAMPLES_NAME: given}
    if not named:
        raise PhonokernError("there are no recordings")
    recordings = []
    for name, parts in named.items():
        place = PurePosixPath(str(name).replace("\\", "/"))
        if place.is_absolute() or ".." in place.parts or not place.parts or ":" in str(place):
            raise PhonokernError(f"{name!r} cannot name a recording; use a name such as 'ana/one'")
        try:
            audio, labels = _audio_and_labels(parts, rate)
        except PhonokernError as error:
            raise PhonokernError(f"{name}: {error}" if len(named) > 1 else str(error)) from None
        speaker = str(place.parent) if place.parent.parts else "speaker"
        whole = (Utterance(speaker, 0.0, audio.duration),)
        one = Recording(Path(place), str(place), audio.duration, audio.rate, whole, audio=audio)
        if audio.channels is not None:
            one = replace(one, channels=audio.channels.shape[1])
        recordings.append(one if labels is None else with_labels(one, labels, need, choice))
    return Corpus(Path(), tuple(recordings))


def with_labels(recording: Recording, labels: Labels, need: Need, choice: TierChoice) -> Recording:
    """Give a recording a transcript or tiers, in place of any that it has.

    Parameters
    ----------
    recording : Recording
        The recording.
    labels : str or Annotation
        The words that are said, or what `read_labels` returned.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Recording
        A copy with its utterances and annotation filled in.
    """
    if isinstance(labels, str):
        if not labels.strip():
            raise PhonokernError("the text is empty; give the words that are said")
        labels = Annotation((), 0.0, text=composed(labels, recording.path))
    speaker = (
        recording.path.absolute().parent.name if recording.speakers[1:] else recording.speakers[0]
    )
    whole = (Utterance(speaker, 0.0, recording.duration),)
    bare = replace(
        recording, utterances=whole, annotation=None, speaker_tiers=False, warnings=(), problems=()
    )
    return attach_labels(bare, [LabelFile(recording.path, labels=labels)], need, choice)


def _is_several(given: object) -> bool:
    """A list of recordings, as against one recording's samples, channels or tuple of parts."""
    if not isinstance(given, list | tuple) or not given:
        return False
    if any(isinstance(part, Real | Labels) for part in given):
        return False
    return not all(isinstance(part, list) for part in given)


def _audio_and_labels(given: Any, rate: float | None) -> tuple[Audio, Labels | None]:
    parts = list(given) if isinstance(given, tuple) and len(given) <= 3 else [given]
    labels = [part for part in parts if isinstance(part, Labels)]
    rates: list[Any] = [part for part in parts if isinstance(part, Real)]
    arrays = [part for part in parts if not isinstance(part, Real | Labels)]
    if len(arrays) != 1 or len(labels) > 1 or len(rates) > 1:
        found = ", ".join(type(part).__name__ for part in parts)
        raise PhonokernError(f"expected a path, a corpus or samples, found {found}")
    samples = arrays[0]
    if isinstance(samples, PathLike) or (
        isinstance(samples, list) and str in map(type, samples[:1])
    ):
        raise PhonokernError("give one file, a folder or a manifest; a list is only for samples")
    if isinstance(samples, Audio):
        rates.append(samples.rate)
        samples = samples.samples if samples.channels is None else samples.channels
    stated = {*rates, rate} - {None}
    if len(stated) > 1:
        raise PhonokernError(f"the samples are given two rates: {' and '.join(map(str, stated))}")
    return as_audio(samples, next(iter(stated), None)), next(iter(labels), None)
