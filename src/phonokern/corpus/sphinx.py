"""The Sphinx layout: etc/NAME.fileids lists the audio under wav/; its transcripts lie beside it."""

import re
from dataclasses import replace
from pathlib import Path

from phonokern.core.errors import FileError, Problem
from phonokern.corpus.listing import AudioFinder, ListedUtterance, build_corpus
from phonokern.corpus.records import Corpus, Need
from phonokern.corpus.tier_choice import TierChoice
from phonokern.formats.lexicon import read_lexicon
from phonokern.formats.records import Lexicon
from phonokern.formats.text import filled_lines, read_text, shown

_MARKUP = re.compile(r"</?s>|(?<=[^\s(])\(\d+\)(?!\S)")  # sentence marks, and WORD(2)'s number


def read_sphinx(fileids: Path, need: Need, choice: TierChoice) -> Corpus:
    """Read a corpus in the Sphinx layout.

    Parameters
    ----------
    fileids : Path
        The .fileids file that lists the audio.
    need : {"audio", "text", "phone_times"}
        What the task needs of each recording; see `read_corpus`.
    choice : TierChoice
        What the user has said about tiers.

    Returns
    -------
    Corpus
        The recordings, with the dictionary and filler words that lie beside the list.
    """
    etc = fileids.parent
    above = etc.parent if etc.name not in ("", "..") else etc / ".."
    folders = [folder for folder in (above / "wav", etc / "wav", etc, above) if folder.is_dir()]
    finder = AudioFinder(folders)
    transcription = fileids.with_suffix(".transcription")
    texts = read_transcription(transcription) if need != "audio" else {}
    entries, problems = [], []
    for number, name in filled_lines(read_text(fileids)):
        # Names repeat across speakers' folders; their transcripts then come in the same order.
        remaining = texts.get(name) or texts.get(name.rpartition("/")[2])
        line, text = remaining.pop() if remaining else (None, None)
        no_transcript = None
        if text is None and need == "text":
            no_transcript = Problem(transcription, f"has no line for {shown(name)}; add one")
        try:
            audio, source = finder.find(name, fileids, number), transcription if line else fileids
            entries.append(
                ListedUtterance(audio, source, line or number, text, untranscribed=no_transcript)
            )
        except FileError as error:
            problems.append(error.problem)
    problems += [
        Problem(transcription, f"{shown(name)} is not in {fileids.name}; add it there", line)
        for name, remaining in texts.items()
        for line, _ in remaining
    ]
    return replace(
        build_corpus(entries, folders[0], need, choice, problems), lexicon=_lexicon(fileids)
    )


def read_transcription(path: Path) -> dict[str, list[tuple[int, str]]]:
    """Read a Sphinx .transcription file, whose lines are `<s> words </s> (name)`.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    dict of str to list of (int, str)
        For each name, the number and words of its lines. They are in reverse order, so that `pop`
        takes them in turn.
    """
    texts: dict[str, list[tuple[int, str]]] = {}
    for number, line in reversed(list(filled_lines(read_text(path)))):
        words, bracket, name = line.rpartition("(")
        if not bracket or not name.endswith(")"):
            raise FileError(path, "the line must end with the recording's name in brackets", number)
        text = " ".join(_MARKUP.sub(" ", words).split())
        texts.setdefault(name[:-1].strip(), []).append((number, text))
    return texts


def _lexicon(fileids: Path) -> Lexicon | None:
    """an4_train.fileids takes an4.dic and an4.filler; failing those, the only ones there."""
    lexicons = []
    for suffixes in ((".dic", ".dict"), (".filler",)):
        found = [
            p for p in sorted(fileids.parent.iterdir()) if p.suffix in suffixes and p.name[0] != "."
        ]
        named = [path for path in found if fileids.stem.startswith(path.stem)]
        if named or len(found) == 1:
            lexicons.append(read_lexicon(max(named or found, key=lambda path: len(path.stem))))
        elif not lexicons:
            return None
    return {word: variants for lexicon in reversed(lexicons) for word, variants in lexicon.items()}
