"""Speakers' names that are typed before their words, as in `JOHN: We saw the boat.`"""

import re
from collections import Counter
from dataclasses import replace

from phonokern.core.errors import Problem
from phonokern.corpus.records import Recording

_LABEL = re.compile(
    r"""^[^\S\n]*
    (?:(?:>{1,3}|[-–—•]|\d{1,5}[.)]?(?=[^\S\n]))[^\S\n]*)?   # a bullet or a line's number
    (?:[\[(]?\d+:\d\d[\d:.,]*[\])]?[^\S\n]*)?                # a time stamp
    (?:\*{1,2}|\[)?(?P<name>[^\W\d_][^\s:：,;!?*\]]{0,29}(?:\ [^\s:：,;!?*\]]{1,30}){0,2}?)
    (?:\*{2}|\])?
    (?:[^\S\n]*[\[(][^\n\[\]()]{1,20}[\])])?                 # a time stamp or remark
    [^\S\n]?(?::(?:\*{2})?(?:[^\S\n]+|$)|(?<=[A-Z]{3}):(?=[A-Z]?[a-z])|：[^\S\n]*)""",
    re.MULTILINE | re.VERBOSE,
)
_MOST_TITLE_LINES = 5
_LEAST_SHARE = 0.25  # of the lines that begin with a name, unless names come again and again
_MANY_TURNS = 5  # among which a name that comes once may be a word, as in `Look: it rains`
_LENGTH_MARK = re.compile(r"[^\W\d_]:[^\W\d_]")


def with_speaker_labels(recording: Recording) -> Recording:
    """Take speakers' names out of a recording's transcripts.

    Parameters
    ----------
    recording : Recording
        The recording.

    Returns
    -------
    Recording
        Where it had one speaker and several are named, each utterance is its speaker's, or has
        `turns` if any holds several. Other names are removed with a warning.
    """
    texts = [one.text or "" for one in recording.utterances]
    if not any(":" in text or "：" in text for text in texts):
        return recording
    if not (labels := _names("\n".join(texts))):
        return recording
    spellings = {label.casefold(): label for label in reversed(labels)}  # Mary is MARY
    names = {label: spellings[label.casefold()] for label in labels}
    can_part = len(recording.speakers) == 1 and len(spellings) > 1
    utterances, speaker = [], recording.utterances[0].speaker
    for one, text in zip(recording.utterances, texts, strict=True):
        turns = _turns(text, names, speaker)
        speaker = turns[-1][0]
        bare = "".join(words for _, words in turns).strip()
        said = tuple(turn for turn in turns if turn[1].strip()) if can_part else ()
        utterances.append(replace(one, text=bare or None, turns=said))
    if can_part and utterances[1:] and all(len(dict(one.turns)) < 2 for one in utterances):
        own = (
            replace(one, speaker=recording.corpus_name(one.turns[0][0]), turns=())
            if one.turns
            else one
            for one in utterances
        )
        return replace(recording, utterances=tuple(own), speaker_tiers=True)
    recording = replace(recording, utterances=tuple(utterances))
    advice = "; to keep the speakers apart, give each a tier with times" * (len(spellings) > 1)
    if can_part and any(one.phones for one in utterances):
        advice = "; the phones are all one speaker's until `align` gives each their own tiers"
    elif can_part:
        uses = Counter(name for one in utterances for name, _ in one.turns)
        labels = [name for name in spellings.values() if uses[name] == 1 and not name.isupper()]
        advice = ", but for a speaker; if it is a word, delete the colon"
        if not labels or uses.total() < _MANY_TURNS:
            return recording
    cause = f"{', '.join(labels[:5])}: a name and colon that begin a line are not taken for speech"
    cause += advice
    warning = Problem(recording.utterances[0].source or recording.path, cause)
    return replace(recording, warnings=(*recording.warnings, warning))


def without_names(text: str) -> str:
    """The transcript `text` without the speakers' names that begin its lines."""
    names = {name: name for name in _names(text)}
    return "".join(words for _, words in _turns(text, names, ""))


def _turns(text: str, names: dict[str, str], speaker: str) -> list[tuple[str, str]]:
    """Each speaker and their text, which is `speaker`'s up to the first of the `names`."""
    turns, done = [], 0
    for label in _LABEL.finditer(text):
        if label["name"] in names:
            turns.append((speaker, text[done : label.start()]))
            speaker, done = names[label["name"]], label.end()
    return [*turns, (speaker, text[done:])]


def _names(text: str) -> list[str]:
    """The labels that are names, and not words with a length mark or the start of a sentence."""
    lines = [line for line in text.split("\n") if line.strip()]
    labels = [match["name"] if (match := _LABEL.match(line)) else "" for line in lines]
    rest = _LABEL.sub("", text)
    titled = Counter(filter(_is_titled, labels))
    is_dialogue = (
        titled.total() > 1
        and bool(rest.strip())
        and not _LENGTH_MARK.search(rest)
        and any(name in titled for name in labels[: _MOST_TITLE_LINES + 1])
        and (titled.total() >= _LEAST_SHARE * len(lines) or titled.total() > 2 * len(titled))
    )
    # One name will do if it opens the text on a line of its own, and sentences follow.
    is_monologue = (
        any(len(line.split()) > 1 for line in lines[1:])
        and ":" not in rest
        and list(titled) == labels[:1]
        and bool(_LABEL.fullmatch(lines[0]))
    )
    is_script = len(lines) > 1 and ":" not in rest and all(len(n.split()) == 1 for n in labels)
    # In a list of words that end in a length mark, nothing follows the colons.
    is_script = is_script and all(_LABEL.sub("", line).strip() for line in lines)
    # X-SAMPA writes long vowels as `A:` and `O:`.
    shortest = 3 if ":" in rest else 2
    return [
        name
        for name in dict.fromkeys(filter(None, labels))
        if (name.isupper() and rest.strip() and not rest.isupper() and len(name) >= shortest)
        or ((is_dialogue or is_monologue) and name in titled)
        or is_script
    ]


def _is_titled(label: str) -> bool:
    """Whether each word has a capital or is a number; in a script without case, if there is one."""
    words = label.split()
    if label.lower() == label.upper():
        return sum(not word.isdecimal() for word in words) == 1
    return not any(word[0].islower() for word in words)
