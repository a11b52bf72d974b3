"""What a user may say about a file, where its headers and numbers do not settle it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from fairjax.errors import InputError, require_choice
from fairjax.results.units import SECONDS
from fairjax.results.vocabulary import plain

LAYOUTS = {"segment": "each part's own time", "elapsed": "elapsed time", "clock": "the time of day"}
IGNORE = "ignore"


@dataclass(frozen=True, kw_only=True)
class Hints:
    """Overrides for reading a file.

    Attributes:
        columns: The header that holds each thing, as in `{"swim": "Lake", "21.1km": "Bridge"}`. Under `ignore`, one
            header or several to pass through unread.
        time_unit: `s`, `min` or `h`, for times that are bare numbers.
        layout: `segment`, `elapsed` or `clock`: whether times are each part's own, running totals or times of day.
        sheet: The sheet of a workbook that has several with results.
        encoding: That of a text file which is not in Unicode or Windows-1252, such as `cp1250`.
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

    def _pairs(self) -> list[tuple[str, str]]:
        listed = {role: [given] if isinstance(given, str) else given for role, given in self.columns.items()}
        return [(str(role), str(header)) for role, headers in listed.items() for header in headers]

    def roles(self, headers: Sequence[object]) -> dict[int, str]:
        """What the user says that the columns at some positions hold."""
        return {position: role for role, header in self._pairs() for position in matching(headers, header)}

    def check(self, headers: Sequence[object], source: str, known: Callable[[str], object], choices: str) -> None:
        """Refuse a header that is not there just once, and a role that is not `known`."""
        for role, header in self._pairs():
            if role != IGNORE:
                if not known(role):
                    raise InputError(f"--column takes WHAT=HEADER, where WHAT is {choices} or ignore; got {role!r}.")
                find(headers, header, source)
            elif not matching(headers, header):
                find(headers, header, source)


def matching(headers: Sequence[object], name: str) -> list[int]:
    """Where a header stands. Case and spacing may differ, if it is nowhere as typed. `#3` is the third column."""
    exact = [i for i, header in enumerate(headers) if str(header).strip() == name.strip()]
    if not exact and name.startswith("#"):
        return [i for i in range(len(headers)) if name == f"#{i + 1}"]
    return exact or [i for i, header in enumerate(headers) if plain(str(header)[:200]) == plain(name)]


def find(headers: Sequence[object], name: str, source: str) -> int:
    """The one position of a header."""
    matches = matching(headers, name)
    if not matches:
        listed = ", ".join(repr(str(header)[:40]) for header in headers[:30])
        raise InputError(f"{source} has no column {name!r}. Its columns are {listed}.")
    if len(matches) > 1:
        raise InputError(
            f"{source} has {len(matches)} columns named {name!r}. Name one by number, as #{matches[0] + 1}."
        )
    return matches[0]


NO_HINTS = Hints()
