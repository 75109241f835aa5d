"""Options arrive as text where text is wanted."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Optional

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.configs.keywords import defaults_of, keywords_for
from sparring.configs.options import Options, parse_options, verbatim

if TYPE_CHECKING:
    from decimal import Decimal


class Base:
    def __init__(
        self,
        required: str,
        plain="fast",
        optional: Optional[str] = None,  # noqa: UP045
        choice: Literal["none", "1.10", 2] | None = None,
        written: "str | None" = "a",
        inner: Optional["str"] = None,
        unresolved: "Decimal | str | None" = None,
        noted: Annotated[str | None, "a note"] = None,
        either: int | str = "auto",
        listed: str | list[str] = "a",
        path: Path | None = None,
        unknown=None,
    ):
        pass


class Derived(Base):
    def __init__(self, **keywords):
        super().__init__(**keywords)


def read(function, typed):
    (value,) = keywords_for(parse_options(typed, "test"), defaults_of(function), "test").values()
    return value


@pytest.mark.parametrize("function", [Base, Derived, partial(Base)])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("required=1.10", "1.10"), ("plain=1e3", "1e3"), ("plain=none", "none"), ("plain=true", "true"),
        ("plain=[1]", "[1]"), ("plain=None", None), ("plain='None'", "None"),
        ("optional=1.10", "1.10"), ("optional=off", "off"), ("optional=none", None), ('optional="none"', "none"),
        ("choice=none", "none"), ("choice=null", None), ("choice=1.10", "1.10"), ("choice=2", 2),
        ("written=007", "007"), ("written=none", None), ("inner=1", "1"), ("unresolved=1", "1"), ("noted=1", "1"),
        ("either=5", 5), ("either=1.10", "1.10"), ('listed=["a","b"]', ["a", "b"]), ("path=2024", "2024"),
        ("unknown=1.10", 1.1), ('unknown="1.10"', "1.10"), ('unknown="a,b=c"', "a,b=c"),
        (r"plain=D:\new", r"D:\new"), (r'plain="D:\new"', r"D:\new"),
    ],
)  # fmt: skip
def test_the_default_and_the_annotation_say_what_is_text(function, typed, meant):
    assert repr(read(function, typed)) == repr(meant)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(st.sampled_from("a1.,=\"'\\ e")), st.text(st.sampled_from("a1.,=\"'\\ e")))
def test_any_text_can_be_given_in_quotes(first, second):
    options = parse_options(f"plain={json.dumps(first)},unknown={json.dumps(second)}", "test")
    assert keywords_for(options, defaults_of(Base), "test") == {"plain": first, "unknown": second}


class Texts(Options):
    plain: str = "a"
    optional: str | None = "none"
    choice: Literal["none", "a", "A"] | None = None
    open: Literal["auto"] | str = "auto"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("plain=1.10", "1.10"), ("plain=none", "none"), ("optional=none", None), ('optional="none"', "none"),
        ("choice=none", "none"), ("choice=null", None), ("choice=A", "A"), ("open=Big", "Big"), ("open=AUTO", "auto"),
        ("plain='\"a\"'", '"a"'),
    ],
)  # fmt: skip
def test_declared_options_keep_their_text_also_once_stored(typed, meant):
    options = Texts.parse(parse_options(typed, "test"), "test")
    assert getattr(options, typed.partition("=")[0]) == meant
    assert Texts.parse(verbatim(json.loads(options.model_dump_json())), "test") == options
