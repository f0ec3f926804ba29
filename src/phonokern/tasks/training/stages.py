"""The order of training, one resumable stage after another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from phonokern.alignment.model import Aligner
from phonokern.asr.acoustic_training import fit_scorer
from phonokern.asr.base import TrainingSet
from phonokern.asr.gmm.monophones import train_monophones
from phonokern.asr.gmm.system import GaussianSystem
from phonokern.asr.gmm.triphones import train_triphones
from phonokern.asr.scorer import Scorer
from phonokern.asr.store import UNALIGNED, Chunk, Example, sample
from phonokern.asr.training_data import TrainingData
from phonokern.classification.model import SegmentClassifier
from phonokern.core.errors import Problem
from phonokern.core.stored import Arrays, nested, part
from phonokern.core.types import Array
from phonokern.corpus.phone_times import is_timed
from phonokern.corpus.records import Corpus, Recording
from phonokern.formats.checkpoints import Workspace
from phonokern.formats.records import Interval
from phonokern.frontend.mfcc import MfccSettings
from phonokern.ngram.kneser_ney import estimate_ngrams
from phonokern.search.hmm import FILLER, PHONE, Hmm, Topology
from phonokern.search.paths import phone_starts
from phonokern.stats.gmm import Gmm
from phonokern.tasks.model import SpeechModel

_PHONE_NGRAM_FRAMES = 2_000_000
_CLASSIFIER_FRAMES = 80_000  # of aligned speech, where the corpus has no times of its own


class Recipe(NamedTuple):
    """The user's choices."""

    settings: MfccSettings
    acoustic: str
    options: dict[str, Any]  # of the acoustic model
    topology: Topology


def fit_model(
    corpus: Corpus,
    material: TrainingData,
    chunks: list[Chunk],
    recipe: Recipe,
    workspace: Workspace,
    aligner: Aligner,
) -> tuple[SpeechModel, list[Problem]]:
    """The model, and the examples that could not be aligned."""
    settings, acoustic, options, topology = recipe

    def monophones() -> Arrays:
        hmm, gmm = train_monophones(chunks, len(material.phones), topology)
        return nested(hmm=hmm.to_arrays(), gmm=gmm.to_arrays())

    def triphones() -> Arrays:
        arrays = workspace.stage("monophones", monophones)
        hmm = Hmm.from_arrays(part(arrays, "hmm"))
        gmm = Gmm.from_arrays(part(arrays, "gmm"), hmm.state_count, 39)
        system, transforms = train_triphones(chunks, hmm, gmm)
        return {**system.to_arrays(), "transforms": transforms}

    def classifier() -> Arrays:
        fitted = SegmentClassifier.fit(_labelled_recordings(corpus, material, chunks, settings))
        return fitted.to_arrays() if fitted else {}

    arrays = workspace.stage("triphones", triphones)
    system = GaussianSystem.from_arrays(arrays, settings.coefficients)
    data = TrainingSet(chunks, system, arrays["transforms"], system.hmm, settings, options)
    scorer = workspace.stage("acoustic", lambda: fit_scorer(data, material, acoustic).to_arrays())
    said = (
        [material.phones[phone] for _, _, phone in _phone_spans(contexts) if phone > FILLER]
        for _, contexts in _alignments(sample(chunks, _PHONE_NGRAM_FRAMES))
    )
    model = SpeechModel(
        settings,
        material.phones,
        material.lexicon,
        estimate_ngrams(material.sentences, 3, material.lexicon),
        estimate_ngrams(said, 3, material.phones[FILLER + 1 :]),
        system,
        acoustic,
        Scorer.from_arrays(scorer, acoustic, system),
        workspace.stage("classifier", classifier),
        aligner,
    )
    cause = "the transcript has more phones than the audio has time for; check that it is its own"
    return model, [
        Problem(example.stretch.path, cause)
        for example, contexts in _alignments(chunks)
        if contexts[0, 0] == UNALIGNED
    ]


def _alignments(chunks: Sequence[Chunk]) -> Iterator[tuple[Example, Array]]:
    for chunk in chunks:
        yield from zip(chunk.examples, chunk.load("contexts"), strict=True)


def _phone_spans(contexts: Array) -> list[tuple[int, int, int]]:
    """The first frame, end frame and number of each phone. Repeats of silence are one."""
    bounds = [*phone_starts(contexts).tolist(), len(contexts)]
    return list(zip(bounds, bounds[1:], contexts[bounds[:-1], PHONE].tolist(), strict=False))


def _labelled_recordings(
    corpus: Corpus, material: TrainingData, chunks: list[Chunk], settings: MfccSettings
) -> list[Recording]:
    """The user's own segments where there are any, and otherwise aligned ones."""
    if any(map(is_timed, material.utterances)):
        return list(corpus.recordings)
    by_path, found = {recording.path: recording for recording in corpus.recordings}, []
    for example, contexts in _alignments(sample(chunks, _CLASSIFIER_FRAMES)):
        if contexts[0, 0] != UNALIGNED:
            utterance = material.utterances[example.number]
            times = (
                utterance.start + settings.clock.boundary_seconds(range(len(contexts) + 1))
            ).tolist()
            phones = tuple(
                Interval(times[first], times[end], material.phones[phone] if phone else "")
                for first, end, phone in _phone_spans(contexts)
            )
            one = replace(utterance, phones=phones)
            found.append(replace(by_path[example.stretch.path], utterances=(one,)))
    return found
