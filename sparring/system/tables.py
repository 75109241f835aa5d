"""Tables of text, which show themselves in a terminal and in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text


class TextTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: Sequence[str] = ()

    def table(self) -> Table:
        """The cells are text, never markup."""
        table = Table(
            title=Text(self.title), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True
        )
        for index, column in enumerate(self.columns):
            table.add_column(Text(column), justify="right" if index else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*map(Text, row))
        return table

    def html(self) -> str:
        rows = [("th", self.columns), *(("td", row) for row in self.rows)]
        lines = ("<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>" for tag, row in rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><b>{escape(self.title)}</b></p><table>{''.join(lines)}</table>{notes}"


def tables(every: Sequence[TextTable]) -> Group:
    parts: list[Table | Text] = []
    for sheet in every:
        parts.append(sheet.table())
        if sheet.notes:
            parts.append(Text("\n".join(sheet.notes) + "\n"))
    return Group(*parts)


class Tabulated:
    """A result that prints as its tables."""

    def tables(self) -> Sequence[TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        console = Console(width=160, color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(tables(self.tables()))
        return "\n".join(map(str.rstrip, capture.get().splitlines())).rstrip()

    def _repr_html_(self) -> str:
        return "".join(sheet.html() for sheet in self.tables())
