"""`recognize`: the words or phones of recordings that have no transcript."""

from dataclasses import dataclass, field
from pathlib import Path

from phonokern.asr.decoder import adapted_decoder
from phonokern.asr.language import Language
from phonokern.asr.language_cache import cached_language, file_digest
from phonokern.asr.recognizer import Recognizer
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import workers
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.words import is_noise, is_silence
from phonokern.formats.arpa import read_arpa
from phonokern.formats.records import Lexicon, NgramModel
from phonokern.formats.table import dump_csv
from phonokern.lexicon.coverage import drop_short_utterances
from phonokern.ngram.kneser_ney import with_words
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks.labelling import Labelling, Results
from phonokern.tasks.model import SpeechModel, as_model, lexicon_for
from phonokern.tasks.results import NBEST_TABLE
from phonokern.tasks.second_pass import SecondPass
from phonokern.tasks.transcribing import Alternative, Transcriber, transcribe

_MOST_ALTERNATIVES = 1000


@dataclass
class Recognition(Results):
    """The result of `recognize`.

    Attributes
    ----------
    annotations, paths, problems
        As in `Results`.
    alternatives : dict of str to list of Alternative
        The n-best list of each recording, if one was asked for.
    """

    alternatives: dict[str, list[Alternative]] = field(default_factory=dict)


@takes_encoding
def recognize(
    model: StrPath | SpeechModel,
    corpus: CorpusSource,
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
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Recognition:
    """Recognise the words or phones of each recording. No transcript is read.

    Parameters
    ----------
    model : str, path or SpeechModel
        A model with a recogniser.
    corpus : path, Corpus, Audio or ndarray
        The recordings.
    out : str or path, optional
        A folder for one label file for each recording.
    lexicon : str, path or Lexicon, optional
        A dictionary to use in place of the model's.
    lm : str, path or NgramModel, optional
        An ARPA language model to use in place of the model's.
    phones : bool, default=False
        Recognise phones alone, with no dictionary.
    nbest : int, default=0
        Also list this many sentences, in `<name>.nbest.csv` if there is an `out`.
    second_pass : bool, default=False
        Let the segment classifier choose between words that differ in one phone.
    acoustic : str, optional
        "gmm" for the Gaussians that every recogniser holds. By default, its own acoustic model.
    format : str, default="textgrid"
        The format of the label files.
    keep : bool, default=True
        If false, only paths and problems are returned, and results that are up to date are skipped.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.
    scheduler : str, optional
        The address of a Dask scheduler whose workers do the work.

    Returns
    -------
    Recognition
        The tiers of each recording, with a confidence for each word.
    """
    if not 0 <= nbest <= _MOST_ALTERNATIVES:
        raise PhonokernError(f"nbest must be from 0 to {_MOST_ALTERNATIVES}, not {nbest}")
    if phones and second_pass:
        raise PhonokernError("the second pass chooses between words, so not with --phones")
    model, results = as_model(model), Recognition()
    recognizer, classifier = model.recognizer, model.classifier if second_pass else None
    scorer = recognizer.scorer_for(acoustic)
    vocabulary = Vocabulary(recognizer.phones, lexicon_for(model, lexicon))
    with workers(jobs, scheduler):
        corpus = drop_short_utterances(read_corpus(corpus, need="audio", tier=tier, rate=rate))
        sources = model.digest(), lexicon and vocabulary.lexicon, _digest(lm)
        stamp = ascii((sources, phones, nbest, second_pass, acoustic))
        table = NBEST_TABLE if nbest else None
        run = Labelling(
            corpus, model.rate, results, out, format, stamp, keep, task="recognize", table=table
        )
        if not run.todo:
            return results
        language = _language(recognizer, vocabulary, lm, phones)
        language = language.with_ties_broken(recognizer.word_ngrams)
        if not phones and (lexicon or lm):
            _tell_mismatches(recognizer, vocabulary, language)
        decoder, transforms = adapted_decoder(
            recognizer, scorer, language, vocabulary.stand_ins, run.speakers()
        )
        second = None
        if classifier:
            warps = classifier.speaker_warps(run.corpus.recordings)
            second = SecondPass(classifier, warps, vocabulary.lexicon)
        how = Transcriber(
            recognizer,
            decoder,
            transforms,
            None if phones else vocabulary.phones,
            nbest,
            second,
        )
        for recording, (annotation, ranked) in run.each(transcribe, how, title="Recognising"):
            if nbest and keep:
                results.alternatives[recording.name] = ranked
            run.deliver(recording, annotation, dump_csv(Alternative._fields, ranked, bom=True))
    return results


def _tell_mismatches(recognizer: Recognizer, vocabulary: Vocabulary, language: Language) -> None:
    """A dictionary or language model that is meant for another gives nonsense and no error."""
    heard = set(language.words)
    words = [word for word in vocabulary.lexicon if not (is_noise(word) or is_silence(word))]
    if lost := [word for word in words if word not in heard]:
        log.warning(
            f"{len(lost):,} of the dictionary's {len(words):,} words, such as "
            f"{', '.join(lost[:5])}, cannot be recognised: the language model lacks them, or "
            "their phones are unknown to the model"
        )
    if foreign := vocabulary.phones[len(recognizer.phones) :]:
        log.warning(
            f"{len(foreign):,} of the dictionary's phones, such as {', '.join(foreign[:5])}, were "
            "not in the training speech, so the most similar ones stand in for them"
        )


def _digest(lm: StrPath | NgramModel | None) -> object:
    if isinstance(lm, NgramModel):
        return lm.vocabulary, [a.tobytes() for ngrams in lm.orders for a in vars(ngrams).values()]
    return lm and file_digest(Path(lm))


def _language(
    recognizer: Recognizer, vocabulary: Vocabulary, lm: StrPath | NgramModel | None, phones: bool
) -> Language:
    if lm is None:
        lm = (
            recognizer.phone_ngrams
            if phones
            else with_words(recognizer.word_ngrams, vocabulary.lexicon)
        )
    if phones:
        return Language.of_phones(
            recognizer.phones, lm if isinstance(lm, NgramModel) else read_arpa(lm)
        )
    if isinstance(lm, NgramModel):
        return Language.of_words(vocabulary, lm)
    return cached_language(vocabulary, Path(lm))
