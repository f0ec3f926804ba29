"""Find everything that is wrong with a corpus, in one pass."""

from dataclasses import dataclass

from phonokern.core.data_frames import DataFrame, data_frame
from phonokern.core.encoding import takes_encoding
from phonokern.core.errors import FileError, Problem
from phonokern.core.parallel import parallel_map, workers
from phonokern.core.types import Seconds, StrPath
from phonokern.corpus import checks
from phonokern.corpus.read import CorpusSource, TierOption, read_corpus
from phonokern.corpus.tier_uses import TierUse, tier_uses
from phonokern.formats.lexicon import read_lexicon
from phonokern.formats.records import Annotation, Lexicon
from phonokern.lexicon import coverage
from phonokern.lexicon.coverage import UnknownToken
from phonokern.lexicon.dictionary import Dictionary, RuleSource, prepare_dictionary, wrap_folded
from phonokern.lexicon.warnings import spelling_warnings
from phonokern.tasks.model import SpeechModel, as_model


@dataclass(frozen=True)
class CheckReport:
    """What `check` found. Printing it gives the command's report.

    Attributes
    ----------
    recordings : int
        The number of usable recordings, which the next three figures describe.
    timed_recordings : int
        How many of them have phone times.
    speakers : int
        The number of their speakers.
    seconds : float
        The total length of their utterances.
    problems : tuple of Problem
        Faults that leave a file, line or utterance out of training and alignment.
    warnings : tuple of Problem
        Faults that leave nothing out, such as clipping and mixed sample rates.
    unknown_words : tuple of UnknownToken
        Words that the dictionary lacks, commonest first.
    unknown_phones : tuple of UnknownToken
        Phones that the model lacks, commonest first; empty if no model was given.
    words_checked : bool
        Whether there was a dictionary to look words up in.
    tiers : tuple of TierUse
        How the tiers were read.
    """

    recordings: int
    timed_recordings: int
    speakers: int
    seconds: Seconds
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    unknown_words: tuple[UnknownToken, ...]
    unknown_phones: tuple[UnknownToken, ...]
    words_checked: bool
    tiers: tuple[TierUse, ...] = ()

    def to_pandas(self) -> DataFrame:
        """A row for each problem, warning, unknown word and unknown phone, with its place."""
        rows: list[tuple] = []
        for kind, faults in ("problem", self.problems), ("warning", self.warnings):
            rows += [(kind, one.cause, 1, str(one.path), one.line) for one in faults]
        for kind, tokens in ("word", self.unknown_words), ("phone", self.unknown_phones):
            rows += [(f"unknown {kind}", t.name, t.uses, str(t.path), t.line) for t in tokens]
        return data_frame(rows, ("kind", "text", "count", "path", "line"))

    def __str__(self) -> str:
        lines = [
            f"Usable: {self.recordings:,} recording(s), {self.timed_recordings:,} with phone "
            f"times; {self.speakers:,} speaker(s); {self.seconds / 60:,.1f} minutes."
        ]
        if self.tiers:
            lines += ["", "How the tiers were read; --tier changes it:"]
            lines += [f"  {use}" for use in self.tiers]
        sections = {
            "Problems, which leave files out": list(map(str, self.problems)),
            "Warnings": list(map(str, self.warnings)),
            "Unknown words; correct them or add them to the dictionary, or they are guessed": (
                list(map(_line, self.unknown_words))
            ),
            "Phones that the model lacks; use the model's in the dictionary, or train again": (
                list(map(_line, self.unknown_phones))
            ),
        }
        for title, rows in sections.items():
            if rows:
                lines += ["", f"{title} ({len(rows):,}):", *(f"  {row}" for row in rows)]
        if not any(sections.values()):
            lines += [""] * bool(self.tiers) + ["No problems found."]
        if not self.words_checked:
            lines += ["", "Words were not looked up; give a dictionary or a model for that."]
        return "\n".join(lines)


@takes_encoding
def check(
    corpus: CorpusSource,
    lexicon: StrPath | Lexicon | None = None,
    model: StrPath | SpeechModel | None = None,
    *,
    g2p: RuleSource | None = None,
    text: str | Annotation | None = None,
    tier: TierOption = None,
    rate: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> CheckReport:
    """Decode every recording and look up every word, to find all of a corpus's faults at once.

    No file is changed.

    Parameters
    ----------
    corpus : path, Corpus, Audio or ndarray
        The corpus, in any form that `read_corpus` takes.
    lexicon : str or Path or Lexicon, optional
        The dictionary to look words up in. By default it is the model's, or else the corpus's own.
    model : path or SpeechModel, optional
        A speech model's file, "english" or "any". With it, phones that the model lacks and audio
        whose sample rate is too low for it are reported too.
    g2p : path or mapping, optional
        Spelling-to-sound rules for the words that no dictionary lists; see docs/words.md.
    text : str or Annotation, optional
        The transcript or tiers of a single recording.
    tier : str or sequence of str, optional
        The tiers to read, as for `read_corpus`.
    rate : int, optional
        The sample rate of an array, in Hz.
    encoding : str, optional
        The code page of text files that are not Unicode, such as "cp1252".
    jobs : int, optional
        The most cores to use; by default, all of them.

    Returns
    -------
    CheckReport
        The size of the usable corpus, and every problem, warning and unknown word.

    Raises
    ------
    PhonokernError
        If the corpus as a whole, or the model, cannot be read.
    """
    found = read_corpus(corpus, text=text, tier=tier, rate=rate, warn=False)
    problems: list[Problem] = []
    phones, folded = None, prepare_dictionary(found.lexicon or {})
    if model:
        phones, folded, rate = _model_inventory(model)
        found = checks.drop_narrowband(found, rate)
    try:
        if lexicon is not None:
            entries = lexicon if isinstance(lexicon, dict) else read_lexicon(lexicon, problems)
            folded = folded.replaced_by(prepare_dictionary(entries))
    except FileError as error:
        problems.append(error.problem)
        folded = Dictionary()
    folded = prepare_dictionary(folded, g2p)
    kept = coverage.drop_short_utterances(found, folded)
    problems += kept.problems
    warnings, usable = checks.mixed_rate_warnings(found), []
    warnings += spelling_warnings(found, folded, lexicon)
    warnings += [warning for recording in found.recordings for warning in recording.warnings]
    with workers(jobs):
        checked = list(parallel_map(checks.check_audio, kept.recordings, title="Reading audio"))
    warnings += checks.narrow_band_warnings(kept.recordings, (one.is_upsampled for one in checked))
    for recording, audio in zip(kept.recordings, checked, strict=True):
        problems += audio.problems
        warnings += audio.warnings
        if len(audio.problems) < len(recording.utterances):
            usable.append(recording)

    utterances = [utterance for recording in usable for utterance in recording.utterances]
    return CheckReport(
        recordings=len(usable),
        timed_recordings=sum(any(one.phones for one in r.utterances) for r in usable),
        speakers=len({name for one in utterances for name in dict(one.turns) or [one.speaker]}),
        seconds=sum(utterance.end - utterance.start for utterance in utterances),
        problems=tuple(sorted(problems, key=lambda problem: (problem.path, problem.line or 0))),
        warnings=tuple(warnings),
        unknown_words=tuple(coverage.unknown_words(found, folded) if folded else ()),
        unknown_phones=tuple(coverage.unknown_phones(found, folded, phones) if phones else ()),
        words_checked=bool(folded),
        tiers=tier_uses(found.recordings),
    )


def _model_inventory(model: StrPath | SpeechModel) -> tuple[list[str], Dictionary, int]:
    """The phones, dictionary and lowest rate. The starter can place any phone, so it lists none."""
    model = as_model(model, encoder=False)
    return [] if model.is_starter else model.phones, wrap_folded(model.lexicon), model.lowest_rate


def _line(missing: UnknownToken) -> str:
    place = f"{missing.path}, line {missing.line}" if missing.line else missing.path
    return f"{missing.uses:>5}  {missing.name:<20}  first in {place}"
