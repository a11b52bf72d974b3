"""A comparison of audits as plain data, as text and as a page."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from fairjax.reading import KM_PER_MILE, format_duration
from fairjax.report import plain
from fairjax.report.page import Page
from fairjax.report.text import Folded, Heading, Table, listed, worst_parameters
from fairjax.triathlon import audit_report, cutoffs_report, report
from fairjax.triathlon.audit_report import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = {"share": "share", "sd_s": "SD", "mean_s": "mean time"}
_MOST_SAID = 3
# Up to this many legs are columns. More are rows, with a column for each race.
_MOST_COLUMNS = 6


class Compared(Protocol):
    """The parts of a comparison, as `AuditComparison` documents them."""

    changes: pd.DataFrame
    labels: list[str]
    notes: list[str]
    title: str

    @property
    def audits(self) -> Mapping[str, Findings]: ...


def to_dict(comparison: Compared) -> dict[str, Any]:
    """Give the comparison as plain data."""
    changes = plain.records(comparison.changes.rename(columns={key: f"change_{key}" for key in plain.LIMITS}))
    return {
        "title": comparison.title,
        "level": _last(comparison).level,
        "races": {name: audit_report.to_dict(audit) for name, audit in comparison.audits.items()},
        "changes": list(map(plain.with_intervals, changes)),
        "notes": list(comparison.notes),
    }


def as_lines(comparison: Compared) -> list[str]:
    """Write the comparison for people."""
    lines = [audit_report.heading(comparison.title), "", *opening(comparison), "", *_details(comparison, False)]
    return [*lines, *(f"{name}: {audit.fit.verdict()}" for name, audit in comparison.audits.items())]


def page(comparison: Compared, figure: Figure, miles: bool) -> Page:
    """Lay out the comparison with its `figure`, and fold each race's own audit away. `miles` puts those first."""
    audits = comparison.audits
    whole, verdicts, tables = [], [], []
    for name, audit in audits.items():
        whole.append(Folded(name, [*audit_report.opening(audit, miles), *audit_report.details(audit, miles)]))
        verdicts.append(f"{name}: {audit.fit.verdict()}")
        tables += worst_parameters(audit.fit.summary(audit.level), name)
    return Page(
        audit_report.heading(comparison.title),
        opening(comparison),
        [audit_report.MEANING, *_details(comparison, miles)],
        {"Each leg's spread, and its share of the differences in total time, race by race.": figure},
        [*verdicts, Folded("The sampler's tables, for a statistician", tables)],
        failed=not all(audit.fit.converged for audit in audits.values()),
        lists=whole,
    )


def opening(comparison: Compared) -> list[str]:
    """Say what a committee needs first: what a strong leg gains, which leg decides, and what changed."""
    audits = _labelled(comparison)
    deciding: dict[str, list[str]] = {}
    for label, audit in audits.items():
        deciding.setdefault(audit.legs["share_median"].idxmax(), []).append(label)
    rivals: dict[str, list[str]] = {}
    for label, audit in audits.items():
        if rival := audit_report.rival(audit):
            rivals.setdefault(rival, []).append(label)

    def among(labels: list[str]) -> str:
        if len(labels) == len(audits):
            return "both races" if len(labels) == 2 else f"all {len(labels)} races"
        return listed(labels) if len(labels) < 4 else f"{len(labels)} races"

    where = [f"the {audit_report.spoken(leg)} in {among(labels)}" for leg, labels in deciding.items()]
    decides = f"The leg that decides most is {'; '.join(where)}."
    if len(deciding) == 1:
        decides = f"The {audit_report.spoken(next(iter(deciding)))} decides most in {among(list(audits))}."
    for leg, labels in rivals.items():
        which = "each" if len(labels) == len(audits) else among(labels)
        decides += f" The {audit_report.spoken(leg)} may decide as much in {which}."
    notes: dict[str, list[str]] = {}
    for label, audit in audits.items():
        for note in audit.notes:
            notes.setdefault(note, []).append(label)
    own = [note if len(labels) == len(audits) else f"{listed(labels)}: {note}" for note, labels in notes.items()]
    gains = f"In {comparison.labels[-1]} {audit_report.gains(_last(comparison))}."
    return [gains, audit_report.STRONG, decides, *_changes_in_words(comparison), *own, *comparison.notes]


def _last(comparison: Compared) -> Findings:
    return list(comparison.audits.values())[-1]


def _labelled(comparison: Compared) -> dict[str, Findings]:
    return dict(zip(comparison.labels, comparison.audits.values(), strict=True))


def _marked(comparison: Compared) -> pd.DataFrame:
    """Return the changes that are beyond chance, with the races under their labels."""
    labels, table = dict(zip(comparison.audits, comparison.labels, strict=True)), comparison.changes
    table = table[table["beyond_chance"]]
    return table.assign(**{end: table[end].map(labels) for end in ("from", "to")})


def _changes_in_words(comparison: Compared) -> list[str]:
    """Tell the clearest changes of share or SD. Those of a mean time come with the weather, and decide nothing."""
    marked = _marked(comparison)
    clearest = marked[marked["measure"] != "mean_s"].sort_values("z", key=abs, ascending=False)
    # One rise or fall often shows between several pairs of races, and is told once.
    distinct = clearest.assign(rose=clearest["median"] > 0).drop_duplicates(["leg", "measure", "rose"])
    told = [_change_in_words(row) for _, row in distinct.head(_MOST_SAID).iterrows()]
    more = f" The table of changes has {len(marked) - len(told)} more." * (len(marked) > len(told))
    lines = [f"Beyond chance, {'; '.join(told)}.{more}" if told else "No leg's share or SD changed beyond chance."]
    distances = pd.concat([audit.legs["km"] for audit in comparison.audits.values()], axis=1)
    if (distances.nunique(axis=1) > 1).any():
        lines.append("The races' distances differ, which by itself changes the legs' times, SDs and shares.")
    return lines


def _change_in_words(row: pd.Series) -> str:
    before, after = (_value(row[key], row["measure"]) for key in ("before", "after"))
    leg, way = audit_report.spoken(row["leg"]), "rose" if row["median"] > 0 else "fell"
    what = f"the {_NAMES[row['measure']]} of the {leg} {way}"
    return f"{what} from {before} in {row['from']} to {after} in {row['to']}"


def _details(comparison: Compared, miles: bool) -> list[str]:
    audits, (unit, size) = _labelled(comparison), ("miles", KM_PER_MILE) if miles else ("km", 1)

    def section(
        heading: str, values: Callable[[Findings], pd.Series | None], form: Callable[[float], str]
    ) -> list[str]:
        columns = {label: found for label, audit in audits.items() if (found := values(audit)) is not None}
        if not columns:
            return []
        cells = pd.concat(columns, axis=1).map(lambda value: "-" if pd.isna(value) else form(value))
        cells = cells.rename(index=audit_report.spoken)
        corner, cells = ("race", cells.T) if len(cells) <= _MOST_COLUMNS else ("leg", cells)
        return [Heading(heading), "", Table([[corner, *cells], *map(list, cells.itertuples())]), ""]

    def places(audit: Findings) -> pd.Series:
        return pd.concat([audit_report.places(audit), pd.Series({"finishers": audit.finishers})])

    lines = [
        *section("Places that a strong athlete gains", places, "{:,.0f}".format),
        *section("Share of the variance of the total", lambda audit: audit.legs["share_median"], "{:.0%}".format),
        *section("SD", lambda audit: audit.legs["sd_s_median"], format_duration),
        *section(
            f"The fair version, in {unit}",
            lambda audit: None if audit.fair is None else audit.fair["median"] / size,
            report.rounded,
        ),
        *section(
            "Finishers who would miss a cut-off",
            lambda audit: (
                pd.Series(
                    {f"{course} course": table.attrs["missed"]["median"] for course, table in audit.cutoffs.items()}
                )
                if audit.cutoffs
                else None
            ),
            cutoffs_report.percent,
        ),
    ]
    return [*lines, Heading("Changes beyond chance"), "", *_changes(comparison), ""]


def _changes(comparison: Compared) -> list[str]:
    marked, level = _marked(comparison), _last(comparison).level
    lines = [["races", "leg", "measure", "before", "after", "change", f"{100 * level:g}% interval"]]
    for _, row in marked.iterrows():
        measure = row["measure"]
        median, lower, upper = (_difference(row[key], measure) for key in plain.LIMITS)
        median += " points" * (measure == "share")
        values = (_value(row[key], measure) for key in ("before", "after"))
        races, leg = f"{row['from']} to {row['to']}", audit_report.spoken(row["leg"])
        lines.append([races, leg, _NAMES[measure], *values, median, f"{lower} to {upper}"])
    meaning = (
        f"Of {len(comparison.changes)} comparisons, {len(marked) or 'none'} went beyond what the luck of who took part "
        "explains, allowing for how many were made."
    )
    meaning += " The weather, the course or another kind of field may be the cause." * bool(len(marked))
    table = Table(lines) if len(lines) <= 13 else Folded(f"All {len(marked)} changes", [Table(lines)])
    return [meaning, *(["", table] if len(marked) else [])]


def _value(value: float, measure: str) -> str:
    return f"{value:.0%}" if measure == "share" else format_duration(value)


def _difference(value: float, measure: str) -> str:
    return f"{100 * value:+.1f}" if measure == "share" else "+-"[value < 0] + format_duration(abs(value))
