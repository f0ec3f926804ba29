"""Trains the kernel recogniser: first labels from the aligner, realignment, then tied states."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from phonokern.asr.chunking import stored_chunks
from phonokern.asr.gmm.passes import chunk_durations, summed
from phonokern.asr.gmm.size_rules import PowerLaw
from phonokern.asr.gmm.timed import contexts_from_spans
from phonokern.asr.gmm.tree import ContextStats, tie_states
from phonokern.asr.kernel.confidence import PRIOR_WEIGHTS
from phonokern.asr.kernel.decoder import LETTER_WEIGHTS, WORD_WEIGHTS
from phonokern.asr.kernel.examples import minibatches, noise_frames
from phonokern.asr.kernel.features import ProjectedEncoder
from phonokern.asr.kernel.model import KernelModel, KernelRecognizer
from phonokern.asr.kernel.projection import NONE_FITS, fit_projection
from phonokern.asr.kernel.tuning import held_out_examples, tuned
from phonokern.asr.spelling import letter_ngrams, spelled_corpus, with_timed_letters
from phonokern.asr.store import (
    UNALIGNED,
    Chunk,
    Example,
    frame_count,
    keeping,
    phone_ngrams,
    sample,
    without_unaligned,
)
from phonokern.asr.training_data import TrainingData
from phonokern.core.errors import PhonokernError, Problem, none_usable
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import log, track
from phonokern.core.stored import Arrays
from phonokern.core.types import Array
from phonokern.corpus.phone_times import is_timed
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.checkpoints import Workspace
from phonokern.formats.records import Lexicon
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.lexicon.tokens import Tokeniser
from phonokern.search.beam import force_align
from phonokern.search.graph import Expander
from phonokern.search.hmm import CHAIN, FILLER, STATE_INDEX, Hmm
from phonokern.search.paths import visit_starts
from phonokern.search.phone_graph import PhoneGraph
from phonokern.svm.solver.least_squares import NystromBasis
from phonokern.svm.solver.logistic import LogisticSolver

MOST_HOURS = 20  # whose features are kept on disk, at 110 MB an hour
_TREE_DIMENSIONS = 60
_ALIGNMENT_SCALE = np.float32(3)  # the search for alignments expects a GMM's larger scores


@dataclass(frozen=True)
class KernelSizes:
    """The sizes of the machine for a number of 20 ms frames.

    They were chosen on utterances held out of Mboshi's 10 minutes and hour of training speech, and
    on speakers held out of LibriSpeech's four hours, where time is what limits them.

    Attributes
    ----------
    states, centres, rows : PowerLaw
        The tied states, the kernel's centres, and the rows that the descent sees in all.
    gamma : float
        Of the RBF kernel, for rows of length 1.
    rate : float
        The learning rate.
    monophone_centres, monophone_frames : int
        The size of the machine that realigns, and the most speech that it learns from.
    """

    states: PowerLaw = PowerLaw(2.5, 0.41, most=1200)  # noqa: RUF009
    centres: PowerLaw = PowerLaw(520, 0.145, most=5000)  # noqa: RUF009
    rows: PowerLaw = PowerLaw(240, 0.63, most=4_000_000)  # noqa: RUF009
    gamma: float = 0.75
    rate: float = 0.009
    monophone_centres: int = 1200
    monophone_frames: int = 80_000


RULES = KernelSizes()


@dataclass
class KernelTrainer:
    """One run of training.

    Attributes
    ----------
    corpus : Corpus
        Short utterances, each with a transcript or phone times.
    lexicon : Lexicon
        Their pronunciations.
    is_open : bool
        Whether the recogniser is to spell words rather than look them up.
    text : sequence of sequence of str
        Further sentences in the language.
    encoder : EncoderFrontEnd
    workspace : Workspace
        Holds the features, and the stages that an interrupted run has finished.
    align : callable
        From a corpus and a dictionary to some of its untimed speech, with phone times.
    """

    corpus: Corpus
    lexicon: Lexicon
    is_open: bool
    text: Sequence[Sequence[str]]
    encoder: EncoderFrontEnd
    workspace: Workspace
    align: Callable[[Corpus, Lexicon], list[Recording]]

    def train(self) -> tuple[KernelRecognizer, list[Problem]]:
        """The recogniser, and the utterances whose audio could not be read."""
        corpus, stage = self.corpus, self.workspace.stage
        self._aligner_words = Tokeniser(self.lexicon)
        if self.is_open and (spelled := spelled_corpus(corpus, self.lexicon)):
            _tell_unused_phones(corpus)
            corpus, self.lexicon = spelled
        else:
            self.is_open = False
        self._data = TrainingData.of(corpus, self.lexicon, self.encoder.clock)
        self._data = self._data.within(MOST_HOURS, "the kernel machine")
        self.corpus = _only(corpus, self._data.utterances)
        self._front_end = ProjectedEncoder.from_arrays(stage("projection", self._projection))
        prior = self._front_end.row_settings.prior_frames
        chunks, problems = stored_chunks(
            self._data, self._front_end, self.workspace, "states", prior
        )
        if not chunks:
            raise none_usable([*corpus.problems, *problems])
        self._noise, self._random = noise_frames(self._front_end), np.random.default_rng(0)
        stage("realignment", lambda: self._label(chunks))
        self._random = np.random.default_rng(1)  # the same in a resumed run
        arrays = stage("kernel", lambda: self._recognizer(_aligned(chunks)).to_arrays())
        return KernelRecognizer.from_arrays(arrays), problems

    @cached_property
    def _aligned_speech(self) -> list[Recording]:
        if all(is_timed(one) for r in self.corpus.recordings for one in r.utterances):
            return []
        words = self._aligner_words
        if not (self.is_open and words.lexicon.rules):
            return self.align(self.corpus, self.lexicon)
        # The aligner has learned the phones of the spelling rules, and may know no letter.
        return [
            replace(r, utterances=tuple(with_timed_letters(one, words) for one in r.utterances))
            for r in self.align(self.corpus, words.lexicon)
        ]

    def _projection(self) -> Arrays:
        timed = [
            replace(recording, utterances=tuple(filter(is_timed, recording.utterances)))
            for recording in self.corpus.recordings
        ]
        return fit_projection(self.encoder, timed + self._aligned_speech).to_arrays()

    def _label(self, chunks: list[Chunk]) -> Arrays:
        """Give every example contexts: the user's times, or else the machine's own alignment."""
        first = self._data.first_spans(self._aligned_speech, self._front_end.clock)
        for chunk in chunks:
            chunk.save("contexts", _contexts(chunk, lambda one, _: _timed(one, first)))
        if any(isinstance(one.supervision, PhoneGraph) for one in self._data.examples):
            hmm = Hmm.monophones(len(self._data.phones), CHAIN)
            some = sample(chunks, RULES.monophone_frames)
            for realigned in (some, chunks):
                known = sample(_aligned(chunks), RULES.monophone_frames)
                solver = self._solver(known, _without_durations(hmm), RULES.monophone_centres)
                model = self._descend(solver, known, hmm, 3 * frame_count(known), "Learning phones")
                shared = model, Expander(_without_durations(hmm))
                list(parallel_map(_realign, realigned, *shared, title="Realigning"))
        return {}

    def _recognizer(self, chunks: list[Chunk]) -> KernelRecognizer:
        data, frames, numbers = self._data, frame_count(chunks), held_out_examples(chunks)
        statistics = summed(_context_statistics, chunks)
        hmm = tie_states(statistics, len(data.phones), CHAIN, int(RULES.states(frames)))
        hmm, rows = _without_durations(hmm), RULES.rows(frames)
        held = keeping(chunks, numbers)
        rest = keeping(chunks, {example.number for example in data.examples} - numbers)
        solver, title = self._solver(rest, hmm, int(RULES.centres(frames))), "Training the kernel"
        sentences, alphabet = [*data.sentences, *self.text], data.phones[FILLER + 1 :]
        recognizer = KernelRecognizer(
            self._descend(solver, rest, hmm, rows / 2 if held else rows, title),
            data.phones,
            phone_ngrams(chunks, data.phones),
            letter_ngrams(sentences, alphabet) if self.is_open else None,
            LETTER_WEIGHTS if self.is_open else WORD_WEIGHTS,
            sorted({word for words in sentences for word in words}),
            PRIOR_WEIGHTS,
        )
        if not held:
            return recognizer
        recognizer = tuned(recognizer, held, data, self.text)
        # The held-out speech counts twice, to catch up.
        model = self._descend(solver, chunks + held, hmm, rows / 2, "Training on all the speech")
        return replace(recognizer, model=model)

    def _solver(self, chunks: list[Chunk], hmm: Hmm, centres: int) -> LogisticSolver:
        batches = self._minibatches(chunks, hmm, centres)
        rows = np.concatenate([rows for rows, _ in islice(batches, 4)])
        basis = NystromBasis(rows[: min(centres, frame_count(chunks) // 2)], RULES.gamma)
        counts = summed(chunk_durations, chunks, hmm)[0] + 1.0
        return LogisticSolver(basis, rows[len(basis.centres) :], counts / counts.sum())

    def _descend(
        self, solver: LogisticSolver, chunks: list[Chunk], hmm: Hmm, rows: float, title: str
    ) -> KernelModel:
        size = int(np.clip(rows / 50, 500, solver.centre_count))
        steps = max(round(rows / size), 10)
        batches = track(islice(self._minibatches(chunks, hmm, size), steps), title, steps)
        solver.descend(batches, steps, RULES.rate)
        return KernelModel(self._front_end, hmm, solver.machine())

    def _minibatches(
        self, chunks: list[Chunk], hmm: Hmm, size: int
    ) -> Iterator[tuple[Array, Array]]:
        # The noise must not outweigh a few seconds of speech.
        noise = self._noise[:: 1 + 4 * len(self._noise) // frame_count(chunks)]
        return minibatches(chunks, noise, self._front_end, hmm, size, self._random)


def _only(corpus: Corpus, utterances: Sequence[Utterance]) -> Corpus:
    kept = set(map(id, utterances))
    recordings = (
        replace(r, utterances=tuple(one for one in r.utterances if id(one) in kept))
        for r in corpus.recordings
    )
    return replace(corpus, recordings=tuple(r for r in recordings if r.utterances))


def _tell_unused_phones(corpus: Corpus) -> None:
    timed = [one for r in corpus.recordings for one in r.utterances if is_timed(one)]
    if timed:
        log.warning(
            f"the recogniser spells its words, so it learns letters and not the phones that are "
            f"marked in {len(timed):,} utterance(s), and nothing from the "
            f"{sum(not one.text for one in timed):,} of those that have no transcript; for it to "
            "learn phones, give --lexicon and no --g2p"
        )


def _aligned(chunks: Sequence[Chunk]) -> list[Chunk]:
    if not (found := without_unaligned(chunks)):
        raise PhonokernError(NONE_FITS)
    return found


def _without_durations(hmm: Hmm) -> Hmm:
    """The machine sees a phone's context, and so judges its duration itself."""
    return replace(hmm, stay=np.full_like(hmm.stay, 0.5))


def _contexts(chunk: Chunk, label: Callable[[Example, Array], Array | None]) -> Array:
    """The contexts of a chunk's file, by a function of each example and its frames."""
    contexts = np.full((chunk.examples[-1].end, 5), UNALIGNED, np.int16)
    for example, frames in zip(chunk.examples, chunk.normalised(), strict=True):
        if (found := label(example, frames)) is not None:
            contexts[example.first : example.end] = found
    return contexts


def _timed(example: Example, first_spans: dict[int, Array]) -> Array | None:
    spans = example.supervision
    if isinstance(spans, PhoneGraph):
        if example.number not in first_spans:
            return None
        spans = first_spans[example.number]
    contexts = contexts_from_spans(spans, example.frame_count, 1)
    starts = visit_starts(contexts)
    contexts[:, STATE_INDEX] = 1
    contexts[starts, STATE_INDEX] = 0
    return contexts


def _realign(chunk: Chunk, model: KernelModel, expand: Expander) -> None:
    def label(example: Example, frames: Array) -> Array | None:
        if not isinstance(example.supervision, PhoneGraph):
            return _timed(example, {})
        graph = expand(example.supervision)
        scores = [_ALIGNMENT_SCALE * block for block in model.blocks(frames, graph.states)]
        path = force_align(graph, lambda: scores)
        return path.contexts() if path else None

    # The chunk may be a sample of its file's examples, and the others keep their contexts.
    contexts, found = chunk.whole_file("contexts"), _contexts(chunk, label)
    for example in chunk.examples:
        contexts[example.first : example.end] = found[example.first : example.end]
    chunk.save("contexts", contexts)


def _context_statistics(chunk: Chunk) -> ContextStats:
    frames, contexts = zip(*chunk.aligned(), strict=True)
    leading = np.concatenate([own[:, :_TREE_DIMENSIONS] for own in frames])
    return ContextStats.of(leading, np.concatenate(contexts))
