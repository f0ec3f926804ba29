"""The last pass over one recording: its words, phones, confidences and next-best sentences."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from phonokern.asr.adaptation import SpeakerTransform
from phonokern.asr.decoder import Decoder
from phonokern.asr.gmm.system import Frames
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Seconds
from phonokern.corpus.records import Recording
from phonokern.formats.records import Annotation
from phonokern.frontend.base import Segment
from phonokern.search.lattice import Lattice
from phonokern.search.paths import Span
from phonokern.search.pieces import pieces
from phonokern.tasks.labelling import annotation_of, intervals
from phonokern.tasks.model import SpeechModel
from phonokern.tasks.second_pass import SecondPass


class Alternative(NamedTuple):
    """One line of an n-best list. A long recording has a list for each piece of it."""

    start: Seconds
    end: Seconds
    rank: int
    text: str


@dataclass(frozen=True)
class Transcriber:
    model: SpeechModel
    listener: Decoder
    profiles: dict[str, SpeakerTransform]
    phones: list[str] | None  # the labels of a second tier; None where the "words" are phones
    nbest: int
    second_pass: SecondPass | None


class _Heard(NamedTuple):
    words: list[Span]
    phones: list[Span]
    rivals: list[dict[int, float]]
    sentences: list[tuple[int, ...]]


def transcribe(recording: Recording, how: Transcriber) -> tuple[Annotation, list[Alternative]]:
    model, labels, found, ranked = how.model, how.listener.language.words, [], []
    for one in recording.utterances:
        stretch = Segment(recording.path, one.start, one.end)
        frames = how.profiles[one.speaker].frames(stretch, model.settings, model.system)
        cuts, clock = pieces(frames.cepstra[:, 0]), (one, len(frames.cepstra), model.settings)
        heard = list(parallel_map(_hear, cuts, frames, how.listener, how.nbest))
        rivals = [_by_label(chances, labels) for piece in heard for chances in piece.rivals]
        words = intervals([span for piece in heard for span in piece.words], labels, *clock)
        words = [
            word._replace(confidence=chances.get(word.label, 0.0))
            for word, chances in zip(words, rivals, strict=True)
        ]
        if how.phones is None:
            found.append({"phones": words})
        else:
            phones = intervals([span for one in heard for span in one.phones], how.phones, *clock)
            if how.second_pass:
                words, phones = how.second_pass.revised(recording, one, words, phones, rivals)
            found.append({"words": words, "phones": phones})
        limits = intervals([Span(cut.start, cut.stop, 0) for cut in cuts], [""], *clock)
        ranked += [
            Alternative(limit.start, limit.end, rank, " ".join(labels[word] for word in sentence))
            for limit, piece in zip(limits, heard, strict=True)
            for rank, sentence in enumerate(piece.sentences, 1)
        ]
    return annotation_of(recording, found), ranked


def _by_label(chances: dict[int, float], labels: list[str]) -> dict[str, float]:
    """A language model may hold one word twice, as `The` and `the`."""
    found: dict[str, float] = {}
    for number, chance in chances.items():
        found[labels[number]] = min(found.get(labels[number], 0.0) + chance, 1.0)
    return found


def _hear(cut: slice, whole: Frames, final: Decoder, nbest: int) -> _Heard:
    frames, stride = Frames(*(rows[cut] for rows in whole)), final.scorer.hmm.topology.stride
    search = final.search(frames)
    path = search.best_path()
    lattice = Lattice(search, int(path.bounds[-1]))
    rivals, said = lattice.word_posteriors(path.words()), [word.number for word in path.words()]
    sentences = list(dict.fromkeys([tuple(said), *lattice.sentences(nbest)]))
    coarse = replace(path, bounds=np.minimum(stride * path.bounds, len(frames.cepstra)))
    path = final.timed(path, frames) or coarse
    words = [Span(*word[:2], n) for word, n in zip(path.words(), said, strict=True)]
    # A recording may break off inside a word; its phones go with it.
    phones = [span for span in path.phones() if words and span.end <= words[-1].end]

    def moved(spans: list[Span]) -> list[Span]:
        return [Span(start + cut.start, end + cut.start, number) for start, end, number in spans]

    return _Heard(moved(words), moved(phones), rivals, sentences[:nbest])
