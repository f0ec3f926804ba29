"""Enrol speakers from their recordings, and tell who speaks in others. No transcript is read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.parallel import parallel_map, workers
from phonokern.core.progress import log
from phonokern.core.types import Seconds, StrPath
from phonokern.corpus.checks import drop_narrowband
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.segments import segments_by_speaker
from phonokern.formats.audio import read_audio
from phonokern.formats.model_file import check_model_output, model_kind, read_model, write_model
from phonokern.formats.table import dump_csv
from phonokern.frontend.base import Segment
from phonokern.speakers.features import NARROWEST_RATE, WIDEST_RATE, voice_frames
from phonokern.speakers.model import (
    ENROLMENT_SECONDS,
    LEAST_SECONDS,
    UNKNOWN_PRIOR,
    EnrolledVoice,
    SpeakerModel,
)

KIND = "speakers"
UNKNOWN = "unknown"

_PIECE_SECONDS = 5
_TRIAL_SECONDS = 120  # a longer recording is sampled: more would not change the answer
_LEAST_FRAMES = 10
_NARROW_ADVICE = (
    f"enrol afresh with one such recording among the rest ({NARROWEST_RATE} Hz at least)"
)


@dataclass(frozen=True)
class Enrolment:
    seconds: dict[str, Seconds]  # of every speaker in the model
    enrolled: tuple[str, ...]  # those who were in this corpus
    problems: tuple[Problem, ...]

    def __str__(self) -> str:
        lines = [f"{name}: {self.seconds[name]:.0f} s" for name in self.enrolled]
        return "\n".join([*lines, f"The model has {len(self.seconds):,} speaker(s)."])


class Answer(NamedTuple):
    path: str  # ends in #t=START,END where a corpus cuts a recording into several utterances
    speaker: str  # or UNKNOWN
    probability: float


@dataclass(frozen=True)
class Identification:
    answers: tuple[Answer, ...]
    problems: tuple[Problem, ...]

    def to_csv(self) -> bytes:
        return dump_csv(Answer._fields, ((*row[:2], f"{row[2]:.4f}") for row in self.answers))


def enroll(
    corpus: StrPath | Corpus, model: StrPath, *, fresh: bool = False, jobs: int | None = None
) -> Enrolment:
    """Learn the voices in `corpus`, adding them to those that `model` has unless `fresh`."""
    check_model_output(model, KIND)
    adding = not fresh and Path(model).is_file() and model_kind(Path(model)) == KIND
    found = read_corpus(corpus, need="audio")
    if adding:
        earlier, rate = _load(model)
        voices = dict(earlier.voices)
    else:
        voices, rate = {}, _common_rate(found)
    found = drop_narrowband(found, rate, _NARROW_ADVICE)
    stretches = segments_by_speaker(found.recordings)
    problems, enrolled = list(found.problems), []
    with workers(jobs):
        pieces = [_sample(own, ENROLMENT_SECONDS) for own in stretches.values()]
        heard = parallel_map(_hear, pieces, rate, title="Listening")
        for (name, own), (parts, faults) in zip(stretches.items(), heard, strict=True):
            problems += faults
            parts = [voices[name], *parts] if name in voices else parts
            if objection := _objection(name, parts):
                problems.append(Problem(own[0].path.parent, objection))
            else:
                voices[name] = EnrolledVoice.joined(parts)
                enrolled.append(name)
        if not enrolled:
            raise PhonokernError("\n".join(["no speaker can be enrolled", *map(str, problems)]))
        if len(voices) == 1:
            log.warning("there is one speaker only; each speaker needs a folder of their own")
        fitted = SpeakerModel.fit(voices)
    write_model(model, KIND, {"speakers": list(fitted.voices), "rate": rate}, fitted.to_arrays())
    seconds = {name: voice.seconds for name, voice in fitted.voices.items()}
    return Enrolment(seconds, tuple(enrolled), tuple(problems))


def identify(
    model: StrPath,
    corpus: StrPath | Corpus,
    *,
    unknown_prior: float = UNKNOWN_PRIOR,
    jobs: int | None = None,
) -> Identification:
    """The likeliest speaker of each recording, each judged on its own.

    `unknown_prior` is the share of recordings expected to be by people who were never enrolled.
    """
    if not 0 <= unknown_prior < 1:
        raise PhonokernError(f"the unknown prior must be from 0 to below 1, not {unknown_prior}")
    fitted, rate = _load(model)
    found = drop_narrowband(read_corpus(corpus, need="audio"), rate, _NARROW_ADVICE)
    trials = [(one, utterance) for one in found.recordings for utterance in one.utterances]
    with workers(jobs):
        outcomes = list(
            parallel_map(_answer, trials, fitted, rate, unknown_prior, title="Identifying")
        )
    answers = tuple(outcome for outcome in outcomes if isinstance(outcome, Answer))
    problems = tuple(outcome for outcome in outcomes if isinstance(outcome, Problem))
    return Identification(answers, found.problems + problems)


def _common_rate(corpus: Corpus) -> int:
    """All voices are heard in one band, or the band itself would tell them apart."""
    rates = (recording.rate for recording in corpus.recordings)
    return min([WIDEST_RATE, *(rate for rate in rates if rate >= NARROWEST_RATE)])


def _load(path: StrPath) -> tuple[SpeakerModel, int]:
    """The model and its sample rate."""
    metadata, arrays = read_model(path, KIND)
    try:
        names = metadata.get("speakers")
        if not (isinstance(names, list) and names and all(isinstance(n, str) for n in names)):
            raise ValueError("it names no speakers")
        if (rate := metadata.get("rate", 0)) not in range(NARROWEST_RATE, WIDEST_RATE + 1):
            raise ValueError("it has no usable sample rate")
        return SpeakerModel.from_arrays(names, arrays), int(rate)
    except ValueError as error:
        raise FileError(Path(path), f"the model is damaged ({error}); enrol again") from None


def _sample(stretches: Sequence[Segment], seconds: Seconds) -> list[Segment]:
    """The stretches in short pieces; of more than `seconds`, about that much from all over."""
    pieces = [
        Segment(path, *times)
        for path, start, end in stretches
        for times in pairwise(np.linspace(start, end, ceil((end - start) / _PIECE_SECONDS) + 1))
    ]
    total = sum(piece.duration for piece in pieces)
    count = min(len(pieces), ceil(len(pieces) * seconds / total))
    return [pieces[n * len(pieces) // count] for n in range(count)]


def _hear(pieces: list[Segment], rate: int) -> tuple[list[EnrolledVoice], list[Problem]]:
    voices: dict[Path, list[EnrolledVoice]] = defaultdict(list)
    faults: dict[Path, Problem] = {}
    for piece in pieces:
        try:
            voices[piece.path].append(EnrolledVoice.heard(read_audio(*piece), rate))
        except FileError as error:
            faults.setdefault(piece.path, error.problem)
    for path, own in voices.items():
        if not any(voice.seconds for voice in own):
            faults.setdefault(path, Problem(path, "is silent, or shorter than 0.2 s"))
    usable = [voice for path, own in voices.items() if path not in faults for voice in own]
    return usable, list(faults.values())


def _objection(name: str, parts: list[EnrolledVoice]) -> str | None:
    if name == UNKNOWN:
        return f"`{UNKNOWN}` is the answer for strangers, so no speaker can have that name"
    if (seconds := EnrolledVoice.joined(parts).seconds if parts else 0) < LEAST_SECONDS:
        return f"{name} has {seconds:.1f} s of sound; enrolment needs {LEAST_SECONDS} s or more"
    return None


def _answer(
    trial: tuple[Recording, Utterance], model: SpeakerModel, rate: int, unknown_prior: float
) -> Answer | Problem:
    recording, utterance = trial
    pieces = _sample([Segment(recording.path, utterance.start, utterance.end)], _TRIAL_SECONDS)
    try:
        frames = np.vstack([voice_frames(read_audio(*piece), rate) for piece in pieces])
    except FileError as error:
        return error.problem
    if len(frames) < _LEAST_FRAMES:
        return Problem(recording.path, "is silent, or shorter than 0.1 s")
    probabilities = model.probabilities(frames, unknown_prior)
    best = int(probabilities.argmax())
    times = f"#t={utterance.start:.3f},{utterance.end:.3f}" if recording.utterances[1:] else ""
    speaker = [*model.voices, UNKNOWN][best]
    return Answer(f"{recording.path}{times}", speaker, float(probabilities[best]))
