"""Trains the parts of a model in turn, each as a stage that an interrupted run keeps."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from phonokern.alignment.corpus_training import (
    aligned_recordings,
    cut_long_utterances,
    has_long_utterances,
    train_aligner,
)
from phonokern.alignment.correction_training import learn_corrections
from phonokern.alignment.model import Aligner
from phonokern.asr.kernel.training import KernelTrainer
from phonokern.asr.recognizer import Recognizer
from phonokern.asr.training import Recipe, train_recognizer
from phonokern.classification.model import SegmentClassifier
from phonokern.core.errors import PhonokernError, Problem
from phonokern.core.progress import log
from phonokern.core.stored import Arrays, nested, part
from phonokern.corpus.phone_times import is_timed
from phonokern.corpus.records import Corpus, Recording
from phonokern.formats.checkpoints import Workspace, problem_arrays, stored_problems
from phonokern.formats.records import Lexicon
from phonokern.frontend.cache import FeatureCache
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.tasks.model import PARTS, SpeechModel

_ALIGNED_SECONDS = 800  # that the aligner labels for other parts, where the corpus has no times


@dataclass
class PartTrainer:
    """One run of training.

    Attributes
    ----------
    corpus : Corpus
        Prepared for training.
    lexicon : Lexicon
        The folded dictionary, with what the corpus adds.
    rate : int
        The sample rate that audio is brought to, in Hz.
    recipe : Recipe
        The choices for the recogniser.
    workspace : Workspace
        Holds features and finished stages.
    earlier : SpeechModel or None
        The model to start from. Its aligner goes on learning, and parts not trained are kept.
    encoder : EncoderFrontEnd or None
        The pretrained encoder, if the parts are to use one.
    problems : list of Problem
        What has been left out so far.
    """

    corpus: Corpus
    lexicon: Lexicon
    rate: int
    recipe: Recipe
    workspace: Workspace
    earlier: SpeechModel | None = None
    encoder: EncoderFrontEnd | None = None
    problems: list[Problem] = field(default_factory=list)

    def train(self, names: Collection[str]) -> SpeechModel:
        """The model with the parts called `names` trained."""
        parts = dict(self.earlier.parts) if self.earlier else {}
        phones = list(self.earlier.phones) if self.earlier else []
        if "aligner" in names:
            parts["aligner"] = self._aligner.to_arrays()
        if "recognizer" in names:
            recognizer = self._recognizer()
            parts["recognizer"], phones = recognizer.to_arrays(), recognizer.phones + phones
        if "classifier" in names:
            if classifier := self.workspace.stage("classifier", self._classifier):
                parts["classifier"] = classifier
            elif len(names) == 1:
                raise PhonokernError("a classifier needs two or more different labels to learn")
            else:
                log.warning("no classifier is trained, as there are fewer than two labels")
        phones += self._aligner.labels if "aligner" in names else []
        ordered = {name: parts[name] for name in PARTS if name in parts}
        return SpeechModel(
            self.rate, list(dict.fromkeys(phones)), self.lexicon, ordered, self.encoder
        )

    @cached_property
    def _cache(self) -> FeatureCache:
        return FeatureCache(self.workspace.folder)

    @cached_property
    def _aligner(self) -> Aligner:
        """Also trained, and not kept, where another part needs its boundaries."""
        earlier = self.earlier.aligner if self.earlier and "aligner" in self.earlier.parts else None

        def stage() -> Arrays:
            shared = self.corpus, self.lexicon, self.rate
            aligner, problems = train_aligner(*shared, earlier, self._cache, self.encoder)
            aligner, unread = learn_corrections(aligner, self.corpus, self.lexicon, self._cache)
            problems += unread
            if aligner is earlier:
                log.warning(
                    "the corpus has nothing usable that the aligner has not already learned from"
                )
            elif earlier and (added := aligner.corrections - earlier.corrections):
                log.info(f"Learned from {added:,} more corrected boundaries")
            return nested(aligner=aligner.to_arrays()) | problem_arrays(problems)

        arrays = self.workspace.stage("aligner", stage)
        self.problems += stored_problems(arrays)
        return Aligner.from_arrays(part(arrays, "aligner"))

    def _recognizer(self) -> Recognizer:
        corpus, recipe = self.corpus, self.recipe
        if has_long_utterances(corpus):
            corpus = cut_long_utterances(corpus, self.lexicon, self._aligner, self._cache)
        found, left_out = train_recognizer(corpus, self.lexicon, self.rate, recipe, self.workspace)
        self.problems += [*corpus.problems, *left_out]
        if recipe.acoustic != "kernel" or self.encoder is None:
            return found

        def align(speech: Corpus, lexicon: Lexicon) -> list[Recording]:
            return aligned_recordings(speech, lexicon, self._aligner, _ALIGNED_SECONDS, self._cache)

        shared = recipe.is_open, recipe.text, self.encoder, self.workspace, align
        kernel, left_out = KernelTrainer(corpus, self.lexicon, *shared).train()
        self.problems += left_out
        return replace(found, acoustic="kernel", kernel=kernel)

    def _classifier(self) -> Arrays:
        """It learns from the user's own segments if there are any, or else from aligned ones."""
        recordings = list(self.corpus.recordings)
        if not any(is_timed(one) for recording in recordings for one in recording.utterances):
            shared = self.corpus, self.lexicon, self._aligner
            recordings = aligned_recordings(*shared, _ALIGNED_SECONDS, self._cache)
        classifier = (
            SegmentClassifier.fit(recordings, self._cache, self.encoder) if recordings else None
        )
        return classifier.to_arrays() if classifier else {}
