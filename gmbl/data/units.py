"""The units of columns. A number is never converted, so these serve to refuse one in another unit.

The exception is a percentage, which a spreadsheet holds as a fraction and a text file as written.
"""

import re

# Two units that no cell spells out. They are saved with models, and read in messages.
DURATION, FRACTION = "seconds", "fractions"

CURRENCY = "[$€£¥₹]"
SIGN = rf"[%‰]|°[CF]?|{CURRENCY}"
UNIT_WORD = (
    r"[kmcnuµMG]?(?:m|g|s|l|L|Pa|N|V|A|W|Wh|J|Hz|mol|bar)[23²³]?"
    r"|K|C|F|h|d|t|min|sec|deg|degC|rad|rpm|ppm|ppb|psi|dB|in|ft|lb|pcs|EUR|USD|percent"
    r"|(?i:unit|second|minute|hour|day|year|meter|metre|gram|liter|litre|volt|amp|degree)s?"
)
_SYNONYMS = (
    ("s", "sec", "second"),
    ("min", "minute"),
    ("h", "hour"),
    ("d", "day"),
    ("m", "meter", "metre"),
    ("g", "gram"),
    ("l", "liter", "litre"),
    ("V", "volt"),
    ("A", "amp"),
    ("°", "deg", "degree"),
    ("°C", "C", "degc"),
    ("°F", "F"),
    ("%", "percent"),
    ("€", "eur"),
    ("$", "usd"),
)
_USUAL = {word: words[0] for words in _SYNONYMS for word in words}
_VARIANTS = str.maketrans("µ²³L", "u23l")


def same_unit(one: str, other: str) -> bool:
    return one == other or _key(one) == _key(other)


def _key(unit: str) -> str:
    word = unit.lower().removesuffix("s")
    return _USUAL.get(unit) or (len(word) > 2 and _USUAL.get(word)) or unit.translate(_VARIANTS)


def as_unit(text: str) -> str:
    """The unit of a cell such as "kg" or "[m/s]", or nothing if it is none that we know."""
    text = text.strip("[]() ").replace(DURATION, "s")  # Only cells show that they are durations.
    return text if re.fullmatch(rf"{SIGN}|(?:{UNIT_WORD})(?:/\w+)?", text) else ""


def unit_in_name(name: str) -> str:
    """As in "mass (kg)", "mass [kg]" or "mass_kg". But p_in is no length."""
    found = re.search(r"[\[(]([^\[(]*)[\])]$|_(?!in$)([^_]+)$", name)
    return as_unit(found[1] or found[2] or "") if found else ""
