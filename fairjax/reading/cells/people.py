"""Who the athletes are: sex and age, from their own columns or from a division such as `F 35-39`."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.reading.cells import parsing, vocabulary
from fairjax.reading.tables.columns import Column
from fairjax.strings import TEXT

# As in W35, 35-39 F and the French SEH or M1F.
_DIVISION = re.compile(r"(?:se|es|ju|[vm]\d) ?([mfh])|([mfwhk])[a-z]{0,2} ?\d\d.*|.*\d\d ?([mfwhk])")
_BAND = re.compile(r"(?<!\d)(\d\d)(?!\d)(?: (\d\d)(?!\d))?")
# A division that gives only its lowest age is taken to be five years wide.
_BAND_YEARS, _OLDEST = 5, 110
_UNKNOWN = (math.nan, math.nan)
# A club's category has a letter for the sex, before or after those for veteran, senior, junior, open or under.
_KIND = "(?:v|vet|s|sen|snr|senior|j|jun|jnr|o|open|u)"
_CODED = re.compile(rf"([mfwl]){_KIND}?|{_KIND}([mfwl])")
_FEMALE, _MALE = {"l", "lady", "ladies", "g", "girl", "girls"}, {"boy", "boys"}
_RACE_LENGTH = re.compile(r"[\d.,]+ ?(?:km?|miles?)", re.IGNORECASE)
_SENIOR = re.compile(r"\b(?:[mfwl]?(?:sen|snr|senior)s?|s[mfwl]|[mfwl]s|se[hf])\b")
_SENIOR_AGES, _JUNIOR_YEARS = (18, 40), 4
_NAMING = {word for word, role in vocabulary.LABELS.items() if role == "bib"}
_NAMING |= {*vocabulary.RUNNERS, *vocabulary.FORENAMES, *vocabulary.SURNAMES, *vocabulary.IDS}


def naming(headers: Iterable[object]) -> list[int]:
    """Return the positions of the columns that say who an athlete is: names, bibs and licence numbers."""
    return [position for position, header in enumerate(headers) if vocabulary.heading(str(header)) in _NAMING]


def sexes(table: pd.DataFrame, columns: Sequence[Column]) -> tuple[Any, Column | None]:
    """Return M, F or X [row] and the column it is from: the first of `columns` that is no rank, or a division."""
    for column in columns:
        codes, distinct = pd.factorize(table.iloc[:, column.position])
        if len(distinct) <= 3 or not pd.Series(distinct[:20]).astype(TEXT).str.contains(r"\d", na=False).any():
            words = [vocabulary.plain(cell) for cell in distinct]
            if any(word.isdigit() for word in words) and len(columns) > 1:
                continue
            return _sexes(words, [str(cell) for cell in distinct])[codes], column
    for column in _divisions(table):
        codes, distinct = pd.factorize(table.iloc[:, column.position])
        if len(distinct) < 500:
            found = _sexes([_sex_of(vocabulary.plain(cell)) for cell in distinct], [None] * len(distinct))
            # With no women's division, M may stand for masters.
            if {"M", "F"} <= set(found.dropna()) and 2 * found[codes].isna().sum() <= len(codes):
                return found[codes], column
    return None, None


def ages(table: pd.DataFrame, columns: Sequence[Column]) -> tuple[Floats | None, Column | None]:
    """Return the least and most years [2, row] and the column they are from: the first of `columns`, or a division."""

    def read(column: Column) -> Floats:
        codes, distinct = pd.factorize(table.iloc[:, column.position])
        bounds = np.array([*(_years(cell, column in columns) for cell in distinct.tolist()), _UNKNOWN]).T
        return np.where((bounds[0] > 0) & (bounds[1] <= _OLDEST), bounds, np.nan)[:, codes]

    for column in columns:
        if not np.isnan(years := read(column)).all() or not _divisions(table):
            return years, column
    for column in _divisions(table):
        if vocabulary.plain(column.header) != "wave" and 2 * np.isnan(years := read(column)).sum() < years.size:
            return years, column
    return None, None


def bands(table: pd.DataFrame) -> tuple[Floats | None, Column | None]:
    """Return the least and most years [2, row] from a column `age_from` and any `age_to`, and the first of those."""
    headings = [vocabulary.heading(str(header)) for header in table.columns]
    if "age from" not in headings:
        return None, None

    def read(heading: str) -> Floats:
        if heading not in headings:
            return np.full(len(table), np.nan)
        codes, distinct = pd.factorize(table.iloc[:, headings.index(heading)])
        return np.array([*(_years(cell, exact=True)[0] for cell in distinct.tolist()), np.nan])[codes]

    least, most, position = read("age from"), read("age to"), headings.index("age from")
    # Bands end before a multiple of five, so that the one from 18 ends at 24.
    usual = (least + _BAND_YEARS - 2) // _BAND_YEARS * _BAND_YEARS + _BAND_YEARS - 1
    years = np.array([least, np.where((most >= least) & (most <= _OLDEST), most, usual)])
    return np.where((least > 0) & (least < _OLDEST), years, np.nan), Column(position, str(table.columns[position]))


def age_groups(table: pd.DataFrame) -> Floats:
    """Return the least and most years [2, row] of each row's division or, failing that, its age. Unknown ones are NaN.

    Every such column is tried, since a table may join files whose headers differ.
    """
    divided = [column.position for column in _divisions(table) if vocabulary.plain(column.header) != "wave"]
    exact = [i for i, header in enumerate(table.columns) if vocabulary.heading(str(header)) in vocabulary.AGES]
    found = np.full((2, len(table)), np.nan)
    for position in divided + exact:
        codes, distinct = pd.factorize(table.iloc[:, position])
        bounds = np.array([*(_years(cell, position in exact) for cell in distinct.tolist()), _UNKNOWN], float).T
        bounds[1, [*(bool(re.search(r"\d ?\+", str(cell))) for cell in distinct), False]] = _OLDEST
        bounds[:, ~((bounds[0] > 0) & (bounds[0] <= bounds[1]) & (bounds[1] <= _OLDEST))] = np.nan
        found = np.where(np.isnan(found), bounds[:, codes], found)
    return found


def sex_and_band(division: str) -> tuple[str, str]:
    """Return the sex and the age band that a division such as `F40-44` or `M70+` spells out. Either may be empty."""
    band = re.search(r"(?<!\d)\d\d ?(?:\+|[-\u2013] ?\d\d(?!\d))", division)
    return vocabulary.SEXES.get(_sex_of(vocabulary.plain(division)), ""), band[0] if band else ""


def category(cell: str) -> tuple[str, float, float]:
    """Return the sex, the least age and the age not yet reached, from a club's category such as MV40, U16 or SM.

    What it does not say is empty or NaN, as is the upper end of a band that gives only its lowest age.
    """
    if _RACE_LENGTH.fullmatch(cell):
        return "", *_UNKNOWN
    words = vocabulary.plain(re.sub(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)", " ", cell[:40]))
    coded = next(filter(None, map(_CODED.fullmatch, words.split())), None)
    french = re.fullmatch(r"[mv] \d ([hf])", words)
    letter = french[1] if french else coded[1] or coded[2] if coded else _sex_of(words)
    sex = "F" if {letter, *words.split()} & _FEMALE else "M" if _MALE & {*words.split()} else ""
    sex = sex or vocabulary.SEXES.get(letter, "")
    if re.search(r"\d ?/ ?\d|\d(?:st|nd|rd|th)\b", cell) or words.isdigit():  # a rank
        return sex, *_UNKNOWN
    if under := re.search(r"(?:\b[mfwlbg]?[uj]|under|\b[01]) (\d\d?)\b", words):
        return sex, int(under[1]) - _JUNIOR_YEARS, int(under[1])
    if band := _BAND.search(re.sub(r"\b(\d[05])(\d[49])\b", r"\1 \2", words)):
        return sex, int(band[1]), int(band[2]) + 1 if band[2] else math.nan
    youngest, oldest = _SENIOR_AGES if _SENIOR.search(words) else _UNKNOWN
    return sex, youngest, oldest


def _divisions(table: pd.DataFrame) -> list[Column]:
    headers = [str(header).strip() for header in table.columns]
    return [Column(i, header) for i, header in enumerate(headers) if vocabulary.heading(header) in vocabulary.DIVISIONS]


def _sexes(words: list[str], otherwise: list[Any]) -> Any:
    """Return an entry for each word, and a last one that is missing."""
    # Beside H for hombre, M is mujer; beside H for Herren or U for uomo, D is Damen or donna.
    meanings = vocabulary.SEXES | ({"m": "F"} if "h" in words and "f" not in words else {})
    meanings |= {"d": "F", "u": "M"} if "d" in words and "m" not in words else {}
    return pd.array([*map(meanings.get, words, otherwise), None], dtype=TEXT)


def _sex_of(division: str) -> str:
    if match := _DIVISION.fullmatch(division[:40]):
        return match[1] or match[2] or match[3]
    return next((word for word in division.split() if word in vocabulary.SEXES and word != "v"), "")


def _years(cell: Any, exact: bool) -> tuple[float, float]:
    """In a column of divisions, a number, or one over another, is a rank. U23 is an upper limit."""
    if (years := parsing.bare(cell)) is not None:
        return (years, years) if exact else _UNKNOWN
    word = vocabulary.plain(str(cell)[:40])
    if "/" in str(cell) or re.search(r"u(nder)? ?\d", word) or not (match := _BAND.search(word)):
        return _UNKNOWN
    return int(match[1]), int(match[2] or int(match[1]) + _BAND_YEARS - 1)
