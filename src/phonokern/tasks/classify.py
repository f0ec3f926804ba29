"""`classify`: label the given intervals of each recording, or finish a coding of the user's."""

from pathlib import Path

from phonokern.classification.coding import Coding
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import check_folder, check_output, stamped, write_output
from phonokern.core.parallel import workers
from phonokern.core.types import StrPath
from phonokern.corpus.read import CorpusSource, TierOption
from phonokern.corpus.records import Corpus
from phonokern.formats.model_file import check_model_output
from phonokern.formats.records import Annotation, Interval
from phonokern.formats.table import dump_csv
from phonokern.tasks.classify_coding import (
    coded_recordings,
    finish_coding,
    learned_model,
    with_coding_tier,
)
from phonokern.tasks.classify_phones import label_phones, times_alone
from phonokern.tasks.classify_results import Classification, LabelledSegment
from phonokern.tasks.labelling import Labelling, annotation_of
from phonokern.tasks.measure_table import add_labels, read_columns
from phonokern.tasks.model import KIND, SpeechModel, as_model
from phonokern.tasks.timed_corpus import LabelSource, timed_corpus

TABLE_NAME = "segments.csv"
_STAMP = "classify"
_AUTO = "_auto"  # ends the name of the tier and column that finish a coding

_Labels = dict[tuple[str, str], list[Interval]]  # by recording and speaker


@takes_encoding
def classify(
    model: StrPath | SpeechModel | None,
    corpus: CorpusSource,
    out: StrPath | None = None,
    *,
    labels: LabelSource = None,
    learn: str | None = None,
    tokens: str | None = None,
    encoder: StrPath | None = None,
    save: StrPath | None = None,
    table: StrPath | None = None,
    acoustic: str | None = None,
    format: str = "textgrid",
    text: str | Annotation | None = None,
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Classification:
    """Label the intervals of the `phones` tiers, or the uncoded tokens of a coding.

    Parameters
    ----------
    model : str, path, SpeechModel or None
        A model with a classifier, or with a recogniser if `acoustic` is given. None with `learn`.
    corpus : path, Corpus, Audio or ndarray
        Recordings with timed intervals, in any form that `read_corpus` takes.
    out : str or path, optional
        A folder for one label file for each recording, and the probabilities in segments.csv.
    labels : path or Results, optional
        A folder of results to take the tiers from, or what `align` or `recognize` returned.
    learn : str, optional
        The name of a tier on which some tokens are coded. The others get their codes on a new tier,
        whose name ends in "_auto".
    tokens : str, optional
        With `learn`, the phones that are tokens, such as "t / vowel _ vowel". By default the tokens
        are the tier's labelled intervals, and "?" marks one that is still to be coded.
    encoder : str or path, optional
        With `learn`, the pretrained encoder, as for `train`.
    save : str or path, optional
        With `learn`, where to save the model, which remembers the tier and the tokens.
    table : str or path, optional
        A table that `measure` wrote. It gains columns for the label and its probability.
    acoustic : str, optional
        Let the frame scores of this acoustic model decide, in place of the segment classifier.
    format : str, default="textgrid"
        The format of the label files.
    text : Annotation, optional
        The tiers of a single recording, such as samples in memory.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The cores to use. By default, all.

    Returns
    -------
    Classification
    """
    if (model is None) == (learn is None):
        raise PhonokernError("give either a model, or with --learn the tier to learn from")
    if learn is None and any(one is not None for one in (tokens, encoder, save)):
        raise PhonokernError("--tokens, --encoder and --save go with --learn")
    loaded = None if model is None else as_model(model, encoder=False)
    coding = loaded.coding if loaded else Coding(str(learn), tokens)
    if coding and acoustic:
        raise PhonokernError("--acoustic labels phones, and cannot apply a coding")
    _check_outputs(out, labels, table, save)
    results = Classification()
    with workers(jobs):
        if coding and (labels is not None or not isinstance(corpus, Corpus)):  # tiers are read
            tier = with_coding_tier(tier, coding, learning=loaded is None)
        timed = timed_corpus(corpus, labels, text=text, tier=tier, rate=rate)
        if coding:
            coded = coded_recordings(coding, timed)
            loaded = loaded or learned_model(coding, coded, encoder, save, results)
        else:
            original, timed = timed, times_alone(timed, elan=format.lower() == "eaf")
        assert loaded is not None
        run = Labelling(timed, loaded.rate, results, out, format, stamp="", keep=True, task=_STAMP)
        name = coding.tier + _AUTO if coding else "phones"
        if coding:
            found = finish_coding(run, loaded.classifier, coded, name, results)
        else:
            found = label_phones(run, loaded, acoustic, original, results)
        by_speaker: _Labels = {}
        for recording, tiers in found:
            run.deliver(recording, annotation_of(recording, tiers))
            for utterance, own in zip(recording.utterances, tiers, strict=True):
                by_speaker.setdefault((recording.name, utterance.speaker), []).extend(own[name])
    if out is not None and results.segments:
        rows = dump_csv(LabelledSegment._fields, results.segments, bom=True)
        write_output(Path(out) / TABLE_NAME, rows, replaceable=stamped(_STAMP), stamp=_STAMP)
    if table is not None and by_speaker:
        add_labels(Path(table), name if coding else "phone" + _AUTO, by_speaker)
    return results


def _check_outputs(
    out: StrPath | None, labels: LabelSource, table: StrPath | None, save: StrPath | None
) -> None:
    if out is not None:
        if isinstance(labels, str | Path) and Path(out).resolve() == Path(labels).resolve():
            raise PhonokernError(
                f"the results would replace the labels in {out}; name another folder"
            )
        check_folder(Path(out))
        check_output(Path(out) / TABLE_NAME, replaceable=stamped(_STAMP))
    if table is not None:
        read_columns(Path(table))
    if save is not None:
        check_model_output(save, KIND)
        if Path(save).exists() and not SpeechModel.load(save).coding:
            raise FileError(Path(save), "is a model of more than a coding; choose another name")
