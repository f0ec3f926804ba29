"""Enrol speakers from their recordings, and tell who speaks in others. No transcript is read."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.parallel import parallel_map, workers
from phonokern.core.progress import log
from phonokern.core.types import Seconds, StrPath
from phonokern.corpus.checks import drop_narrowband
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.corpus.segments import segment_of, segments_by_speaker
from phonokern.formats.model_file import check_model_output, model_kind, read_model, write_model
from phonokern.formats.table import dump_csv
from phonokern.frontend.base import Segment
from phonokern.speakers.calibration import DEFAULT_CALIBRATION
from phonokern.speakers.diarization import turns_in
from phonokern.speakers.features import NARROWEST_RATE, WIDEST_RATE, SpeakerSettings
from phonokern.speakers.matching import FEWEST_FRAMES, speech_frames
from phonokern.speakers.model import LEAST_SECONDS, EnrolledVoice, SpeakerModel
from phonokern.speakers.turns import Turn
from phonokern.speakers.verification import DEFAULT_VERIFIER

KIND = "speakers"
UNKNOWN = "unknown"

_LEAST_TRIAL_SECONDS = 0.1
_LEAST_DIARISED_SECONDS, _LEAST_VOICE_SECONDS = 6.0, 2.0  # of a trial, and of each voice in it
_MOST_WARNINGS = 10
_NARROW_ADVICE = (
    f"enrol afresh with one such recording among the rest ({NARROWEST_RATE} Hz at least)"
)


@dataclass(frozen=True)
class Enrolment:
    """What `enroll` did.

    Attributes
    ----------
    seconds : dict of float
        How much audio the model keeps of each of its speakers, by name.
    enrolled : tuple of str
        The speakers whom this corpus added, or added to.
    problems : tuple of Problem
        One for each file or speaker that was left out, with the cause.
    """

    seconds: dict[str, Seconds]
    enrolled: tuple[str, ...]
    problems: tuple[Problem, ...]

    def __str__(self) -> str:
        lines = [f"{name}: {self.seconds[name]:.0f} s" for name in self.enrolled]
        return "\n".join([*lines, f"The model has {len(self.seconds):,} speaker(s)."])


class Answer(NamedTuple):
    """The likeliest speaker of one utterance.

    Attributes
    ----------
    path : str
        The recording. It ends in `#t=START,END`, in seconds, where the corpus cuts that recording
        into several utterances.
    speaker : str
        An enrolled speaker's name, or "unknown".
    probability : float
        The probability that this is right. Where there are several voices, the answer is for the
        one who speaks most, and this is multiplied by their share of the speech.
    """

    path: str
    speaker: str
    probability: float


@dataclass(frozen=True)
class Identification:
    """What `identify` found.

    Attributes
    ----------
    answers : tuple of Answer
        One for each usable utterance, in the corpus's order.
    problems : tuple of Problem
        One for each file or utterance that was left out, with the cause.
    several_voices : dict of str to int
        The number of voices in each utterance that has more than one, by its answer's path.
    """

    answers: tuple[Answer, ...]
    problems: tuple[Problem, ...]
    several_voices: dict[str, int] = field(default_factory=dict)

    def to_pandas(self) -> DataFrame:
        """The answers as a DataFrame."""
        return data_frame(self.answers, Answer._fields)

    def to_csv(self) -> bytes:
        """The answers as a UTF-8 table with the columns path, speaker and probability."""
        return dump_csv(Answer._fields, ((*row[:2], f"{row[2]:.4f}") for row in self.answers))


@takes_encoding
def enroll(
    corpus: CorpusSource,
    model: StrPath,
    *,
    fresh: bool = False,
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Enrolment:
    """Learn the voices of a corpus's speakers, and write a speaker model.

    Parameters
    ----------
    corpus : path, Corpus, Audio or ndarray
        Recordings in any corpus layout, such as a folder for each speaker. A speaker needs 2 s of
        sound, and about 60 s are kept at most. No transcript is read.
    model : str or path
        The file to write. If it is a speaker model already, the speakers and recordings are added
        to it, and it keeps its band, settings and calibration. Any other file is left alone.
    fresh : bool, default=False
        Whether to forget the speakers that `model` has, and start a new model.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The number of cores to use. By default, all.

    Returns
    -------
    Enrolment
        Who was enrolled, on how much audio, and what was left out.

    Raises
    ------
    PhonokernError
        If no speaker can be enrolled, or `model` is damaged or is some other file.
    """
    check_model_output(model, KIND)
    adding = not fresh and Path(model).is_file() and model_kind(Path(model)) == KIND
    found = read_corpus(corpus, need="audio", tier=tier, rate=rate)
    if adding:
        earlier = load_voices(model)
        voices, settings, calibration = dict(earlier.voices), earlier.settings, earlier.calibration
        verifier = earlier.verifier
    else:
        settings = SpeakerSettings.default(_common_rate(found))
        voices, calibration, verifier = {}, DEFAULT_CALIBRATION, DEFAULT_VERIFIER
    found = drop_narrowband(found, settings.front_end.rate, _NARROW_ADVICE)
    segments = segments_by_speaker(found.recordings)
    problems, enrolled = list(found.problems), []
    with workers(jobs):
        pieces = [settings.enrolment.choose(own) for own in segments.values()]
        read = parallel_map(_read_voice, pieces, settings, bool(verifier), title="Listening")
        for (name, own), (parts, faults) in zip(segments.items(), read, strict=True):
            problems += faults
            parts = [voices[name], *parts] if name in voices else parts
            if cause := _why_not_enrolled(name, parts, settings, bool(verifier)):
                problems.append(Problem(own[0].path.parent, cause))
            else:
                voices[name] = EnrolledVoice.joined(parts, settings)
                enrolled.append(name)
        if not enrolled:
            raise PhonokernError("\n".join(["no speaker can be enrolled", *map(str, problems)]))
        if len(voices) == 1:
            log.warning("there is one speaker only; each speaker needs a folder of their own")
        fitted = SpeakerModel.fit(voices, settings, calibration, verifier)
    write_model(model, KIND, {"speakers": list(fitted.voices)}, fitted.to_arrays())
    seconds = {name: voice.seconds(settings) for name, voice in fitted.voices.items()}
    return Enrolment(seconds, tuple(enrolled), tuple(problems))


@takes_encoding
def identify(
    model: StrPath,
    corpus: CorpusSource,
    *,
    unknown_prior: float | None = None,
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Identification:
    """Find the likeliest speaker of each utterance, each judged on its own.

    Parameters
    ----------
    model : str or path
        A speaker model that `enroll` wrote.
    corpus : path, Corpus, Audio or ndarray
        One recording, or several in any corpus layout. Its speaker names and transcripts play no
        part. A long utterance is searched whole for several voices, and about 120 s are scored.
    unknown_prior : float, optional
        The share of utterances expected to be by people who were never enrolled, from 0 to below 1.
        With 0, the answer is never "unknown". By default 0.4, or 0.05 with a model of format 1.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The number of cores to use. By default, all.

    Returns
    -------
    Identification
        The answers, and the audio that was left out as damaged, silent or too narrow in band.

    Raises
    ------
    PhonokernError
        If the prior is out of range, or `model` is damaged or is no speaker model.
    """
    if not 0 <= (unknown_prior or 0) < 1:
        raise PhonokernError(f"the unknown prior must be from 0 to below 1, not {unknown_prior}")
    fitted = load_voices(model)
    found = read_corpus(corpus, need="audio", tier=tier, rate=rate)
    found = drop_narrowband(found, fitted.front_end.rate, _NARROW_ADVICE)
    trials = [(one, utterance) for one in found.recordings for utterance in one.utterances]
    with workers(jobs):
        outcomes = list(parallel_map(_answer, trials, fitted, unknown_prior, title="Identifying"))
    judged = [outcome for outcome in outcomes if not isinstance(outcome, Problem)]
    several = {answer.path: voices for answer, voices in judged if voices > 1}
    for path, voices in list(several.items())[:_MOST_WARNINGS]:
        log.warning(
            f"{path} has {voices} voices; `speakers diarize --voices` finds each one's turns"
        )
    if len(several) > _MOST_WARNINGS:
        log.warning(f"{len(several) - _MOST_WARNINGS:,} more recording(s) have several voices")
    problems = tuple(outcome for outcome in outcomes if isinstance(outcome, Problem))
    return Identification(tuple(answer for answer, _ in judged), found.problems + problems, several)


def known_speakers(model: SpeakerModel, whole: Segment, turns: list[Turn]) -> dict[int, str]:
    """The names that `model` has for the speakers of `turns`, which lie in the `whole` segment."""
    found = {
        n: _likeliest_speaker(model, own, None) for n, own in _by_speaker(whole, turns).items()
    }
    return {number: own[0] for number, own in found.items() if own and own[0] != UNKNOWN}


def _by_speaker(whole: Segment, turns: list[Turn]) -> dict[int, list[Segment]]:
    segments = defaultdict(list)
    for start, end, speaker in turns:
        segments[speaker].append(whole._replace(start=start, end=end))
    return segments


def _likeliest_speaker(
    model: SpeakerModel, segments: list[Segment], unknown_prior: float | None
) -> tuple[str, float] | None:
    """A name or "unknown", and its probability. None if there is too little sound."""
    pieces = [piece.read() for piece in model.settings.trial.choose(segments)]
    frames = np.vstack([model.settings.frames(piece) for piece in pieces])
    if len(frames) / model.front_end.clock.frame_rate < _LEAST_TRIAL_SECONDS:
        return None
    speech = None
    if model.verifier:
        speech = np.vstack([speech_frames(piece, model.front_end.rate) for piece in pieces])
    probabilities = model.probabilities(frames, unknown_prior, speech)
    return [*model.voices, UNKNOWN][probabilities.argmax()], float(probabilities.max())


def _common_rate(corpus: Corpus) -> int:
    """All voices are analysed in one band, or the band itself would tell them apart."""
    rates = (recording.rate for recording in corpus.recordings)
    return min([WIDEST_RATE, *(rate for rate in rates if rate >= NARROWEST_RATE)])


def load_voices(path: StrPath) -> SpeakerModel:
    """The speaker model in the file at `path`. Raises PhonokernError if it holds none."""
    metadata, arrays = read_model(path, KIND)
    try:
        names = metadata.get("speakers")
        if not (isinstance(names, list) and names and all(isinstance(n, str) for n in names)):
            raise ValueError("it names no speakers")
        return SpeakerModel.from_arrays(names, arrays)
    except ValueError as error:
        raise FileError(Path(path), f"the model is damaged ({error}); enrol again") from None


def _read_voice(
    pieces: list[Segment], settings: SpeakerSettings, verified: bool
) -> tuple[list[EnrolledVoice], list[Problem]]:
    """The frames of each piece of a speaker's usable files, and a problem for each other file."""
    voices: dict[Path, list[EnrolledVoice]] = defaultdict(list)
    faults: dict[Path, Problem] = {}
    for piece in pieces:
        try:
            voice = EnrolledVoice.from_audio(piece.read(), settings, verified=verified)
            voices[piece.path].append(voice)
        except FileError as error:
            faults.setdefault(piece.path, error.problem)
    for path, own in voices.items():
        if not any(len(voice.runs) for voice in own):
            faults.setdefault(path, Problem(path, "is silent, or shorter than 0.2 s"))
    usable = [voice for path, own in voices.items() if path not in faults for voice in own]
    return usable, list(faults.values())


def _why_not_enrolled(
    name: str, parts: list[EnrolledVoice], settings: SpeakerSettings, verified: bool
) -> str | None:
    if name == UNKNOWN:
        return f"`{UNKNOWN}` is the answer for strangers, so no speaker can have that name"
    seconds = EnrolledVoice.joined(parts, settings).seconds(settings) if parts else 0
    if seconds < LEAST_SECONDS:
        return f"{name} has {seconds:.1f} s of sound; enrolment needs {LEAST_SECONDS} s or more"
    if verified and len(EnrolledVoice.joined(parts, settings).speech) < FEWEST_FRAMES:
        return f"no speech was found in the recordings of {name}"
    return None


def _answer(
    trial: tuple[Recording, Utterance], model: SpeakerModel, unknown_prior: float | None
) -> tuple[Answer, int] | Problem:
    """The answer, and the number of voices."""
    recording, utterance = trial
    segments, share = [segment_of(recording, utterance)], 1.0
    try:
        voices = _voices_in(segments[0], model.front_end.rate)
        if voices[1:] and model.verifier:  # a model of format 1 keeps its answers
            segments, share = voices[0], _seconds(voices[0]) / sum(map(_seconds, voices))
        found = _likeliest_speaker(model, segments, unknown_prior)
    except FileError as error:
        return error.problem
    if found is None:
        return Problem(recording.path, f"is silent, or shorter than {_LEAST_TRIAL_SECONDS} s")
    times = f"#t={utterance.start:.3f},{utterance.end:.3f}" if recording.utterances[1:] else ""
    return Answer(f"{recording.path}{times}", found[0], found[1] * share), len(voices)


def _voices_in(segment: Segment, rate: int) -> list[list[Segment]]:
    """The turns of each voice, beginning with the one who speaks most. Empty if it is short."""
    if segment.duration < _LEAST_DIARISED_SECONDS:
        return []
    voices = _by_speaker(segment, turns_in(segment, rate, use_encoder=False))
    heard = (own for own in voices.values() if _seconds(own) >= _LEAST_VOICE_SECONDS)
    return sorted(heard, key=_seconds, reverse=True)


def _seconds(segments: list[Segment]) -> Seconds:
    return sum(segment.duration for segment in segments)
