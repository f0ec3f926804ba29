"""The ways in which English numbers, years, ordinals, times and amounts are read out."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import islice, product
from typing import Any

SCALES = ("hundred", "thousand", "million", "billion", "trillion")

_MOST_READINGS = 12
_MOST_DIGITS = 15  # a longer number is read digit by digit
_LONGEST = 40  # characters
_INTEGER = r"(?:\d{1,3}(?:,\d{3})+|\d+)"
_NUMBER = rf"(?:{_INTEGER}(?:\.\d+)?|\.\d+)"
_CURRENCIES = {"$": ("dollar", "cent"), "£": ("pound", "pence"), "€": ("euro", "cent")}
_CURRENCIES |= {"¥": ("yen", "sen"), "₹": ("rupee", "paisa")}
_SCALE_LETTERS = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_SIGNS = {"&": "and", "%": "percent", "+": "plus", "=": "equals", "@": "at", "×": "times"}
_SIGNS |= {"§": "section", "#": "number", "°": "degrees", "¢": "cents", "$": "dollars"}
_SIGNS |= {"€": "euros", "£": "pounds"}
_UNITS = {
    "km": "kilometers", "m": "meters", "cm": "centimeters", "mm": "millimeters", "ft": "feet",
    "kg": "kilograms", "g": "grams", "mg": "milligrams", "lb": "pounds", "lbs": "pounds",
    "oz": "ounces", "mph": "miles per hour", "hz": "hertz", "min": "minutes", "hr": "hours",
    "hrs": "hours", "x": "times", "f": "fahrenheit", "c": "celsius", "k": "thousand",
}  # fmt: skip
_MONEY = re.compile(rf"([$£€¥₹])({_NUMBER})(?: ?(bn|[kmb]|{'|'.join(SCALES)}))?")
_PIECE = re.compile(
    rf"{_INTEGER}(?:st|nd|rd|th)(?![a-z])|\d\d?:[0-5]\d|{_NUMBER}|[a-z]+|[{''.join(_SIGNS)}]"
)
_JOINED = re.compile(r"(?:[^-–/:]+[-–/:])*[^-–/:]+")
_FRACTION_SIGN = re.compile("[¼-¾⅐-⅞]")


def readings(token: str) -> list[str]:
    """Read out a token that has digits or signs such as `%` in it.

    Parameters
    ----------
    token : str
        In lower case, such as `1984`, `21st`, `$3.50`, `10:30pm`, `'80s` or `mp3`.

    Returns
    -------
    list of str
        Up to 12 readings, the likeliest first, each as words with spaces between. A letter that is
        said by its name has a full stop after it. Empty if there is nothing to read out, or there
        is punctuation around it.
    """
    if len(token) > _LONGEST or not any(c.isnumeric() or c in _SIGNS for c in token):
        return []
    ways = _readings(token)
    if token.isdecimal() and 1 <= int(token) <= 31:  # May 5
        ways.append(_spelled(int(token), "ORDINAL"))
    return list(islice(dict.fromkeys(ways), _MOST_READINGS))


def _readings(token: str) -> list[str]:
    if money := _MONEY.fullmatch(token):
        return _money(*money.groups())
    if decade := re.fullmatch(r"'?(\d{1,4})'?s", token):
        return list(map(_plural, _integer(decade[1])))
    if year := re.fullmatch(r"'(\d\d)", token):
        return _integer(year[1])
    if fraction := re.fullmatch(r"(\d{1,3})/(\d{1,3})", token):
        return _fraction(int(fraction[1]), int(fraction[2])) + _pieces(token)
    if _FRACTION_SIGN.fullmatch(token[-1]) and re.fullmatch(r"\d*", token[:-1]):
        parts = _fraction(*map(int, unicodedata.normalize("NFKC", token[-1]).split("⁄")))
        return _each(_integer(token[:-1]), ["and"], parts) if token[:-1] else parts
    if negative := re.fullmatch(r"[-−](\d.*)", token):
        return _each(["minus", "negative", ""], _readings(negative[1]))
    if re.fullmatch(r"(?:\d{3}-){1,2}\d{4}", token):  # a telephone number
        return _digits(token.replace("-", "")) + _pieces(token)
    if span := re.fullmatch(rf"([$£€]?{_NUMBER})[-–]([$£€]?{_NUMBER}%?)", token):
        return _each(_readings(span[1])[:2], ["to", ""], _readings(span[2])[:2]) + _pieces(token)
    return _pieces(token)


def _pieces(token: str) -> list[str]:
    """A token such as `b12`, `10km` or `555-0199`, piece by piece."""
    pieces = _PIECE.findall(token)
    between = _PIECE.sub("", token)
    if between.strip("-–/:") or not _JOINED.fullmatch(token):
        return []
    ways = [_piece(piece, before) for before, piece in zip(["", *pieces], pieces, strict=False)]
    return _each(*ways)


def _piece(piece: str, before: str) -> list[str]:
    if piece in _SIGNS:
        return [_SIGNS[piece]]
    if piece.isalpha():
        names = " ".join(f"{letter}." for letter in piece)
        unit = [_UNITS[piece]] if piece in _UNITS and before else []
        unit += ["by"] if piece == "x" else []
        return [*unit, *([piece] if len(piece) > 1 else []), *([names] if len(piece) < 5 else [])]
    if ":" in piece:
        return _time(*piece.split(":"))
    if piece[-1].isalpha():
        return _styles(_spelled(int(piece[:-2].replace(",", "")), "ORDINAL"))
    return _number(piece)


def _number(text: str) -> list[str]:
    whole, _, decimals = text.partition(".")
    if not decimals:
        return _integer(whole)
    before = ["", "zero", "nought"] if whole in ("", "0") else _integer(whole)[:2]
    after = _digits(decimals) + (_integer(decimals)[:1] if len(decimals) == 2 else [])
    return _each(before, ["point"], after)


def _integer(text: str) -> list[str]:
    digits = text.replace(",", "")
    if len(digits) > _MOST_DIGITS or digits[0] == "0":
        return _digits(digits)
    value = int(digits)
    ways = _styles(_spelled(value, "CARDINAL"))
    if len(digits) == 4:
        year = _spelled(value, "YEAR")
        ways = [year, *ways] if 1100 <= value < 2100 and text == digits else [*ways, year]
    if len(digits) in (3, 4) and text == digits and value % 100:  # room 214, or 2005
        ways += _each(_integer(digits[:-2])[:1], _integer(digits[-2:]))
    return ways + (_digits(digits) if len(digits) > 2 and text == digits else [])


def _styles(words: str) -> list[str]:
    """A number as it is, with `and` before its tens, and with `a` for a leading `one`."""
    with_and = re.sub(r"hundred (?!thousand|\w+illion)", "hundred and ", words)
    with_and = re.sub(r"(thousand|illion) (?!.*(hundred|thousand))", r"\1 and ", with_and)
    ways = [words, with_and]
    return list(dict.fromkeys(ways + [re.sub(r"^one (?=\w)", "a ", way) for way in ways]))


def _digits(digits: str) -> list[str]:
    words = " ".join(_spelled(int(digit), "CARDINAL") for digit in digits)
    return list(dict.fromkeys([words.replace("zero", "oh"), words]))


def _time(hours: str, minutes: str) -> list[str]:
    hour = _spelled(int(hours), "CARDINAL")
    return _each([hour], ["", "o'clock", "hundred"] if minutes == "00" else _integer(minutes)[:1])


def _fraction(top: int, bottom: int) -> list[str]:
    names = {2: ["half"], 4: ["quarter", "fourth"]}.get(bottom, [_spelled(bottom, "ORDINAL")])
    if top == 1:
        return _each(["a", "one", ""], names)
    return _each([_spelled(top, "CARDINAL")], list(map(_plural, names)))


def _money(sign: str, amount: str, scale: str | None) -> list[str]:
    unit, hundredth = _CURRENCIES[sign]
    units = unit if unit == "yen" else f"{unit}s"
    if scale:
        return _each(_number(amount)[:3], [_SCALE_LETTERS.get(scale, scale)], [units, "", unit])
    whole, _, decimals = amount.partition(".")
    if decimals.strip("0") and len(decimals) != 2:
        return _each(_number(amount), [units, ""])
    names = [unit] if whole == "1" else [units, "", unit]
    main = _integer(whole or "0")[: 1 if len(whole) < 3 else 5] + ["a"] * (whole == "1")
    if not decimals.strip("0"):
        return _each(main, names)
    cents = _spelled(int(decimals), "CARDINAL")
    small = f"{cents} {hundredth}" + "s" * (hundredth == "cent" and decimals != "01")
    if not whole.strip("0"):
        return [small, cents]
    endings = [f"{names[0]} and {small}", _integer(decimals)[0], f"{names[0]} {cents}"]
    return _each(main, [*endings, f"{names[0]} {small}"])


def _plural(words: str) -> str:
    return re.sub("y$", "ie", re.sub("x$", "xe", re.sub("lf$", "lve", words))) + "s"


def _each(*choices: Iterable[str]) -> list[str]:
    """Every way to take one of each in order, those with the earliest choices first."""
    ways = islice(product(*(enumerate(choice) for choice in choices)), 500)
    ranked = sorted(ways, key=lambda way: sum(rank for rank, _ in way))
    return [" ".join(words for _, words in way if words) for way in ranked]


def _spelled(value: int, purpose: str) -> str:
    from unicode_rbnf import FormatPurpose

    return str(_engine().format_number(value, FormatPurpose[purpose]).text).replace("-", " ")


@cache
def _engine() -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")
