"""Find everything that is wrong with a corpus, in one pass."""

from dataclasses import dataclass
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.core.parallel import parallel_map, workers
from phonokern.core.types import Seconds, StrPath
from phonokern.corpus import checks
from phonokern.corpus.read import read_corpus
from phonokern.corpus.records import Corpus
from phonokern.formats.lexicon import read_lexicon
from phonokern.formats.model_file import read_model
from phonokern.formats.records import Lexicon, Pronunciation
from phonokern.lexicon import coverage
from phonokern.lexicon.coverage import UnknownToken
from phonokern.lexicon.dictionary import fold_lexicon


@dataclass(frozen=True)
class CheckReport:
    recordings: int  # those that can be used, which the next three figures describe
    timed_recordings: int
    speakers: int
    seconds: Seconds
    problems: tuple[Problem, ...]  # each leaves something out of training and alignment
    warnings: tuple[Problem, ...]
    unknown_words: tuple[UnknownToken, ...]
    unknown_phones: tuple[UnknownToken, ...]
    words_checked: bool

    def __str__(self) -> str:
        lines = [
            f"Usable: {self.recordings:,} recording(s), {self.timed_recordings:,} with phone "
            f"times; {self.speakers:,} speaker(s); {self.seconds / 60:,.1f} minutes."
        ]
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
            lines.append("No problems found.")
        if not self.words_checked:
            lines += ["", "Words were not looked up; give a dictionary or a model for that."]
        return "\n".join(lines)


def check(
    corpus: StrPath | Corpus,
    lexicon: StrPath | Lexicon | None = None,
    model: StrPath | None = None,
    *,
    jobs: int | None = None,
) -> CheckReport:
    """Decode every recording and look up every word, changing nothing.

    Words are looked up in `lexicon`, or else the model's dictionary, or else the corpus's own.
    """
    found = read_corpus(corpus, need="text")
    problems: list[Problem] = []
    phones, entries = None, found.lexicon
    if model:
        phones, entries, rate = _model_inventory(Path(model))
        found = checks.drop_narrowband(found, rate)
    try:
        if lexicon is not None:
            entries = lexicon if isinstance(lexicon, dict) else read_lexicon(lexicon, problems)
    except FileError as error:
        problems.append(error.problem)
        entries = None
    folded = fold_lexicon(entries or {})
    screened = coverage.drop_short_utterances(found, folded)
    problems += screened.problems
    warnings, usable = checks.mixed_rate_warnings(found), []
    with workers(jobs):
        warnings += checks.upsampling_warnings(screened.recordings)
        heard = parallel_map(checks.check_audio, screened.recordings, title="Reading audio")
        for recording, (faults, doubts) in zip(screened.recordings, heard, strict=True):
            problems += faults
            warnings += doubts
            if len(faults) < len(recording.utterances):
                usable.append(recording)
    utterances = [utterance for recording in usable for utterance in recording.utterances]
    return CheckReport(
        recordings=len(usable),
        timed_recordings=sum(any(one.phones for one in r.utterances) for r in usable),
        speakers=len({utterance.speaker for utterance in utterances}),
        seconds=sum(utterance.end - utterance.start for utterance in utterances),
        problems=tuple(sorted(problems, key=lambda problem: (problem.path, problem.line or 0))),
        warnings=tuple(warnings),
        unknown_words=tuple(coverage.unknown_words(found, folded) if folded else ()),
        unknown_phones=tuple(coverage.unknown_phones(found, folded, phones) if phones else ()),
        words_checked=bool(folded),
    )


def _model_inventory(path: Path) -> tuple[list[str], Lexicon, int]:
    metadata, _ = read_model(path, "speech")
    try:
        lexicon = {
            word: [Pronunciation(tuple(phones), weight) for phones, weight in variants]
            for word, variants in metadata["lexicon"].items()
        }
        return list(metadata["phones"]), lexicon, int(metadata["features"]["rate"])
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise FileError(path, "the model's phones, dictionary or settings are damaged") from None


def _line(missing: UnknownToken) -> str:
    place = f"{missing.path}, line {missing.line}" if missing.line else missing.path
    return f"{missing.uses:>5}  {missing.name:<20}  first in {place}"
