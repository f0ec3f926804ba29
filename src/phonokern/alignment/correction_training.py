"""Learning from single corrections and from word times, where no whole phones tier is given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonokern.alignment.anchors import AnchoredSpan, Anchoring, anchoring
from phonokern.alignment.boundaries import BoundaryExamples
from phonokern.alignment.excerpts import TrainingExcerpt, read_excerpt, up_to_limit
from phonokern.alignment.long_audio import LONGEST_UNCUT
from phonokern.alignment.model import Aligner, check_phone_count
from phonokern.alignment.paths import phone_count
from phonokern.alignment.seen import seen_hash
from phonokern.alignment.training import TranscribedExample, fit_aligner
from phonokern.core.errors import Problem
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Seconds
from phonokern.corpus.corrections import corrections_of
from phonokern.corpus.phone_times import marked_phones
from phonokern.corpus.records import Corpus, Recording
from phonokern.formats.records import Lexicon
from phonokern.frontend.base import Features
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.vocabulary import Vocabulary

_CONTEXT: Seconds = 3  # of a long utterance, read on each side of a run of corrections
_LONGEST_RUN: Seconds = 20


class _Correction(NamedTuple):
    """A boundary of the user's, with the phones and the spans on each side."""

    key: int
    time: Seconds
    pair: tuple[int, int]
    spans: tuple[AnchoredSpan, AnchoredSpan]


def learn_corrections(
    aligner: Aligner, corpus: Corpus, lexicon: Lexicon, cache: FeatureCache = NO_CACHE
) -> tuple[Aligner, list[Problem]]:
    """Teach an aligner the boundaries that the user has moved, and the times of words.

    Parameters
    ----------
    aligner : Aligner
        From `train_aligner`, which learns from the transcripts and from whole phones tiers.
    corpus : Corpus
        The one that `train_aligner` was given.
    lexicon : Lexicon
        The pronunciations.
    cache : FeatureCache, optional
        The one that `train_aligner` was given.

    Returns
    -------
    aligner : Aligner
        The same object, if it has learned every correction before.
    problems : list of Problem
        The audio that could not be read.
    """
    vocabulary, known = Vocabulary(aligner.labels, lexicon), set(aligner.seen.tolist())
    runs = [run for one in corpus.recordings for run in _runs(one, vocabulary, known)]
    if not runs:
        return aligner, []
    check_phone_count(vocabulary.phones)
    by_excerpt = {id(excerpt): corrections for excerpt, corrections in runs}
    excerpts = up_to_limit([excerpt for excerpt, _ in runs])
    shared = aligner.front_end, aligner.transform.settings.fewest_frames, cache
    heard = parallel_map(read_excerpt, excerpts, *shared, title="Reading the corrections")
    spans, marked, problems = list[TranscribedExample](), [], []
    for excerpt, audio in zip(excerpts, heard, strict=True):
        if isinstance(audio, Problem):
            problems.append(audio)
            continue
        corrections = by_excerpt[id(excerpt)]
        own, boundaries = _examples(aligner, audio, excerpt, corrections)
        spans += own
        marked.append(boundaries)
        known.update(one.key for one in corrections)
    updated = fit_aligner(vocabulary.phones, aligner.transform, spans, [], aligner, marked)
    return replace(updated, seen=np.array(sorted(known), np.int64)), problems


def _runs(
    recording: Recording, vocabulary: Vocabulary, known: set[int]
) -> Iterator[tuple[TrainingExcerpt, list[_Correction]]]:
    """The new corrections of a recording, in runs that each have an excerpt of audio."""
    for one in recording.utterances:
        given = corrections_of(recording, one)
        if not (given.times and one.text) or marked_phones(recording, one):
            continue
        words = vocabulary.tokeniser.words(one.text)
        variants = list(map(vocabulary.pronunciations, words))
        found = _corrections(anchoring(one, words, variants, given, vocabulary), recording)
        is_long, runs = one.end - one.start > LONGEST_UNCUT, list[list[_Correction]]()
        for correction in (correction for correction in found if correction.key not in known):
            if not runs or (is_long and _is_apart(runs[-1], correction)):
                runs.append([])
            runs[-1].append(correction)
        for run in runs:
            start = max(run[0].time - _CONTEXT, one.start) if is_long else one.start
            end = min(run[-1].time + _CONTEXT, one.end) if is_long else one.end
            yield TrainingExcerpt.whole(recording, replace(one, start=start, end=end)), run


def _is_apart(run: Sequence[_Correction], new: _Correction) -> bool:
    return new.time - run[-1].time > 2 * _CONTEXT or new.time - run[0].time > _LONGEST_RUN


def _corrections(plan: Anchoring, recording: Recording) -> Iterator[_Correction]:
    """A correction is known by what renaming or moving its file does not change."""
    for number, (time, before, after) in enumerate(plan.boundaries()):
        if FILLER not in (before, after) and (before, after) != (SILENCE, SILENCE):
            key = seen_hash(round(recording.duration, 4), round(time, 4), before, after)
            spans = plan.spans[number], plan.spans[number + 1]
            yield _Correction(key, time, (before, after), spans)


def _examples(
    aligner: Aligner, audio: Features, excerpt: TrainingExcerpt, corrections: Sequence[_Correction]
) -> tuple[list[TranscribedExample], BoundaryExamples]:
    """The speech between two corrections, for the phone models, and the boundaries themselves."""
    features, segment = aligner.transform.apply(audio), excerpt.segment
    spans = {
        span.start: span
        for one in corrections
        for span in one.spans
        if span.opens_with_speech and span.closes_with_speech
        if segment.start <= span.start and span.end <= segment.end
    }
    examples = []
    for span in spans.values():
        edges = audio.clock.frame_positions(np.array(span[:2]) - segment.start)
        first, end = np.rint(edges).clip(0, len(audio)).astype(int).tolist()
        if end - first >= features.settings.fewest_frames * phone_count(span.words):
            examples.append(TranscribedExample(features.between(first, end), span.words))
    positions = audio.clock.frame_positions([one.time - segment.start for one in corrections])
    pairs = np.array([one.pair for one in corrections])
    return examples, BoundaryExamples(features, positions.clip(0, len(audio)), pairs)
