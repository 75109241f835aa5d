"""Numbers as logs and spreadsheets write them in text."""

import json
import re
from typing import Any

TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# A mark before three digits is a decimal mark in some countries, and groups thousands in others.
AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
IS_AMBIGUOUS = re.compile(AMBIGUOUS).fullmatch
# Any other groups of thousands are beyond doubt.
GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([., \xa0\u202f'])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
DECIMALS = {mark: re.compile(rf"^ *(?!{AMBIGUOUS} *$)[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)? *$", re.M) for mark in ".,"}


class Notation:
    """The decimal marks that a file has shown beyond doubt. They settle what `1,234` means in it."""

    def __init__(self) -> None:
        self.marks: set[str] = set()

    def learn(self, cells: str) -> None:
        """From some cells, one on each line."""
        for mark, pattern in DECIMALS.items():
            if mark not in self.marks and mark in cells and pattern.search(cells):
                self.marks.add(mark)

    @property
    def is_plain(self) -> bool:
        """Whether all that `float` accepts means what `float` makes of it."""
        return self.marks != {","}

    def number(self, cell: str) -> float:
        """Raises a ValueError whose words go on from the cell's text."""
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if IS_AMBIGUOUS(text):
            is_decimal = self.is_plain if "." in text else not self.is_plain
            if not is_decimal:
                raise ValueError("which is ambiguous; write numbers with a decimal point and no thousands separator")
        elif found := GROUPED.fullmatch(text):
            whole, separator, fraction = found.groups("0")
            text = f"{whole.replace(separator, '')}.{fraction}"
        try:
            return float(text.replace(",", "."))
        except ValueError:
            if text.lower() in TRUTHS:
                return TRUTHS[text.lower()]
            raise ValueError("which is not a plain number") from None


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def unpacked(value: Any) -> Any:
    """A cell may hold a list or an object as JSON, or a list as Python or NumPy prints it."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "(", "{"))):
        return value
    if value.lstrip().startswith("(") and ", " not in value and ",)" not in value:  # accountants mean -1.5 by (1.5)
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return re.findall(r"[^\s,\[\]()]+", value)


def whole_word(value: Any) -> str:
    """As text, with 2.0 as 2."""
    word = str(int(value) if isinstance(value, bool) else value).strip()
    whole, mark, fraction = word.replace(",", ".").partition(".")
    return whole if mark and whole.lstrip("-").isdecimal() and not fraction.strip("0") else word
