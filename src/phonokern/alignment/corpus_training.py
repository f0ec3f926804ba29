"""The stage of `train` that trains the aligner, and uses it to prepare the corpus for the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonokern.alignment.aligning import align_utterance
from phonokern.alignment.decoys import beats_decoys
from phonokern.alignment.excerpts import (
    TrainingExcerpt,
    choose_excerpts,
    is_long,
    read_excerpt,
    whole_utterances,
)
from phonokern.alignment.long_audio import LONGEST_UNCUT, TranscriptPiece
from phonokern.alignment.long_training import LongExample, examples_from_long, matching_pieces
from phonokern.alignment.model import Aligner, check_phone_count
from phonokern.alignment.paths import Words
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.alignment.seen import unseen_utterances
from phonokern.alignment.starter import ANY, ENGLISH, starter_aligner
from phonokern.alignment.training import (
    TimedExample,
    TranscribedExample,
    estimate_stats,
    fit_aligner,
    matching_examples,
)
from phonokern.core.errors import PhonokernError, Problem, none_usable
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Seconds
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Interval, Lexicon
from phonokern.frontend.base import Features
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.lexicon.dictionary import wrap_folded
from phonokern.lexicon.ipa import is_arpabet
from phonokern.search.hmm import SILENCE
from phonokern.search.vocabulary import Vocabulary

_LEAST_SEARCHED: Seconds = 2 * LONGEST_UNCUT  # of a long utterance, so that it is cut at anchors
_LEAST_FOUND = 0.15  # of the transcripts' words; wrong ones match less than this by chance
_NOT_FOUND = (
    "no part of the transcript could be found in this long recording; check that it is its own, "
    "or mark a minute of utterances on a tier to start from"
)


class _TranscribedExcerpt(NamedTuple):
    """An excerpt, with its utterance's words as typed and as phones."""

    excerpt: TrainingExcerpt
    spellings: list[str]
    words: Words


def train_aligner(
    corpus: Corpus,
    lexicon: Lexicon,
    rate: int,
    earlier: Aligner | None = None,
    cache: FeatureCache = NO_CACHE,
    encoder: EncoderFrontEnd | None = None,
) -> tuple[Aligner, list[Problem]]:
    """Adapt the starter to a corpus, or update an aligner.

    Parameters
    ----------
    corpus : Corpus
        Recordings with transcripts, phone times or both.
    lexicon : Lexicon
        The pronunciations.
    rate : int
        The sample rate that a new aligner brings audio to, in Hz.
    earlier : Aligner, optional
        An aligner to update. It keeps its front end, and learns only from utterances new to it.
    cache : FeatureCache, optional
        Keeps the features for `cut_long_utterances` and `aligned_recordings`.
    encoder : EncoderFrontEnd, optional
        For a new aligner, as `starter_aligner` takes it. Without one, neither training nor
        aligning needs a network.

    Returns
    -------
    aligner : Aligner
        `earlier` itself, if nothing was new.
    problems : list of Problem
        The audio that could not be read.

    Raises
    ------
    PhonokernError
        If almost nothing of the transcripts can be found in the audio.
    """
    is_english = is_arpabet(sorted(wrap_folded(lexicon).phones))
    start = earlier or starter_aligner(ENGLISH if is_english else ANY, encoder, rate)
    utterances, known = unseen_utterances(corpus, start.seen.tolist())
    excerpts, transform = choose_excerpts(utterances.values()), start.transform
    shared = start.front_end, transform.settings.fewest_frames, cache
    results = list(parallel_map(read_excerpt, excerpts, *shared, title="Reading for the aligner"))
    problems = list(dict.fromkeys(found for found in results if isinstance(found, Problem)))
    heard = [(e, a) for e, a in zip(excerpts, results, strict=True) if not isinstance(a, Problem)]
    if not heard:
        if earlier:
            return earlier, problems
        raise none_usable([*corpus.problems, *problems])

    vocabulary = Vocabulary(start.labels, lexicon)
    short, timed, longs, expected = [], [], [], 0.0
    for excerpt, audio in heard:
        if excerpt.phones:
            seconds = np.array([phone[:2] for phone in excerpt.phones]) - excerpt.segment.start
            phones = np.array([vocabulary.number(phone.label) for phone in excerpt.phones])
            edges = audio.clock.frame_positions(seconds)
            timed.append(TimedExample(transform.apply(audio), edges, phones))
            continue
        words, one = _with_transcript(excerpt, vocabulary).words, excerpt.utterance
        expected += len(words) * excerpt.segment.duration / (one.end - one.start)
        if excerpt.is_long:
            longs.append(LongExample(audio, words))
        else:
            short.append(TranscribedExample(transform.apply(audio), words))
    labels = vocabulary.phones
    check_phone_count(labels)
    found = _found_examples(start, labels, short, longs, timed)
    enough = sum(len(one.words) for one in found) > _LEAST_FOUND * expected
    if not (timed or (enough and (longs or beats_decoys(start, labels, short)))):
        raise PhonokernError(
            "almost nothing of the transcripts could be found in the audio, as in "
            f"{heard[0][0].segment.path}, so no model is saved; check that each transcript is its "
            "recording's own, and that the dictionary or the letters give its sounds (see --g2p)"
        )
    failed = {problem.path for problem in problems}
    known |= {key for key, one in utterances.items() if one.recording.path not in failed}
    aligner = fit_aligner(labels, transform, found, timed, start)
    return replace(aligner, seen=np.array(sorted(known), np.int64)), problems


def has_long_utterances(corpus: Corpus) -> bool:
    """Whether `cut_long_utterances` has anything to cut in `corpus`."""
    return any(is_long(one) for recording in corpus.recordings for one in recording.utterances)


def cut_long_utterances(
    corpus: Corpus, lexicon: Lexicon, aligner: Aligner, cache: FeatureCache = NO_CACHE
) -> Corpus:
    """Replace each long untimed utterance by the short ones in it that match their words.

    Parameters
    ----------
    corpus : Corpus
        Recordings with transcripts.
    lexicon : Lexicon
        The pronunciations.
    aligner : Aligner
        It finds the words.
    cache : FeatureCache, optional
        The one that `train_aligner` was given.

    Returns
    -------
    Corpus
        Its problems name the recordings in which a transcript could not be found.
    """
    vocabulary = Vocabulary(aligner.labels, lexicon)
    jobs = [
        _with_transcript(TrainingExcerpt.whole(recording, one), vocabulary)
        for recording in corpus.recordings
        for one in filter(is_long, recording.utterances)
    ]
    if not jobs:
        return corpus
    check_phone_count(vocabulary.phones)
    shared = aligner, aligner.refiner(vocabulary.phones), cache
    results = parallel_map(_short_utterances, jobs, *shared, title="Cutting long recordings")
    found, recordings, problems = iter(list(results)), [], []
    for recording in corpus.recordings:
        utterances: list[Utterance] = []
        for one in recording.utterances:
            if isinstance(own := next(found) if is_long(one) else [one], str):
                problems.append(Problem(recording.path, own))
            else:
                utterances += own
        if utterances:
            recordings.append(replace(recording, utterances=tuple(utterances)))
    if not recordings:
        raise none_usable([*corpus.problems, *problems])
    return corpus.keeping(recordings, problems)


def aligned_recordings(
    corpus: Corpus,
    lexicon: Lexicon,
    aligner: Aligner,
    seconds: Seconds,
    cache: FeatureCache = NO_CACHE,
) -> list[Recording]:
    """Give phone times to some of the untimed speech that the aligner was trained on.

    Parameters
    ----------
    corpus : Corpus
        The one that `train_aligner` was given, with its long utterances uncut.
    lexicon : Lexicon
        The pronunciations.
    aligner : Aligner
        It places the boundaries.
    seconds : float
        About how much speech to align. What does not match its transcript is then left out.
    cache : FeatureCache, optional
        The one that `train_aligner` was given.

    Returns
    -------
    list of Recording
        Each has one utterance, so the pieces of a long one share a name. Its `phones` tile it,
        in the recording's time, with the label "" for pauses and "spn" for garbage.
    """
    vocabulary, jobs = Vocabulary(aligner.labels, lexicon), []
    for one in choose_excerpts(whole_utterances(corpus)):
        if seconds > 0 and not one.phones:
            excerpt = one.beginning(max(seconds, _LEAST_SEARCHED))
            jobs.append(_with_transcript(excerpt, vocabulary))
            seconds -= excerpt.segment.duration
    check_phone_count(vocabulary.phones)
    shared = aligner, aligner.refiner(vocabulary.phones), cache, vocabulary.phones
    found = parallel_map(_timed_utterances, jobs, *shared, title="Aligning the training speech")
    return [
        replace(job.excerpt.recording, utterances=(utterance,), annotation=None)
        for job, utterances in zip(jobs, found, strict=True)
        for utterance in utterances
    ]


def _found_examples(
    start: Aligner,
    labels: list[str],
    short: list[TranscribedExample],
    longs: Sequence[LongExample],
    timed: Sequence[TimedExample],
) -> list[TranscribedExample]:
    """The speech that matches its words, once the models have been adapted to all that may."""
    transform, threshold = start.transform, start.match_calibration.threshold
    if not (short or longs):
        return []
    pieces = examples_from_long(longs, start.refiner(labels).models, threshold)
    stats = estimate_stats(labels, transform, short + pieces, timed, start)
    models = PhoneModels.fit(stats, labels, transform, start.prior)
    matching = matching_examples(short, models, threshold)
    return matching + examples_from_long(longs, models, threshold)


def _with_transcript(excerpt: TrainingExcerpt, vocabulary: Vocabulary) -> _TranscribedExcerpt:
    words = vocabulary.tokeniser.words(excerpt.utterance.text or "")
    spellings = [word.spelling for word in words]
    return _TranscribedExcerpt(excerpt, spellings, list(map(vocabulary.pronunciations, words)))


def _read_pieces(
    job: _TranscribedExcerpt, aligner: Aligner, refiner: BoundaryRefiner, cache: FeatureCache
) -> list[tuple[Utterance, TranscriptPiece, Features]] | Problem:
    """A short excerpt whole, or the matching pieces of a long one, each with its own audio."""
    fewest_frames, one = aligner.transform.settings.fewest_frames, job.excerpt.utterance
    audio = read_excerpt(job.excerpt, aligner.front_end, fewest_frames, cache)
    if isinstance(audio, Problem):
        return audio
    if not job.excerpt.is_long:
        return [(one, TranscriptPiece(0, len(audio), 0, len(job.words)), audio)]
    found, threshold = [], aligner.match_calibration.threshold
    for piece in matching_pieces(LongExample(audio, job.words), refiner.models, threshold):
        start, end = (one.start + audio.clock.boundary_seconds(piece[:2])).tolist()
        text = " ".join(job.spellings[piece.words])
        short = replace(one, start=start, end=min(end, one.end), text=text, words=())
        found.append((short, piece, audio[piece.frames]))
    return found


def _short_utterances(
    job: _TranscribedExcerpt, aligner: Aligner, refiner: BoundaryRefiner, cache: FeatureCache
) -> list[Utterance] | str:
    """The short utterances in a long one, or why there are none."""
    pieces = _read_pieces(job, aligner, refiner, cache)
    if isinstance(pieces, Problem):
        return pieces.cause
    return [utterance for utterance, _, _ in pieces] or _NOT_FOUND


def _timed_utterances(
    job: _TranscribedExcerpt,
    aligner: Aligner,
    refiner: BoundaryRefiner,
    cache: FeatureCache,
    labels: Sequence[str],
) -> list[Utterance]:
    """The utterances of an excerpt that match their words, with their phones' times."""
    pieces, found = _read_pieces(job, aligner, refiner, cache), []
    for utterance, piece, audio in () if isinstance(pieces, Problem) else pieces:
        parts = align_utterance(aligner, refiner, audio, job.words[piece.words])
        if any(part.is_mismatch for part in parts):
            continue
        inner = piece.first + np.concatenate([part.positions[:-1] for part in parts])[1:]
        seconds = job.excerpt.segment.start + audio.clock.boundary_seconds(inner)
        times = [utterance.start, *seconds.tolist(), utterance.end]
        names = ["" if p == SILENCE else labels[p] for part in parts for p in part.phones]
        found.append(replace(utterance, phones=tuple(map(Interval, times, times[1:], names))))
    return found
