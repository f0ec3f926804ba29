"""Reads every example's audio once, and stores its cepstra in chunks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from phonokern.asr.store import Chunk
from phonokern.asr.training_data import TrainingData
from phonokern.core.errors import FileError, Problem
from phonokern.core.parallel import parallel_map
from phonokern.core.stored import Arrays, json_array, json_value
from phonokern.formats.checkpoints import Workspace
from phonokern.frontend.cepstra import read_cepstra, speech_moments
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.normalise import Moments

_CHUNK_SECONDS = 240
_FEWEST_FRAMES = 5


def stored_chunks(
    material: TrainingData, settings: MfccSettings, workspace: Workspace
) -> tuple[list[Chunk], list[Problem]]:
    """The chunks, a speaker's side by side, without the examples whose audio is unusable."""
    plan = _plan(material, workspace.folder)
    found = workspace.stage("features", lambda: _extract(plan, settings))
    lengths, chunks = iter(found["lengths"].tolist()), []
    for chunk in plan:
        examples, end = [], 0
        for example in chunk.examples:
            if length := next(lengths):
                examples.append(replace(example, first=end, end=(end := end + length)))
        if examples:
            mean = found["means"][chunk.speaker]
            chunks.append(replace(chunk, examples=tuple(examples), mean=mean))
    causes = json_value(found, "problems")
    return chunks, [Problem(Path(path), cause) for path, cause in causes]


def _plan(material: TrainingData, folder: Path) -> list[Chunk]:
    by_speaker: dict[str, list] = {}
    for example, utterance in zip(material.examples, material.utterances, strict=True):
        by_speaker.setdefault(utterance.speaker, []).append(example)
    chunks: list[Chunk] = []
    for speaker, examples in enumerate(by_speaker.values()):
        ends = np.cumsum([example.stretch.duration for example in examples])
        parts = np.ceil(ends / (ends[-1] + 1e-3) * np.ceil(ends[-1] / _CHUNK_SECONDS))
        for group in np.split(np.arange(len(examples)), np.flatnonzero(np.diff(parts)) + 1):
            members = tuple(examples[place] for place in group)
            chunks.append(Chunk(folder / f"{len(chunks):06}", speaker, members, mean=np.zeros(1)))
    return chunks


def _extract(plan: list[Chunk], settings: MfccSettings) -> Arrays:
    lengths, problems, totals = [], [], dict[int, Moments]()
    results = parallel_map(_extract_chunk, plan, settings, title="Reading the audio")
    for chunk, (counts, moments, causes) in zip(plan, results, strict=True):
        lengths += counts
        problems += causes
        totals[chunk.speaker] = totals.get(chunk.speaker, moments.weighing(0)) + moments
    return {
        "lengths": np.array(lengths),
        "means": np.array([moments.mean for moments in totals.values()], np.float32),
        "problems": json_array(problems),
    }


def _extract_chunk(
    chunk: Chunk, settings: MfccSettings
) -> tuple[list[int], Moments, list[tuple[str, str]]]:
    nothing = np.empty((0, settings.coefficients), np.float32)
    pieces, moments, problems = [], Moments.of(nothing), []
    for example in chunk.examples:
        try:
            cepstra = read_cepstra(example.stretch, settings)
            if len(cepstra) < _FEWEST_FRAMES:
                raise FileError(example.stretch.path, "is too short to hold speech")
        except FileError as error:
            cepstra = nothing
            problems.append((str(error.problem.path), error.problem.cause))
        pieces.append(cepstra)
        moments += speech_moments(cepstra)
    chunk.save("cepstra", np.concatenate(pieces))
    return list(map(len, pieces)), moments, problems
