"""`train`: from recordings, transcripts and a dictionary to a model."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from phonokern.alignment.corpus_training import cut_long_utterances, train_aligner
from phonokern.alignment.model import Aligner
from phonokern.asr.base import model_class
from phonokern.asr.chunking import stored_chunks
from phonokern.asr.training_data import gather
from phonokern.core.errors import PhonokernError, Problem, none_usable
from phonokern.core.parallel import workers
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus
from phonokern.formats.checkpoints import Workspace
from phonokern.formats.model_file import check_model_output
from phonokern.formats.records import Lexicon
from phonokern.frontend.mfcc import MfccSettings
from phonokern.lexicon.coverage import drop_short_utterances, unknown_words
from phonokern.lexicon.dictionary import as_lexicon
from phonokern.lexicon.learning import prepare_for_training
from phonokern.search.hmm import STATE_COUNT_RANGE, Topology
from phonokern.sme.settings import SmeSettings
from phonokern.tasks.model import KIND, SpeechModel, as_model
from phonokern.tasks.training.stages import Recipe, fit_model
from phonokern.tasks.training.update import updated

_WIDEST_RATE, _NARROWEST_RATE = 16000, 4000


@dataclass(frozen=True)
class Training:
    model: SpeechModel
    problems: tuple[Problem, ...]  # what was left out, and why


def train(
    corpus: StrPath | Corpus,
    model: StrPath | None = None,
    *,
    lexicon: StrPath | Lexicon | None = None,
    start_from: StrPath | SpeechModel | None = None,
    acoustic: str = "kernel",
    sme: Mapping[str, Any] | None = None,
    rate: int | None = None,
    topology: Topology = Topology(),  # noqa: B008
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Training:
    """Train on a corpus, and save the result at `model` if that is given.

    `acoustic` is kernel, pairwise, sme or gmm; `sme` holds that model's settings.
    `rate` is the sample rate that audio is brought to: by default 16 kHz, or the corpus's lowest.
    With `start_from`, that model's aligner and dictionary learn what is new in the corpus.
    An interrupted call resumes when repeated.
    """
    model_class(acoustic)
    if sme and acoustic != "sme":
        raise PhonokernError("SME settings need --acoustic sme")
    SmeSettings.parse(sme or {})
    if not STATE_COUNT_RANGE[0] <= topology.states_per_phone <= STATE_COUNT_RANGE[1]:
        raise PhonokernError(f"a phone has from 3 to 5 states, not {topology.states_per_phone}")
    if start_from and (acoustic, sme or None, rate, topology) != ("kernel", None, None, Topology()):
        raise PhonokernError("--from keeps that model's settings; leave the others out")
    earlier = None if start_from is None else as_model(start_from)
    if model is not None:
        check_model_output(model, KIND)
    with workers(jobs, scheduler), ExitStack() as stack:
        corpus = read_corpus(corpus, need="text")
        words = as_lexicon((corpus.lexicon or {}) if lexicon is None else lexicon)
        words = earlier.lexicon | words if earlier else words
        corpus = drop_short_utterances(corpus, words)
        if not corpus.recordings:
            raise none_usable(corpus.problems)
        corpus, words = prepare_for_training(corpus, words)
        _tell_unknown_words(corpus, words)
        if earlier:
            return Training(*updated(earlier, corpus, words, model))
        settings = _settings(corpus, rate)
        place = model or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "model"
        recipe = Recipe(settings, acoustic, dict(sme or {}), topology)
        inputs = (version("phonokern"), _identity(corpus), words, recipe)
        workspace = Workspace(Path(place), inputs)
        try:
            aligner = _aligner(corpus, words, settings.rate, workspace)
            corpus = cut_long_utterances(corpus, words, aligner)
            material = gather(corpus, words, settings)
            chunks, unreadable = stored_chunks(material, settings, workspace)
            if not chunks:
                raise none_usable([*corpus.problems, *unreadable])
            trained, unfit = fit_model(corpus, material, chunks, recipe, workspace, aligner)
        except PhonokernError:  # a repeat would fail alike, so there is nothing to resume
            workspace.clear()
            raise
        if model is not None:
            trained.save(model)
        workspace.clear()
    return Training(trained, (*corpus.problems, *unreadable, *unfit))


def _aligner(corpus: Corpus, lexicon: Lexicon, rate: int, workspace: Workspace) -> Aligner:
    arrays = workspace.stage("aligner", lambda: train_aligner(corpus, lexicon, rate)[0].to_arrays())
    return Aligner.from_arrays(arrays)


def _settings(corpus: Corpus, rate: int | None) -> MfccSettings:
    narrowest = min(corpus.recordings, key=lambda recording: recording.rate)
    if rate is None and narrowest.rate < _WIDEST_RATE:
        log.info(f"Training at {narrowest.rate} Hz, the sample rate of {narrowest.path}")
    rate = rate or min(max(narrowest.rate, _NARROWEST_RATE), _WIDEST_RATE)
    return MfccSettings(rate=rate, filters=32 if rate > 11025 else 24, coefficients=20)


def _identity(corpus: Corpus) -> list[object]:
    """Changes whenever a recording or a label does."""
    return [
        (recording.path.absolute(), recording.utterances, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
        for recording in corpus.recordings
        for s in [recording.path.stat()]
    ]


def _tell_unknown_words(corpus: Corpus, lexicon: Lexicon) -> None:
    if missing := unknown_words(corpus, lexicon):
        examples = ", ".join(word.name for word in missing[:5])
        log.warning(
            f"{len(missing):,} word(s) are not in the dictionary, such as {examples}; "
            "`phonokern check` lists them all"
        )
