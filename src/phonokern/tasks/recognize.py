"""`recognize`: the words or phones of recordings that have no transcript."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonokern.acoustic.cepstra import Stretch
from phonokern.acoustic.system import Frames
from phonokern.core.errors import PhonokernError
from phonokern.core.output import check_output, write_output
from phonokern.core.parallel import parallel_map, workers
from phonokern.core.types import Seconds, StrPath
from phonokern.corpus.checks import screen
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus, Recording
from phonokern.formats.arpa import read_arpa
from phonokern.formats.records import Annotation, Lexicon, NgramModel
from phonokern.formats.table import dump_csv
from phonokern.search.graph import Expander
from phonokern.search.homophones import Homophones
from phonokern.search.lattice import Lattice
from phonokern.search.paths import Span
from phonokern.search.pieces import pieces
from phonokern.search.recognizer import FINAL_PRUNING, SECOND_PRUNING, Language
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks.labelling import Labelling, Results, annotation_of, intervals
from phonokern.tasks.language_cache import cached_language, file_digest
from phonokern.tasks.listening import Listener
from phonokern.tasks.model import SpeechModel, as_model, lexicon_for
from phonokern.tasks.profiles import AdaptingPass, Profile, speaker_profiles

_FIRST_PASS_SECONDS, _SECOND_PASS_SECONDS = 100, 400  # of each speaker
_MOST_ALTERNATIVES = 1000


class Alternative(NamedTuple):
    """One line of an n-best list. A long recording has a list for each piece of it."""

    start: Seconds
    end: Seconds
    rank: int
    text: str


@dataclass
class Recognition(Results):
    alternatives: dict[str, list[Alternative]] = field(default_factory=dict)


def recognize(
    model: StrPath | SpeechModel,
    corpus: StrPath | Corpus,
    out: StrPath | None = None,
    *,
    lexicon: StrPath | Lexicon | None = None,
    lm: StrPath | NgramModel | None = None,
    phones: bool = False,
    nbest: int = 0,
    acoustic: str | None = None,
    format: str = "textgrid",
    keep: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Recognition:
    """Recognise each recording, and write the tiers under `out` if given. Reads no transcript.

    Each word has a confidence. `nbest` also lists that many sentences, in `<name>.nbest.csv`.
    With `keep=False` nothing is returned but paths and problems, and finished results are skipped.
    """
    if not 0 <= nbest <= _MOST_ALTERNATIVES:
        raise PhonokernError(f"nbest must be from 0 to {_MOST_ALTERNATIVES}, not {nbest}")
    model, results = as_model(model), Recognition()
    scorer = model.scorer_for(acoustic)
    vocabulary = Vocabulary(model.phones, lexicon_for(model, lexicon))
    with workers(jobs, scheduler):
        corpus = screen(read_corpus(corpus, need="audio"))
        options = (lexicon and vocabulary.lexicon, _digest(lm), phones, nbest, acoustic)
        stamp = ascii(("recognize", model.digest(), options))
        run = Labelling(corpus, model.settings, results, out, format, stamp, keep)
        lists = {r.name: Path(out, f"{r.name}.nbest.csv") for r in run.todo if nbest and out}
        for path in lists.values():
            check_output(path)
        if not run.todo:
            return results
        language = _language(model, vocabulary, lm, phones)
        first = Listener.unadapted(model, language, vocabulary.stand_ins)
        final = replace(first, scorer=scorer, pruning=FINAL_PRUNING)
        if scorer.model:
            expand = Expander(scorer.hmm.with_stand_ins(vocabulary.stand_ins))
            final = replace(final, graph=expand(language.phones, all_states=True))
        # Models that score every frame by SVMs are slow, and no better at this than the Gaussians.
        second = final if scorer.gmm else replace(first, scorer=first.timer)
        passes = [
            AdaptingPass(first.contexts, _FIRST_PASS_SECONDS),
            AdaptingPass(replace(second, pruning=SECOND_PRUNING).contexts, _SECOND_PASS_SECONDS),
        ]
        profiles = speaker_profiles(
            run.corpus, run.todo, model.settings, model.system, first.expand.hmm, passes
        )
        homophones = Homophones.of(language, model.phone_ngrams if phones else model.word_ngrams)
        shared = (model, final, homophones, profiles, None if phones else vocabulary.phones, nbest)
        for recording, (annotation, ranked) in run.each(_recognize, *shared, title="Recognising"):
            if nbest and keep:
                results.alternatives[recording.name] = ranked
            if lists:
                write_output(lists[recording.name], dump_csv(Alternative._fields, ranked, bom=True))
            run.deliver(recording, annotation)
    return results


def _digest(lm: StrPath | NgramModel | None) -> object:
    if isinstance(lm, NgramModel):
        return lm.vocabulary, [a.tobytes() for ngrams in lm.orders for a in vars(ngrams).values()]
    return lm and file_digest(Path(lm))


def _language(
    model: SpeechModel, vocabulary: Vocabulary, lm: StrPath | NgramModel | None, phones: bool
) -> Language:
    if lm is None:
        lm = model.phone_ngrams if phones else model.word_ngrams
    if phones:
        return Language.of_phones(model.phones, lm if isinstance(lm, NgramModel) else read_arpa(lm))
    if isinstance(lm, NgramModel):
        return Language.of_words(vocabulary, lm)
    return cached_language(vocabulary, Path(lm))


class _Heard(NamedTuple):
    words: list[Span]
    phones: list[Span]
    confidences: list[float]
    sentences: list[tuple[int, ...]]


def _recognize(
    recording: Recording,
    model: SpeechModel,
    final: Listener,
    homophones: Homophones,
    profiles: dict[str, Profile],
    phones: list[str] | None,
    nbest: int,
) -> tuple[Annotation, list[Alternative]]:
    """`phones` labels a second tier; it is None where the "words" are phones themselves."""
    found, ranked, labels = [], [], final.language.words
    for one in recording.utterances:
        stretch = Stretch(recording.path, one.start, one.end)
        frames = profiles[one.speaker].frames(stretch, model.settings, model.system)
        cuts, clock = pieces(frames.cepstra[:, 0]), (one, len(frames.cepstra), model.settings)
        heard = list(parallel_map(_hear, cuts, frames, final, homophones, nbest))
        words = intervals([span for piece in heard for span in piece.words], labels, *clock)
        sure = (confidence for piece in heard for confidence in piece.confidences)
        words = [word._replace(confidence=c) for word, c in zip(words, sure, strict=True)]
        if phones is None:
            found.append({"phones": words})
        else:
            spans = [span for piece in heard for span in piece.phones]
            found.append({"words": words, "phones": intervals(spans, phones, *clock)})
        limits = intervals([Span(cut.start, cut.stop, 0) for cut in cuts], [""], *clock)
        ranked += [
            Alternative(limit.start, limit.end, rank, " ".join(labels[word] for word in sentence))
            for limit, piece in zip(limits, heard, strict=True)
            for rank, sentence in enumerate(piece.sentences, 1)
        ]
    return annotation_of(recording, found), ranked


def _hear(
    cut: slice, frames: Frames, final: Listener, homophones: Homophones, nbest: int
) -> _Heard:
    frames, stride = Frames(*(rows[cut] for rows in frames)), final.scorer.hmm.topology.stride
    search = final.search(frames)
    path = search.best_path()
    lattice, said = Lattice(search, int(path.bounds[-1])), [word.number for word in path.words()]
    confidences = lattice.confidences(path.words())
    coarse = replace(path, bounds=np.minimum(stride * path.bounds, len(frames.cepstra)))
    path = final.timed(path, frames) or coarse
    sentences = list(dict.fromkeys(map(homophones.settled, [said, *lattice.sentences(nbest)])))
    words = [
        Span(*word[:2], number) for word, number in zip(path.words(), sentences[0], strict=True)
    ]
    # A recording may break off inside a word; its phones go with it.
    phones = [span for span in path.phones() if words and span.end <= words[-1].end]

    def moved(spans: list[Span]) -> list[Span]:
        return [Span(start + cut.start, end + cut.start, number) for start, end, number in spans]

    return _Heard(moved(words), moved(phones), confidences, sentences[:nbest])
