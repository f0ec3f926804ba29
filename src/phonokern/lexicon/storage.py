"""A dictionary as a model file holds it."""

from typing import Any

from phonokern.formats.records import Lexicon, Pronunciation
from phonokern.lexicon.dictionary import Dictionary, wrap_folded
from phonokern.lexicon.english import EnglishDictionary
from phonokern.lexicon.letters import is_graphemic
from phonokern.lexicon.rules import SpellingRules


def dump_dictionary(lexicon: Lexicon) -> dict[str, Any]:
    """Give a dictionary as fields of a model's JSON document.

    Parameters
    ----------
    lexicon : Lexicon
        A dictionary from `fold_lexicon`.

    Returns
    -------
    dict
        Its entries, and the way that it pronounces other words. CMUdict is named, not copied.
    """
    words = wrap_folded(lexicon)
    others = {
        "english": isinstance(words, EnglishDictionary),
        "rules": words.rules and words.rules.table,
        "spells": words.spells,
    }
    return {"lexicon": dict(words), "unlisted_words": others}


def load_dictionary(metadata: dict[str, Any]) -> Dictionary:
    """Rebuild a dictionary from a model's JSON document.

    Parameters
    ----------
    metadata : dict
        The document. Damage raises ValueError, TypeError, LookupError or AttributeError.

    Returns
    -------
    Dictionary
        If the document does not say whether it spells, it does so if its entries are spelled out.
    """
    entries = {word: _pronunciations(rows) for word, rows in metadata["lexicon"].items()}
    if (others := metadata.get("unlisted_words")) is None:
        return Dictionary(entries, spells=is_graphemic(entries))
    rules = None
    if others["rules"]:
        rules = SpellingRules({k: list(map(_phones, ways)) for k, ways in others["rules"].items()})
    kind = EnglishDictionary if others["english"] else Dictionary
    return kind(entries, rules, bool(others["spells"]))


def _phones(values: Any) -> tuple[str, ...]:
    "".join(values)  # raises TypeError for anything but text
    return tuple(values)


def _pronunciations(rows: Any) -> list[Pronunciation]:
    found = [Pronunciation(_phones(phones), float(weight)) for phones, weight in rows]
    if not found or not all(one.phones and 0 <= one.probability < 1e6 for one in found):
        raise ValueError("a word has no pronunciation")
    return found
