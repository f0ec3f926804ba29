"""`align`: the times of a transcript's words and phones."""

from dataclasses import dataclass

import numpy as np

from phonokern.acoustic.cepstra import Stretch
from phonokern.acoustic.scorer import Scorer
from phonokern.acoustic.system import Frames
from phonokern.core.errors import FileError
from phonokern.core.parallel import workers
from phonokern.core.types import Array, StrPath
from phonokern.corpus.checks import screen
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Annotation, Lexicon
from phonokern.search.beam import force_align
from phonokern.search.graph import Expander
from phonokern.search.paths import StatePath
from phonokern.search.vocabulary import Script, Vocabulary
from phonokern.tasks.labelling import Labelling, Results, annotation_of, intervals
from phonokern.tasks.model import SpeechModel, as_model, lexicon_for
from phonokern.tasks.profiles import Profile, speaker_profiles


def align(
    model: StrPath | SpeechModel,
    corpus: StrPath | Corpus,
    out: StrPath | None = None,
    *,
    lexicon: StrPath | Lexicon | None = None,
    acoustic: str | None = None,
    format: str = "textgrid",
    keep: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Align each recording with its transcript, and write the tiers under `out` if given.

    With `keep=False` no annotations are returned, and results that are up to date are skipped.
    """
    model = as_model(model)
    scorer, words = model.scorer_for(acoustic), lexicon_for(model, lexicon)
    with workers(jobs, scheduler):
        corpus = screen(read_corpus(corpus, need="text"), words)
        stamp = ascii(("align", model.digest(), lexicon and words, acoustic))
        run = Labelling(corpus, model.settings, Results(), out, format, stamp, keep)
        vocabulary = Vocabulary(model.phones, words)
        texts = {one.text or "" for r in run.corpus.recordings for one in r.utterances}
        scripts = {text: vocabulary.script(text) for text in sorted(texts)}
        first, final = (
            _Pass(one, Expander(one.hmm.with_stand_ins(vocabulary.stand_ins)), scripts)
            for one in (Scorer(model.system.hmm, model.system.unadapted), scorer)
        )
        profiles = speaker_profiles(
            run.corpus, run.todo, model.settings, model.system, first.expand.hmm, first.label
        )
        shared = (model, final, profiles, vocabulary.phones)
        for recording, annotation in run.each(_align_recording, *shared, title="Aligning"):
            run.deliver(recording, annotation)
    return run.results


@dataclass(frozen=True)
class _Pass:
    scorer: Scorer
    expand: Expander
    scripts: dict[str, Script]

    def path(self, utterance: Utterance, frames: Frames) -> StatePath | None:
        graph = self.expand(self.scripts[utterance.text or ""].graph)
        scale = self.scorer.weights.scale
        return force_align(graph, lambda: self.scorer.blocks(frames, graph.states), scale)

    def label(self, utterance: Utterance, cepstra: Array, projected: Array) -> tuple[Array, Array]:
        path = self.path(utterance, Frames(cepstra, projected))
        contexts = path.contexts() if path else np.empty((0, 5), np.int16)
        return np.arange(len(contexts)), contexts


def _align_recording(
    recording: Recording,
    model: SpeechModel,
    final: _Pass,
    profiles: dict[str, Profile],
    phones: list[str],
) -> Annotation:
    found = []
    for one in recording.utterances:
        stretch = Stretch(recording.path, one.start, one.end)
        frames = profiles[one.speaker].frames(stretch, model.settings, model.system)
        path = final.path(one, frames)
        if path is None:
            raise FileError(recording.path, "the transcript has more phones than there is time for")
        spellings = [word.spelling for word in final.scripts[one.text or ""].words]
        clock = (one, len(frames.adapted), model.settings)
        found.append(
            {
                "words": intervals(path.words(), spellings, *clock),
                "phones": intervals(path.phones(), phones, *clock),
            }
        )
    return annotation_of(recording, found)
