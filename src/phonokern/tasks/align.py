"""`align`: the times of a transcript's words and phones."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from phonokern.alignment.anchored import AnchoredAligner
from phonokern.alignment.corrected_words import with_corrected_words
from phonokern.alignment.model import Aligner, check_phone_count
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import LockedFileError, check_output
from phonokern.core.parallel import workers
from phonokern.core.progress import log
from phonokern.core.types import StrPath
from phonokern.corpus.corrections import corrections_of, times_of
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.records import Corrections, Recording, Utterance
from phonokern.corpus.segments import segment_of
from phonokern.formats.labels import label_format
from phonokern.formats.records import Annotation, Lexicon
from phonokern.lexicon.coverage import drop_short_utterances
from phonokern.lexicon.dictionary import RuleSource
from phonokern.lexicon.warnings import warn_of_spelling
from phonokern.search.vocabulary import Vocabulary
from phonokern.tasks import align_checks
from phonokern.tasks.align_checks import Check, ConfidenceTable, read_table
from phonokern.tasks.align_input import words_of
from phonokern.tasks.align_list import CheckList, audio_path
from phonokern.tasks.align_places import checks_of
from phonokern.tasks.align_speakers import parted_by_speaker
from phonokern.tasks.align_tiers import timeline_of
from phonokern.tasks.diarize import Diarizer
from phonokern.tasks.labelling import Labelling, annotation_of
from phonokern.tasks.model import SpeechModel, as_model, lexicon_for
from phonokern.tasks.results import CONFIDENCE_TABLE
from phonokern.tasks.tier_results import Results

_REFERENCE_SUFFIXES = (".phn", ".wrd")


@dataclass
class Alignments(Results):
    """What `align` returns: `Results` in which every word and phone has a confidence.

    Attributes
    ----------
    confidences : dict of str to float
        The mean confidence of each recording's phones, by the recording's name.
    checks : list of Check
        The places worth opening in these recordings, the worst first.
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
    diarize: bool = False,
    speakers: int | None = None,
    voices: StrPath | None = None,
    format: str = "textgrid",
    check_tier: bool = False,
    afresh: bool = False,
    user_tiers: bool = True,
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
    model : "english", "any", path or SpeechModel
        The starter, for English or for any language, or a model that has an aligner.
    corpus : path, Corpus, Audio or ndarray
        A corpus in any layout, one audio file, or samples in memory; see `read_corpus`.
    out : path, optional
        The folder for each recording's labels and confidences, `check.csv` and `check.praat`. By
        default nothing is written.
    text : str or Annotation, optional
        The transcript or tiers of a single recording.
    rate : int, optional
        The sample rate of an array, in Hz.
    lexicon : path or dict, optional
        A dictionary to use in place of the model's.
    g2p : path or mapping, optional
        Spelling-to-sound rules for the words that no dictionary lists; see docs/words.md.
    diarize : bool, default=False
        Whether to find who says each word, where the transcript does not tell, and give each
        speaker tiers of their own. `speakers` and `voices` imply it.
    speakers : int, optional
        How many people speak in each recording. By default the number is found.
    voices : str or path, optional
        A speaker model that `enroll` wrote. Those whom it knows get their names.
    format : str, default="textgrid"
        The format of the label files; docs/formats.md lists them.
    check_tier : bool, default=False
        Whether to add a tier of the places to check. The format must have tiers.
    afresh : bool, default=False
        Whether to place every boundary, as when measuring accuracy. Otherwise those that the user
        has placed or corrected in the corpus's tiers are kept.
    user_tiers : bool, default=True
        Whether the files hold the user's own tiers after ours.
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
    source = with_corrected_words(read_corpus(corpus, text=text, rate=rate, tier=tier), words)
    if check_tier and not label_format(format).tiered:
        raise PhonokernError(f"the format {format} has no tiers, so none for what to check")
    if report:
        check_output(report)
    listing = None if out is None else CheckList(Path(out))
    diarizer = Diarizer.of(speakers, voices) if diarize or speakers or voices else None
    options = check_tier, afresh, user_tiers, diarizer and diarizer.stamp
    with workers(jobs, scheduler):
        # Only a dictionary or rules of the user's can change `words` beyond the model's digest.
        stamp = ascii((model.digest(), (lexicon or g2p) and words, options)) if out else ""
        keep |= report is not None
        warn_of_spelling(source, words, lexicon)
        usable = drop_short_utterances(source, words)
        run = Labelling(
            usable,
            model.lowest_rate,
            results,
            out,
            format,
            stamp,
            keep,
            task="align",
            table=CONFIDENCE_TABLE,
            adapts=False,
        )
        tables = {} if out is None else _finished(run, Path(out))
        kept = 0
        work = _AlignmentContext(model, Vocabulary(model.aligner.labels, words), run, afresh)
        for recording, (annotation, checks) in run.each(_align_recording, work, title="Aligning"):
            annotation, checks = parted_by_speaker(
                recording, annotation, checks, work.vocabulary.tokeniser, diarizer
            )
            if check_tier:
                extra = align_checks.check_tier(checks)
                annotation = replace(annotation, tiers=(*annotation.tiers, extra))
            table = ConfidenceTable(checks, audio_path(recording, Path(out)) if out else "")
            shown = recording if user_tiers else replace(recording, annotation=None)
            run.deliver(shown, annotation, table.dump() if out else b"")
            tables[recording.name] = table.places()
            kept += _count_kept(recording, annotation, work)
    results.confidences = {name: table.checks[0].confidence for name, table in tables.items()}
    results.checks = align_checks.ranked(c for table in tables.values() for c in table.checks)
    if kept:
        log.info(f"Kept {kept:,} of your own boundaries; --afresh would place them again")
    align_checks.warn(results.checks, listing.path if listing else None)
    if listing and (results.paths or listing.path.exists()):
        written = {name: table for name, table in tables.items() if name in results.paths}
        try:
            listing.write(written, script=format.lower() == "textgrid")
        except LockedFileError as error:
            results.problems.append(error.problem)
    if report and results.annotations:
        from phonokern.tasks.report import write_report  # slow to import

        write_report(report, run.corpus, results.annotations, results.checks, afresh=afresh)
    return results


def _finished(run: Labelling, out: Path) -> dict[str, ConfidenceTable]:
    """A recording that is not aligned again still has its places on the list."""
    waiting = {recording.name for recording in run.todo}
    return {
        one.name: read_table(out / (one.name + CONFIDENCE_TABLE), one.name)
        .places()
        ._replace(file=audio_path(one, out))
        for one in run.corpus.recordings
        if one.name in run.results.paths and one.name not in waiting
    }


class _AlignmentContext:
    """What all recordings share. Their words are looked up first, as they may bring new phones."""

    def __init__(
        self, model: SpeechModel, vocabulary: Vocabulary, run: Labelling, afresh: bool
    ) -> None:
        self.afresh = afresh
        for recording in run.corpus.recordings if run.todo else ():
            for utterance in recording.utterances:
                words_of(utterance, vocabulary)
                for phone in self.given(recording, utterance).phones:
                    vocabulary.number(phone.label)
        if run.todo:  # a starter has no phones until some words are looked up
            check_phone_count(vocabulary.phones)
        self.aligner: Aligner = model.aligner
        self.refiner = model.aligner.refiner(vocabulary.phones)
        self.vocabulary = vocabulary

    def given(self, recording: Recording, utterance: Utterance) -> Corrections:
        """The times to keep. Those in TIMIT's files are a reference to measure against."""
        suffix = utterance.times_source.suffix.lower() if utterance.times_source else ""
        if self.afresh or (suffix in _REFERENCE_SUFFIXES and not utterance.corrections):
            return Corrections()
        return corrections_of(recording, utterance)


def _align_recording(
    recording: Recording, work: _AlignmentContext
) -> tuple[Annotation, list[Check]]:
    """The tiers, and every confidence, beginning with the recording's own."""
    tiers, checks = [], []
    for one in recording.utterances:
        words, pronunciations = words_of(one, work.vocabulary)
        features = work.aligner.front_end.read(segment_of(recording, one))
        aligner = AnchoredAligner(work.aligner, work.refiner, work.vocabulary, one, features)
        given = work.given(recording, one)
        pieces, plan = aligner.align(words, pronunciations, given)
        if len(recording.utterances) == 1 and all(timed.piece.crowded for timed in pieces):
            raise FileError(recording.path, "the transcript has more phones than there is time for")
        labels = work.vocabulary.phones
        timeline = timeline_of(pieces, plan, words, labels, given, (recording, one))
        tiers.append(timeline.tiers())
        checks += checks_of(timeline, given, recording.name, recording.local_name(one.speaker))
    checks.sort(key=lambda check: check.start)
    mean = fmean([check.confidence for check in checks if check.kind == align_checks.PHONE] or [0])
    speakers = ", ".join(
        dict.fromkeys(recording.local_name(u.speaker) for u in recording.utterances)
    )
    whole = 0.0, recording.duration, align_checks.RECORDING, "", round(mean, 3)
    return annotation_of(recording, tiers), [Check(recording.name, speakers, *whole), *checks]


def _count_kept(recording: Recording, annotation: Annotation, work: _AlignmentContext) -> int:
    """Count the user's boundaries in a result, and name any that it could not keep."""
    found = times_of([row for tier in annotation.tiers for row in tier.intervals])
    given = {time for one in recording.utterances for time in work.given(recording, one).times}
    if lost := sorted(given - found):
        log.warning(
            f"{recording.name}: {len(lost):,} of your boundaries, the first at {lost[0]:.3f} s, "
            "could not be kept, as the transcript's words do not fit around them"
        )
    return len(given & found)
