"""Whole numbers as people type them."""

import re
from decimal import Decimal

from sparring.errors import UserError

MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}
NUMBER = re.compile(r"([-+]?(?:\d[\d_]{0,40}\.?\d{0,40}|\.\d{1,40})(?:e[-+]?\d{1,2})?) ?([kmbg]?)")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., ])\d{3}(?:\1\d{3})*")
AMBIGUOUS = re.compile(r"([-+]?[1-9]\d{0,2})[.,](\d{3}) ?([kmbg]?)")


def whole_number(text: str) -> int:
    """Reads `2000000`, `2_000_000`, `2,000,000`, `2e6` and `2M`.

    A lone point or comma before three digits marks thousands in some countries and a fraction in others.
    """
    word = text.strip().lower()
    if found := AMBIGUOUS.fullmatch(word):
        whole, rest, multiple = found.groups()
        as_fraction = Decimal(f"{whole}.{rest}") * MULTIPLES[multiple]
        raise UserError(f"{text!r} is ambiguous; write {as_fraction * 1000:.0f} or {as_fraction.normalize():f}")
    if found := GROUPED.fullmatch(word):
        word = word.replace(found[1], "")
    if found := NUMBER.fullmatch(word):
        numerator, denominator = Decimal(found[1]).as_integer_ratio()
        number, remainder = divmod(numerator * MULTIPLES[found[2]], denominator)
        if not remainder:
            return number
    raise UserError(f"{text!r} is not a whole number, such as 2000, 2e3 or 2k")
