"""What to tell a user whose dictionary or spelling rules do not fit the transcripts."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from phonokern.core.errors import FileError, PhonokernError, Problem
from phonokern.core.progress import log
from phonokern.corpus.records import Corpus
from phonokern.corpus.words import UNSPACED, is_noise
from phonokern.formats.records import Lexicon
from phonokern.lexicon.dictionary import Dictionary
from phonokern.lexicon.letters import graphemes, is_spelled, letters, spellings
from phonokern.lexicon.rules import SpellingRules
from phonokern.lexicon.tokens import Tokeniser, Word

_EXAMPLES = 5
_RULE_LETTERS = 3  # the most that nearly every spelling of a rule table has
_NEARLY_ALL = 0.8


def spelling_warnings(corpus: Corpus, lexicon: Lexicon, source: object = None) -> list[Problem]:
    """Find the letters of a corpus that get no phones of their own.

    Parameters
    ----------
    corpus : Corpus
        The recordings.
    lexicon : Lexicon
        A dictionary from `fold_lexicon`.
    source : path or dict, optional
        What the user gave as the dictionary, if anything.

    Returns
    -------
    list of Problem
        The letters that no rule covers, and the words that an older model spells too coarsely.

    Raises
    ------
    PhonokernError
        If the user's dictionary is really a table of spelling-to-sound rules.
    """
    tokeniser = Tokeniser(lexicon)
    texts = (one.text or "" for recording in corpus.recordings for one in recording.utterances)
    words = Counter(w for text in texts for w in tokeniser.words(text) if not is_noise(w.spelling))
    if source is not None and _is_rule_table(tokeniser.lexicon, words):
        cause = "lists letters and their sounds, not words; give it as --g2p instead of --lexicon"
        if isinstance(source, str | Path):
            raise FileError(Path(source), cause)
        raise PhonokernError(f"the dictionary {cause}")
    causes = _uncovered_letters(tokeniser.lexicon, words), _coarse_entries(tokeniser.lexicon, words)
    return [Problem(corpus.root, cause) for cause in causes if cause]


def warn_of_spelling(corpus: Corpus, lexicon: Lexicon, source: object = None) -> None:
    """Log what `spelling_warnings` finds for the same `corpus`, `lexicon` and `source`."""
    for problem in spelling_warnings(corpus, lexicon, source):
        log.warning(problem.cause)


def _is_rule_table(lexicon: Dictionary, words: Counter[Word]) -> bool:
    """Whether the entries are short, and spell the corpus's words although they list few."""
    short = sum(len(graphemes(key)) <= _RULE_LETTERS and not UNSPACED.match(key) for key in lexicon)
    if lexicon.rules or not len(lexicon) or short < _NEARLY_ALL * len(lexicon):
        return False
    rules = SpellingRules({key: [ways[0].phones] for key, ways in lexicon.items()})
    unknown = [word.spelling for word in words if not word.keys]
    uncovered = sum(len(rules.apply(word).uncovered) for word in unknown)
    signs = sum(len(graphemes(word)) for word in unknown)
    return 2 * len(unknown) > len(words) and uncovered < (1 - _NEARLY_ALL) * signs


def _uncovered_letters(lexicon: Dictionary, words: Iterable[Word]) -> str:
    examples: dict[str, str] = {}
    for word in words:
        if lexicon.rules and lexicon.keys().isdisjoint(word.keys) and letters(word.spelling):
            spelled = lexicon.rules.apply(word.spelling)
            for letter in (*spelled.uncovered, *spelled.accented):
                examples.setdefault(letter if lexicon.rules.keeps_case else letter.lower(), word[0])
    named = ", ".join(f"{letter} (as in {word})" for letter, word in examples.items())
    return named and f"no rule of the --g2p table covers {named}; add a rule for each"


def _coarse_entries(lexicon: Dictionary, words: Iterable[Word]) -> str:
    if not lexicon.spells or lexicon.rules:
        return ""
    found = [
        f"{key} ({' '.join(phones)})"
        for key in dict.fromkeys(key for word in words for key in word.keys if key in lexicon)
        for phones in [lexicon[key][0].phones]
        if phones not in spellings(key) and is_spelled(key, phones)
    ]
    if not found:
        return ""
    return (
        f"the model has {len(found):,} word(s) without their apostrophes or colons, or as whole "
        f"syllables, such as {', '.join(found[:_EXAMPLES])}; to get each sound, train it again, "
        "or give a dictionary or --g2p"
    )
