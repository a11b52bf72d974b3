"""What a user may say about a file, where its headers and numbers do not settle it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fairjax.errors import InputError, require_choice
from fairjax.reading.cells.units import SECONDS
from fairjax.reading.cells.vocabulary import plain

LAYOUTS = {"segment": "each part's own time", "elapsed": "elapsed time", "clock": "the time of day"}
IGNORE = "ignore"
_FORM = '`Hints(columns={"WHAT": "HEADER"})`'


@dataclass(frozen=True, kw_only=True)
class Hints:
    """Instructions for reading a file, for use where its columns, units or layout would be guessed wrongly.

    Attributes:
        columns: The header that holds each thing, as in `{"swim": "Lake", "21.1km": "Bridge"}`. Under `ignore`, one
            header or several to pass through unread.
        time_unit: `s`, `min` or `h`, for times that are bare numbers.
        layout: `segment`, `elapsed` or `clock`: whether times are each part's own, running totals or times of day.
        sheet: The sheet of a workbook, the table of a web page by number, or the list in JSON, if several hold results.
        encoding: That of a text file which is not in Unicode, Windows-1252 or Windows-1250, such as `cp1251`.
    """

    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    time_unit: str | None = None
    layout: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.time_unit is not None and self.time_unit not in SECONDS:
            raise InputError(f"The time unit must be s, min or h; got {self.time_unit!r}.")
        if self.layout is not None:
            require_choice("layout", self.layout, LAYOUTS)

    @property
    def unit(self) -> float | None:
        """The seconds in `time_unit`."""
        return SECONDS.get(self.time_unit or "")

    @property
    def numbered(self) -> list[int]:
        """The positions of the columns that are given a role by number, as in `#3`."""
        return numbered(header for role, header in self._pairs() if role != IGNORE)

    def _pairs(self) -> list[tuple[str, str]]:
        listed = {role: [given] if isinstance(given, str) else given for role, given in self.columns.items()}
        return [(str(role), str(header)) for role, headers in listed.items() for header in headers]

    def roles(self, headers: Sequence[object]) -> dict[int, str]:
        """Return what the user says that the columns at some positions hold."""
        return {position: role for role, header in self._pairs() for position in matching(headers, header)}

    def check(self, headers: Sequence[object], source: str, known: Callable[[str], object], choices: str) -> None:
        """Refuse a header that is not there just once, and a role that is not `known`."""
        problems = []
        for role in self.columns:
            if role != IGNORE and not known(role):
                problems.append(f"{_FORM} says what a column holds, where WHAT is {choices} or ignore; got {role!r}.")
        wanted = [header for role, header in self._pairs() if role != IGNORE or not matching(headers, header)]
        if problems := problems + _not_found(headers, wanted, source):
            raise InputError(" ".join(problems))


def numbered(names: Iterable[str]) -> list[int]:
    """Return the positions that are given among these names as numbers, such as `#3`."""
    return [int(name[1:]) - 1 for name in names if re.fullmatch(r"#[1-9]\d{0,3}", name)]


def matching(headers: Sequence[object], name: str) -> list[int]:
    """Return the positions of a header. Case and spacing may differ if it is nowhere as typed. `#3` is the third."""
    exact = [i for i, header in enumerate(headers) if str(header).strip() == name.strip()]
    if not exact and name.startswith("#"):
        return [i for i in range(len(headers)) if name == f"#{i + 1}"]
    alike = [i for i, header in enumerate(headers) if plain(str(header)[:200]) == plain(name)]
    # A row of units below the header adds one in brackets.
    return exact or alike or [i for i, header in enumerate(headers) if str(header).startswith(f"{name.strip()} (")]


def find(headers: Sequence[object], name: str, source: str) -> int:
    """Return the one position of a header."""
    return find_all(headers, [name], source)[0]


def find_all(headers: Sequence[object], names: Sequence[str], source: str) -> list[int]:
    """Return the one position of each of these headers. An error names all that are missing or repeated."""
    if problems := _not_found(headers, names, source):
        raise InputError(" ".join(problems))
    return [matching(headers, name)[0] for name in names]


def _not_found(headers: Sequence[object], names: Sequence[str], source: str) -> list[str]:
    matches = {name: matching(headers, name) for name in names}
    problems = [
        f"{source} has {len(found)} columns named {name!r}. Name one by number, as #{found[0] + 1}."
        for name, found in matches.items()
        if len(found) > 1
    ]
    if missing := [repr(name) for name, found in matches.items() if not found]:
        listed = ", ".join(repr(str(header)[:40]) for header in headers[:30])
        problems.append(f"{source} has no column {' or '.join(missing)}. Its columns are {listed}.")
    return problems


NO_HINTS = Hints()
