"""What the names of a club's files and sheets say."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairjax.reading.cells import dates, vocabulary

# A file or sheet with one of these phrases in its name holds no race's results.
_NOT_RESULTS = re.compile(r"\b(?:read ?me|entries|entrants|entry list|start ?lists?|alias(?:es)?|summary|standings)\b")
# Nor does one whose name has only these words.
_OTHER_WORDS = {"notes", "totals", "points", "league", "table", "records", "members", "handicaps", "pbs", "bests"}
_OTHER_WORDS |= {"calendar", "fixtures", "schedule"}
# A sheet whose name has only these words is a part of the race that its workbook is named for.
_PART_WORDS = {word for word in vocabulary.SEXES if len(word) > 1 or word in "mfw"}
_PART_WORDS |= {"ladies", "results", "result", "overall", "all", "finishers"}
_UNNAMED = re.compile(r"(?:sheet|tabelle|feuil|feuille|hoja|foglio|folha|planilha|blad|arkusz) ?\d*")


class Title(NamedTuple):
    """The race's `name` and `when` it was, by the names of its sheet, file and folders; and what it lies `within`."""

    name: str = ""
    when: str = ""
    within: str = ""


def is_not_results(name: str) -> bool:
    """Return whether a file's or a sheet's name says that it holds something other than a race's results."""
    words = vocabulary.plain(dates.split_name(name)[0])
    return bool(_NOT_RESULTS.search(words)) or (bool(words) and set(words.split()) <= _OTHER_WORDS)


def of(sheet: str, place: Sequence[str], only_sheet: bool) -> Title:
    """Return a table's title, from its `sheet` and its `place`: the file's stem and then its folders, inmost first."""
    words = vocabulary.plain(sheet)
    if only_sheet:
        own = bool(dates.split_name(sheet)[1]) and not any(dates.split_name(name)[1] for name in place[:1])
    else:
        own = not set(words.split()) <= _PART_WORDS
    names = [sheet, *place] if own else list(place)
    if own and place and _UNNAMED.fullmatch(words):
        names[0] = f"{place[0]} {sheet}"
    when = ""
    for name in reversed(names):
        year = when if when.isdigit() and len(when) == 4 else ""
        inner = dates.split_name(name, year)[1]
        when = when if not inner or (len(inner) == 4 and inner in when) else inner
    return Title(" ".join(names[0].split()), when, "".join(names[1:2])) if names else Title()
