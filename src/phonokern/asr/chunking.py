"""Reads every example's audio once, and stores its features in chunks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from phonokern.asr.store import Chunk
from phonokern.asr.training_data import TrainingData
from phonokern.core.errors import FileError, Problem
from phonokern.core.parallel import parallel_map
from phonokern.core.stored import Arrays
from phonokern.formats.checkpoints import Workspace, problem_arrays, stored_problems
from phonokern.frontend.cmvn import FrontEndWithVad, cmvn_stats
from phonokern.frontend.normalise import Moments

_CHUNK_SECONDS = 240
_FEWEST_FRAMES = 5


def stored_chunks(
    data: TrainingData,
    front_end: FrontEndWithVad,
    workspace: Workspace,
    name: str,
    prior_frames: float = 0,
) -> tuple[list[Chunk], list[Problem]]:
    """Compute every example's features, or find those of an interrupted run.

    Parameters
    ----------
    data : TrainingData
    front_end : FrontEnd
    workspace : Workspace
        Where the chunks' files go.
    name : str
        Names the stage and the files.
    prior_frames : float, default=0
        Draws each speaker's mean towards zero, by the weight of this many frames.

    Returns
    -------
    chunks : list of Chunk
        Those of one speaker are adjacent.
    problems : list of Problem
        The examples that are left out, as their audio is unusable.
    """
    plan = _plan(data, workspace.folder / name)
    found = workspace.stage(name, lambda: _extract(plan, front_end, prior_frames))
    lengths, chunks = iter(found["lengths"].tolist()), []
    for chunk in plan:
        examples, end = [], 0
        for example in chunk.examples:
            if length := next(lengths):
                examples.append(replace(example, first=end, end=(end := end + length)))
        if examples:
            mean = found["means"][chunk.speaker]
            chunks.append(replace(chunk, examples=tuple(examples), mean=mean))
    return chunks, stored_problems(found)


def _plan(data: TrainingData, prefix: Path) -> list[Chunk]:
    by_speaker: dict[str, list] = {}
    for example, utterance in zip(data.examples, data.utterances, strict=True):
        by_speaker.setdefault(utterance.speaker, []).append(example)
    chunks: list[Chunk] = []
    for speaker, examples in enumerate(by_speaker.values()):
        ends = np.cumsum([example.segment.duration for example in examples])
        parts = np.ceil(ends / (ends[-1] + 1e-3) * np.ceil(ends[-1] / _CHUNK_SECONDS))
        for group in np.split(np.arange(len(examples)), np.flatnonzero(np.diff(parts)) + 1):
            members = tuple(examples[place] for place in group)
            chunks.append(
                Chunk(Path(f"{prefix}{len(chunks):06}"), speaker, members, mean=np.zeros(1))
            )
    return chunks


def _extract(plan: list[Chunk], front_end: FrontEndWithVad, prior_frames: float) -> Arrays:
    lengths, problems, totals = [], [], dict[int, Moments]()
    results = parallel_map(_extract_chunk, plan, front_end, title="Reading the audio")
    for chunk, (counts, moments, own_problems) in zip(plan, results, strict=True):
        lengths += counts
        problems += own_problems
        totals[chunk.speaker] = totals.get(chunk.speaker, moments.weighing(0)) + moments
    return {
        "lengths": np.array(lengths),
        "means": np.array(
            [moments.shrunk_mean(prior_frames) for moments in totals.values()], np.float32
        ),
        **problem_arrays(problems),
    }


def _extract_chunk(
    chunk: Chunk, front_end: FrontEndWithVad
) -> tuple[list[int], Moments, list[Problem]]:
    usable, lengths, problems = [], [], []
    for example in chunk.examples:
        try:
            features = front_end.read(example.segment)
            if len(features) < _FEWEST_FRAMES:
                raise FileError(example.segment.path, "is too short to hold speech")
        except FileError as error:
            problems.append(error.problem)
            lengths.append(0)
        else:
            usable.append(features)
            lengths.append(len(features))
    if usable:
        chunk.save("values", np.concatenate([features.values for features in usable]))
        chunk.save("energy", np.concatenate([features.energy for features in usable]))
    return lengths, cmvn_stats(front_end, usable), problems
