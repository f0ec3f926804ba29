"""`align`: the times of a transcript's words and phones."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from phonokern.alignment.aligning import align_utterance
from phonokern.alignment.model import Aligner, check_phone_count
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import check_output, write_output
from phonokern.core.parallel import workers
from phonokern.core.types import StrPath
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.records import Recording
from phonokern.corpus.segments import segment_of
from phonokern.formats.labels import label_format
from phonokern.formats.records import Annotation, Lexicon
from phonokern.lexicon.coverage import drop_short_utterances
from phonokern.lexicon.dictionary import RuleSource
from phonokern.lexicon.warnings import warn_of_spelling
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks import align_checks
from phonokern.tasks.align_checks import Check, doubtful, dump_checks
from phonokern.tasks.align_input import words_of
from phonokern.tasks.align_tiers import timeline_of
from phonokern.tasks.labelling import Labelling, Results, annotation_of
from phonokern.tasks.model import SpeechModel, as_model, lexicon_for
from phonokern.tasks.results import CONFIDENCE_TABLE


@dataclass
class Alignments(Results):
    """What `align` returns: `Results` in which every word and phone has a confidence.

    Attributes
    ----------
    confidences : dict of str to float
        The mean confidence of each recording's phones, by the recording's name.
    checks : list of Check
        The places to check, the most urgent first.
    """

    confidences: dict[str, float] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)

    @property
    def flagged(self) -> set[str]:
        """The recordings in which all or part of the transcript does not match the audio."""
        return {check.recording for check in self.checks if check.kind == align_checks.MISMATCH}

    @property
    def annotation(self) -> Annotation:
        """The result, where one recording was aligned."""
        if len(self.annotations) != 1:
            reasons = "".join(f"\n{problem}" for problem in self.problems)
            raise PhonokernError(f"there are {len(self.annotations)} results, not one{reasons}")
        return next(iter(self.annotations.values()))


@takes_encoding
def align(
    model: StrPath | SpeechModel,
    corpus: CorpusSource,
    out: StrPath | None = None,
    *,
    text: str | Annotation | None = None,
    rate: int | None = None,
    lexicon: StrPath | Lexicon | None = None,
    g2p: RuleSource | None = None,
    format: str = "textgrid",
    check_tier: bool = False,
    report: StrPath | None = None,
    keep: bool = True,
    tier: TierOption = None,
    encoding: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Alignments:
    """Find the times of the words and phones in each recording's transcript.

    Parameters
    ----------
    model : path or SpeechModel
        A model that has an aligner.
    corpus : path, Corpus, Audio or ndarray
        A corpus in any layout, one audio file, or samples in memory; see `read_corpus`.
    out : path, optional
        The folder for each recording's labels and confidences, and for `check.csv`. By default
        nothing is written.
    text : str or Annotation, optional
        The transcript or tiers of a single recording.
    rate : int, optional
        The sample rate of an array, in Hz.
    lexicon : path or dict, optional
        A dictionary to use in place of the model's.
    g2p : path or mapping, optional
        Spelling-to-sound rules for the words that no dictionary lists; see docs/words.md.
    format : str, default="textgrid"
        The format of the label files; docs/formats.md lists them.
    check_tier : bool, default=False
        Whether to add a tier of the places to check. The format must have tiers.
    report : path, optional
        An HTML page to write, which shows the alignments.
    keep : bool, default=True
        Whether to return the annotations. If not, and with no `report`, recordings whose results
        in `out` are up to date are skipped.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The number of threads; by default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler whose workers share the recordings.

    Returns
    -------
    Alignments
        The word and phone tiers, their confidences, the places to check, the files written, and
        the recordings that were left out, with the reasons.

    Raises
    ------
    PhonokernError
        If the model has no aligner, the input is unusable or the options do not fit together.
    """
    model, results = as_model(model), Alignments()
    words = lexicon_for(model, lexicon, g2p)
    source = read_corpus(corpus, text=text, rate=rate, tier=tier)
    if check_tier and not label_format(format).tiered:
        raise PhonokernError(f"the format {format} has no tiers, so none for what to check")
    listing = None if out is None else Path(out, align_checks.LIST_NAME)
    with workers(jobs, scheduler):
        stamp = ascii((model.digest(), (lexicon or g2p) and words, check_tier)) if out else ""
        keep |= report is not None
        warn_of_spelling(source, words, lexicon)
        usable = drop_short_utterances(source, words)
        run = Labelling(
            usable,
            model.rate,
            results,
            out,
            format,
            stamp,
            keep,
            task="align",
            table=CONFIDENCE_TABLE,
            adapts=False,
        )
        for path in filter(None, (listing, report)):
            check_output(path)
        if out is not None:
            _note_finished(run, out, results)
        work = _AlignmentContext(model, Vocabulary(model.aligner.labels, words), run, check_tier)
        for recording, (annotation, checks) in run.each(_align_recording, work, title="Aligning"):
            run.deliver(recording, annotation, dump_checks(checks))
            _note(results, checks)
    results.checks = align_checks.ranked(results.checks)
    if listing and (results.paths or listing.exists()):
        write_output(listing, dump_checks(results.checks))
    align_checks.warn(results.checks, listing)
    if report and results.annotations:
        from phonokern.tasks.report import write_report  # slow to import

        write_report(report, run.corpus, results.annotations)
    return results


def _note_finished(run: Labelling, out: StrPath, results: Alignments) -> None:
    """A recording that is not aligned again still has its places on the list."""
    waiting = {recording.name for recording in run.todo}
    for name in [name for name in results.paths if name not in waiting]:
        _note(results, list(align_checks.read_checks(Path(out, name + CONFIDENCE_TABLE), name)))


def _note(results: Alignments, checks: list[Check]) -> None:
    results.confidences[checks[0].recording] = checks[0].confidence
    results.checks += doubtful(checks)


class _AlignmentContext:
    """What all recordings share. Their words are looked up first, as they may bring new phones."""

    def __init__(
        self,
        model: SpeechModel,
        vocabulary: Vocabulary,
        run: Labelling,
        check_tier: bool,
    ) -> None:
        for recording in run.corpus.recordings if run.todo else ():
            for utterance in recording.utterances:
                words_of(utterance, vocabulary)
        check_phone_count(vocabulary.phones)
        self.aligner: Aligner = model.aligner
        self.refiner = model.aligner.refiner(vocabulary.phones)
        self.vocabulary = vocabulary
        self.check_tier = check_tier


def _align_recording(
    recording: Recording, work: _AlignmentContext
) -> tuple[Annotation, list[Check]]:
    """The tiers, and every confidence, beginning with the recording's own."""
    tiers, checks = [], []
    for one in recording.utterances:
        words, pronunciations = words_of(one, work.vocabulary)
        features = work.aligner.front_end.read(segment_of(recording, one))
        pieces = align_utterance(work.aligner, work.refiner, features, pronunciations)
        if len(recording.utterances) == 1 and all(piece.crowded for piece in pieces):
            raise FileError(recording.path, "the transcript has more phones than there is time for")
        timeline = timeline_of(pieces, words, work.vocabulary.phones, one, features.clock)
        tiers.append(timeline.tiers())
        checks += [
            Check(recording.name, one.speaker, start, end, kind, label, confidence or 0.0)
            for kind, rows in timeline.notes.items()
            for start, end, label, confidence in rows
        ]
    checks.sort(key=lambda check: check.start)
    mean = fmean([check.confidence for check in checks if check.kind == align_checks.PHONE] or [0])
    speakers = ", ".join(dict.fromkeys(one.speaker for one in recording.utterances))
    whole = 0.0, recording.duration, align_checks.RECORDING, "", round(mean, 3)
    annotation = annotation_of(recording, tiers)
    if work.check_tier:
        extra = align_checks.check_tier(doubtful(checks))
        annotation = replace(annotation, tiers=(*annotation.tiers, extra))
    return annotation, [Check(recording.name, speakers, *whole), *checks]
