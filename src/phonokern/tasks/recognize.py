"""`recognize`: the words or phones of recordings that have no transcript."""

from dataclasses import dataclass, field
from pathlib import Path

from phonokern.asr.decoding import DecodingRequest
from phonokern.asr.language_cache import file_digest
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import workers
from phonokern.core.types import StrPath
from phonokern.corpus.checks import warn_of_unmarked_stretches
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.formats.records import Lexicon, NgramModel
from phonokern.formats.table import dump_csv
from phonokern.lexicon.coverage import drop_short_utterances
from phonokern.tasks.drafts import Drafting
from phonokern.tasks.labelling import Labelling
from phonokern.tasks.model import SpeechModel, as_model, lexicon_for
from phonokern.tasks.results import NBEST_TABLE
from phonokern.tasks.second_pass import SecondPass
from phonokern.tasks.tier_results import Results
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
    diarize: bool = True,
    speakers: int | None = None,
    voices: StrPath | None = None,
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
        A dictionary to use in place of the model's. Only its words are then recognised.
    lm : str, path or NgramModel, optional
        An ARPA language model to use in place of the model's. Only its words are then recognised.
    phones : bool, default=False
        Recognise phones alone, with no dictionary.
    nbest : int, default=0
        Also list this many sentences, in `<name>.nbest.csv` if there is an `out`.
    second_pass : bool, default=False
        Let the segment classifier choose between words that differ in one phone.
    acoustic : str, optional
        "gmm" for the Gaussians that every recogniser holds. By default, its own acoustic model.
    diarize : bool, default=True
        Whether to find the speakers of a recording over 40 s that has no tiers, and to write drafts
        of utterances; see docs/recognising.md. `speakers` or `voices` does so for shorter ones too.
    speakers : int, optional
        How many people speak in each recording. By default the number is found.
    voices : str or path, optional
        A speaker model that `enroll` wrote. Those whom it knows get their names.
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
    model, results = as_model(model, encoder=False), Recognition()
    drafting = Drafting(diarize, speakers, voices, format, tier)
    recognizer, classifier = model.recognizer, model.classifier if second_pass else None
    recognizer.scorer_for(acoustic)  # refuses one that the model lacks
    words = None if lexicon is None else lexicon_for(model, lexicon)
    request = DecodingRequest(recognizer, acoustic, model.lexicon, words, lm, phones)
    if second_pass and request.is_open:
        raise PhonokernError(
            "the second pass chooses between a dictionary's words, and this model spells its "
            "words; give --lm or --lexicon too"
        )
    with workers(jobs, scheduler):
        corpus = drop_short_utterances(read_corpus(corpus, need="audio", tier=tier, rate=rate))
        warn_of_unmarked_stretches([one for one in corpus.recordings if not drafting.searches(one)])
        sources = model.digest(), words, _digest(lm)
        stamp = ascii((sources, phones, nbest, second_pass, acoustic, drafting.stamp))
        table = NBEST_TABLE if nbest else None
        run = Labelling(
            corpus, model.rate, results, out, format, stamp, keep, task="recognize", table=table
        )
        if not run.todo:
            return results
        drafting.find_speakers(run)
        decoder, vocabulary = request.decoder(run.speakers())
        second = None
        if classifier:
            warps = classifier.speaker_warps(run.corpus.recordings)
            second = SecondPass(classifier, warps, vocabulary.lexicon)
        how = Transcriber(decoder, None if phones else vocabulary.phones, nbest, second)
        for recording, (annotation, ranked) in run.each(transcribe, how, title="Recognising"):
            if nbest and keep:
                results.alternatives[recording.name] = ranked
            run.deliver(
                *drafting.with_drafts(recording, annotation),
                dump_csv(Alternative._fields, ranked, bom=True),
            )
    return results


def _digest(lm: StrPath | NgramModel | None) -> object:
    if isinstance(lm, NgramModel):
        return lm.vocabulary, [a.tobytes() for ngrams in lm.orders for a in vars(ngrams).values()]
    return lm and file_digest(Path(lm))
