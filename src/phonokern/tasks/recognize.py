"""`recognize`: the words or phones of recordings that have no transcript."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from phonokern.asr.adaptation import AdaptingPass, SpeakerTransform, speaker_transforms
from phonokern.asr.decoder import Decoder
from phonokern.asr.language import FINAL_PRUNING, SECOND_PRUNING, Language
from phonokern.asr.language_cache import cached_language, file_digest
from phonokern.asr.scorer import Scorer
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import workers
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus
from phonokern.corpus.words import is_noise, is_silence
from phonokern.formats.arpa import read_arpa
from phonokern.formats.records import Lexicon, NgramModel
from phonokern.formats.table import dump_csv
from phonokern.lexicon.coverage import drop_short_utterances
from phonokern.ngram.kneser_ney import with_words
from phonokern.search.graph import Expander
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks.classify import stored_classifier
from phonokern.tasks.labelling import Labelling, Results
from phonokern.tasks.model import SpeechModel, as_model, lexicon_for
from phonokern.tasks.results import NBEST_TABLE
from phonokern.tasks.second_pass import SecondPass
from phonokern.tasks.transcribing import Alternative, Transcriber, transcribe

_FIRST_PASS_SECONDS, _SECOND_PASS_SECONDS = 100, 400  # of each speaker
_MOST_ALTERNATIVES = 1000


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
    second_pass: bool = False,
    acoustic: str | None = None,
    format: str = "textgrid",
    keep: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Recognition:
    """Recognise each recording, and write the tiers under `out` if given. Reads no transcript.

    Each word has a confidence. `nbest` also lists that many sentences, in `<name>.nbest.csv`.
    `second_pass` lets the segment classifier choose between words that differ in one phone.
    With `keep=False` nothing is returned but paths and problems, and finished results are skipped.
    """
    if not 0 <= nbest <= _MOST_ALTERNATIVES:
        raise PhonokernError(f"nbest must be from 0 to {_MOST_ALTERNATIVES}, not {nbest}")
    if phones and second_pass:
        raise PhonokernError("the second pass chooses between words, so not with --phones")
    source, model, results = model, as_model(model), Recognition()
    judge = stored_classifier(model, source) if second_pass else None
    scorer = model.scorer_for(acoustic)
    vocabulary = Vocabulary(model.phones, lexicon_for(model, lexicon))
    with workers(jobs, scheduler):
        corpus = drop_short_utterances(read_corpus(corpus, need="audio"))
        sources = model.digest(), lexicon and vocabulary.lexicon, _digest(lm)
        stamp = ascii((sources, phones, nbest, second_pass, acoustic))
        table = NBEST_TABLE if nbest else None
        run = Labelling(
            corpus, model.settings, results, out, format, stamp, keep, task="recognize", table=table
        )
        if not run.todo:
            return results
        language = _language(model, vocabulary, lm, phones).with_ties_broken(model.word_ngrams)
        if not phones and (lexicon or lm):
            _tell_mismatches(model, vocabulary, language)
        final, profiles = _adapted(run, model, scorer, language, vocabulary)
        second = None
        if judge:
            second = SecondPass(
                judge, judge.speaker_warps(run.corpus.recordings), vocabulary.lexicon
            )
        how = Transcriber(
            model,
            final,
            profiles,
            None if phones else vocabulary.phones,
            nbest,
            second,
        )
        for recording, (annotation, ranked) in run.each(transcribe, how, title="Recognising"):
            if nbest and keep:
                results.alternatives[recording.name] = ranked
            run.deliver(recording, annotation, dump_csv(Alternative._fields, ranked, bom=True))
    return results


def _adapted(
    run: Labelling, model: SpeechModel, scorer: Scorer, language: Language, vocabulary: Vocabulary
) -> tuple[Decoder, dict[str, SpeakerTransform]]:
    """The listener for the last pass, and what two earlier ones have learned of each speaker."""
    first = Decoder.unadapted(model, language, vocabulary.stand_ins)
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
    profiles = speaker_transforms(
        run.corpus, run.todo, model.settings, model.system, first.expand.hmm, passes
    )
    return final, profiles


def _tell_mismatches(model: SpeechModel, vocabulary: Vocabulary, language: Language) -> None:
    """A dictionary or language model that is meant for another gives nonsense and no error."""
    heard = set(language.words)
    words = [word for word in vocabulary.lexicon if not (is_noise(word) or is_silence(word))]
    if lost := [word for word in words if word not in heard]:
        log.warning(
            f"{len(lost):,} of the dictionary's {len(words):,} words, such as "
            f"{', '.join(lost[:5])}, cannot be recognised: the language model lacks them, or "
            "their phones are unknown to the model"
        )
    if foreign := vocabulary.phones[len(model.phones) :]:
        log.warning(
            f"{len(foreign):,} of the dictionary's phones, such as {', '.join(foreign[:5])}, were "
            "not in the training speech, so the most similar ones stand in for them"
        )


def _digest(lm: StrPath | NgramModel | None) -> object:
    if isinstance(lm, NgramModel):
        return lm.vocabulary, [a.tobytes() for ngrams in lm.orders for a in vars(ngrams).values()]
    return lm and file_digest(Path(lm))


def _language(
    model: SpeechModel, vocabulary: Vocabulary, lm: StrPath | NgramModel | None, phones: bool
) -> Language:
    if lm is None:
        lm = model.phone_ngrams if phones else with_words(model.word_ngrams, vocabulary.lexicon)
    if phones:
        return Language.of_phones(model.phones, lm if isinstance(lm, NgramModel) else read_arpa(lm))
    if isinstance(lm, NgramModel):
        return Language.of_words(vocabulary, lm)
    return cached_language(vocabulary, Path(lm))
