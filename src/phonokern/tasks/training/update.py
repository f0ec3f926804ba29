"""`train --from`: a model's aligner and dictionary learn from new or corrected recordings."""

from dataclasses import replace

from phonokern.alignment.corpus_training import train_aligner
from phonokern.core.errors import Problem
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.checks import drop_narrowband
from phonokern.corpus.records import Corpus
from phonokern.formats.records import Lexicon
from phonokern.tasks.model import SpeechModel


def updated(
    earlier: SpeechModel, corpus: Corpus, lexicon: Lexicon, path: StrPath | None
) -> tuple[SpeechModel, tuple[Problem, ...]]:
    """The new model, saved at `path`. Its recogniser is the same, and adapts as it is used."""
    rate = earlier.settings.rate
    corpus = drop_narrowband(corpus, rate)
    aligner, unreadable = train_aligner(corpus, lexicon, rate, earlier.aligner)
    if aligner is earlier.aligner:
        log.warning("the corpus has nothing usable that the model has not already learned from")
    elif added := aligner.corrections - earlier.aligner.corrections:
        log.info(f"Learned from {added:,} more corrected boundaries")
    model = replace(earlier, lexicon=lexicon, aligner=aligner)
    if path is not None:
        model.save(path)
    return model, (*corpus.problems, *unreadable)
