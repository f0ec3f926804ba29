"""The mark on a draft, such as `we saw the boat [draft:0a0d]`, and how marked labels are read.

The four digits are a checksum of the words before them. The mark is plain text, so it outlasts any
program that saves the file, and it shows whether the words have been edited. Files hold these marks
for years, so the checksum may never change.
"""

import re
import unicodedata
import zlib
from dataclasses import replace

from phonokern.core.errors import Problem
from phonokern.corpus.corrections import CHECKED_TIER, times_of
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.elan_writing import with_labels_changed, with_only_tiers
from phonokern.formats.records import Annotation, Tier
from phonokern.formats.rttm import TURN_LABEL
from phonokern.formats.tiers import TIMED_ROLES, parse_tier_name
from phonokern.formats.watermark import are_recognised, own_times

DRAFT_ANNOTATOR = "phonokern draft"  # of a draft's tiers, and of any that held marks when read
EDIT_ADVICE = "correct their words, or delete the [draft:…] mark of those that are right"

_MARK = re.compile(r"[\s_]*\[draft:([0-9a-f]{4})\]")


def marked(text: str) -> str:
    """`text` with the mark of a draft."""
    return f"{text} [draft:{_checksum(text)}]"


def is_unedited(label: str) -> bool:
    """Whether `label` is a draft as it was written, or holds one that was merged with others."""
    *parts, after = _MARK.split(label)
    texts, checksums = parts[::2], parts[1::2]
    if len(texts) == 1:
        return _checksum(texts[0] + after) == checksums[0]
    return any(
        _checksum(" ".join(words[first:])) == checksum
        for words, checksum in zip(map(str.split, texts), checksums, strict=True)
        for first in range(len(words))
    )


def users_text(label: str) -> str:
    """What a person has written in `label`: nothing in an unedited draft, and never the mark."""
    if "[" not in label:
        return label
    if is_unedited(label):
        return ""
    return _MARK.sub("", label).replace(TURN_LABEL, "").strip()


def without_drafts(labels: Annotation) -> Annotation:
    """Leave only what a person has written in a label file.

    Parameters
    ----------
    labels : Annotation
        The file as it was read.

    Returns
    -------
    Annotation
        Unedited drafts and untranscribed turns have become empty annotations, and edited drafts
        have lost their marks. The recognised words and phones that came with drafts are gone.
    """
    tiers = [_unmarked(tier) for tier in labels.tiers]
    if not any(tier.annotator == DRAFT_ANNOTATOR for tier in tiers):
        return labels
    kept = tuple(tier for tier in tiers if not _is_recognised(tier))
    document = labels.document and with_labels_changed(
        with_only_tiers(labels.document, {tier.name for tier in kept}), users_text
    )
    return replace(labels, tiers=kept, document=document)


def without_listed_drafts(recording: Recording) -> Recording:
    """The same for transcripts that reach a `recording` from a text file, a table or a list."""
    texts = [one.text and users_text(one.text) for one in recording.utterances]
    pairs = list(zip(recording.utterances, texts, strict=True))
    if all(one.text == text for one, text in pairs):
        return recording
    warnings = recording.warnings
    if unedited := sum(bool(one.text) and not text for one, text in pairs):
        warnings += (Problem(recording.path, unedited_cause(unedited)),)
    utterances = tuple(replace(one, text=text or None) for one, text in pairs)
    return replace(recording, utterances=utterances, warnings=warnings)


def without_unedited_results(corpus: Corpus) -> Corpus:
    """Leave out the utterances whose only transcript is an untouched words tier from `recognize`.

    A short recording's result has no drafts, so it is known by the watermark in its times.
    """
    cause = (
        "is an unedited result of `recognize`, and so trains nothing; correct its words or, if "
        f"they are right, label them on a tier named {CHECKED_TIER}"
    )
    recordings, problems = [], []
    for recording in corpus.recordings:
        kept = tuple(one for one in recording.utterances if not _is_unedited_result(one))
        if len(kept) < len(recording.utterances):
            problems.append(Problem(recording.label_file or recording.path, cause))
        if kept:
            recordings.append(replace(recording, utterances=kept))
    return corpus.keeping(recordings, problems) if problems else corpus


def unedited_cause(count: int) -> str:
    """The sentence that says why this `count` of drafts is no transcript."""
    return f"{count:,} draft(s) are unedited, and so are not used; {EDIT_ADVICE}"


def _checksum(text: str) -> str:
    words = unicodedata.normalize("NFC", text).replace("_", " ").split()
    return f"{zlib.crc32(' '.join(words).encode(errors='replace')) & 0xFFFF:04x}"


def _is_unedited_result(one: Utterance) -> bool:
    tiers = one.corrections
    if not tiers or tiers.times or tiers.checked or one.source != one.times_source:
        return False
    is_transcript = (one.text or "").split() == [word.label for word in tiers.words]
    return is_transcript and are_recognised(tiers.words, tiers.phones)


def _unmarked(tier: Tier) -> Tier:
    if all(users_text(row.label) == row.label for row in tier.intervals):
        return tier
    rows = [row._replace(label=users_text(row.label)) for row in tier.intervals]
    # With a linguistic type, blanks are empty annotations. Those of a TextGrid are only pauses.
    blanks = [
        *(tier.blanks if tier.linguistic_type is not None else ()),
        *(r for r in rows if not r.label),
    ]
    return replace(
        tier,
        intervals=tuple(row for row in rows if row.label),
        blanks=tuple(sorted(blanks, key=lambda row: row[:2])),
        linguistic_type=tier.linguistic_type or "",
        annotator=DRAFT_ANNOTATOR,
    )


def _is_recognised(tier: Tier) -> bool:
    if parse_tier_name(tier.name).role not in TIMED_ROLES or (tier.blanks and not tier.intervals):
        return False
    times = times_of(tier.intervals)
    is_ours = tier.annotator == DRAFT_ANNOTATOR and not any(
        " " in row.label for row in tier.intervals
    )
    return is_ours or bool(times and own_times(times))
