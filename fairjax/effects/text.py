"""A treatment's effect in words and tables, from the plain data of `to_dict`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from fairjax.effects.adoption import WITHOUT
from fairjax.effects.answers import AVERAGE, NEW, row_name, time_unit
from fairjax.report.text import Heading, Table

_CAVEAT = (
    "A negative effect is a gain. The treatment caused it only if its use had nothing to do with an athlete's form."
)
# The further tables that may be asked for, each with the heading of its first column.
_ASKED = {"within_athletes": "switchers alone", "effect_by_ability": "ability", "model_choices": "model"}


def in_words(answer: Mapping[str, Any]) -> list[str]:
    """Put the `answer` of `to_dict` in a paragraph for each group."""
    groups = answer.get("groups", {"": answer})
    return [row_name(name, _headline(group, _unit(groups))) for name, group in groups.items()]


def _headline(answer: Mapping[str, Any], unit: tuple[str, float]) -> str:
    """Say what each treatment does. If the results before adoption failed their tests, say that first."""
    failed, treatments = answer["adoption"]["passed"] is False, answer["treatments"]
    sentences = [answer["adoption"]["verdict"]] * failed
    for name, own in treatments.items():
        subject = f"one unit more of {name}" if own["continuous"] else name if len(treatments) > 1 else "the treatment"
        if not failed:
            sentences.append(f"With {subject} {_effect_in_words(own, answer['level'], unit)}")
        elif without := own["without_races_before_adoption"]:
            sentences.append(
                f"Leaving those races out, with {subject} {_effect_in_words(without, answer['level'], unit)}"
            )
        else:
            sentences.append(f"Leaving those races out gives no estimate for {subject}.")
    return " ".join(sentences)


def _effect_in_words(effect: Mapping[str, Any], level: float, unit: tuple[str, float]) -> str:
    sign = -1 if effect["effect_s"]["median"] < 0 else 1
    lower, median, upper = sorted(sign * limit for limit in effect["effect_s"].values())
    amount, limits = _limits({"median": median, "lower": lower, "upper": upper}, unit[1])
    percent = abs(effect["effect_percent"]["median"])
    return (
        f"a time is on average {amount} {unit[0]} {'faster' if sign < 0 else 'slower'} "
        f"({level:.0%} interval {limits}), or {percent:.{1 + (percent < 0.5)}f}%. "
        f"The chance that it is a gain on average is {_chance(effect['p_gain'])}."
    )


def _unit(groups: Mapping[str, Any]) -> tuple[str, float]:
    return time_unit([limit for group in groups.values() for limit in group["effect_s"].values()])


def as_lines(answer: Mapping[str, Any]) -> list[str]:
    """Write the `answer` of `to_dict` as tables, with its checks and a last line on what it means."""
    groups = answer.get("groups", {"": answer})
    unit, lines = _unit(groups), list[str]()
    for (name, group), headline in zip(groups.items(), in_words(answer), strict=True):
        lines += [Heading(f"Effect of the treatment{name and ': '}{name}"), ""]
        lines += [*[headline, ""] * (group["adoption"]["passed"] is False), *_single(group, unit), ""]
    if "differences" in answer:
        table = _table(answer["differences"].items(), "difference", "first gains more", answer["level"], unit)
        lines += [Heading("Differences between the groups' average effects"), "", *table, ""]
    return [*lines, _CAVEAT]


def _single(answer: Mapping[str, Any], unit: tuple[str, float]) -> list[str]:
    level, treatments, rows = answer["level"], answer["treatments"], []
    for name, own in treatments.items():
        title = f"{name}, for each unit" if own["continuous"] else name * (len(treatments) > 1)
        parts = {AVERAGE: own, NEW: own["new"], WITHOUT: own["without_races_before_adoption"]}
        rows += [(row_name(title, what), row) for what, row in parts.items() if row]
    rows += [(f"SD between {name}s", row) for name, row in answer["variation"].items()]
    lines = [*_table(rows, "", "chance of a gain", level, unit), ""]
    if answer["contrasts"]:
        lines += [*_table(answer["contrasts"].items(), "contrast", "first gains more", level, unit), ""]
    if events := answer.get("event_study"):
        rows = [
            (f"{row['event']}{' or later' * (row is events[-1])} ({row['results']:,} results)", row)
            for row in events[1:]
        ]
        lines += _table(rows, "races from adoption", "chance of a gain", level, unit)
        lines += [
            f"Each is against the {events[0]['results']:,} results {-events[0]['event']} or more races before.",
            "",
        ]
    for key in filter(answer.__contains__, _ASKED):
        lines += [*_table(answer[key].items(), _ASKED[key], "chance of a gain", level, unit), ""]
    if coefficients := {name: row for name, row in answer["parameters"].items() if ".coefficient" in name}:
        cells = [
            [name, *(f"{row[key]:.4g}" if row[key] is not None else "-" for key in ("mean", "lower", "upper"))]
            for name, row in coefficients.items()
        ]
        lines += [Table([["adjusted for", "mean", f"{100 * level:g}% from", "to"], *cells]), ""]
    if "published_table" in answer:
        table = [
            [name, *(f"{row[key]:.4f}" for key in ("mean", "lower", "upper"))]
            for name, row in answer["published_table"].items()
        ]
        lines.append(Table([["minutes", "mean", f"{100 * level:g}% from", "to"], *table]))
        lines += [f"Mean deviance {answer['mean_deviance']:.1f}, DIC {answer['dic']:.1f}.", ""]
    if found := answer.get("comparison"):
        lines += [
            found["verdict"],
            f"With slopes against without, the Bayes factor is {found['bayes_factor']:.2g}, and the leave-one-out "
            f"log-density changes by {found['elpd_difference']:+.1f} (SE {found['elpd_difference_error']:.1f}).",
            *(
                [f"Leave-one-out is unreliable for {found['unreliable_rows']:,} rows."]
                if found["unreliable_rows"]
                else []
            ),
            "",
        ]
    if "sensitivity" in answer:
        rows = [(f"x {row['prior_scale']:g}", row | {"p_gain": row["p_gain_new"]}) for row in answer["sensitivity"]]
        lines += [*_table(rows, "average, priors' scale", "newcomer gains", level, unit), ""]
    both = (
        f"{answer['both_ways']:,} of {answer['athletes']:,} athletes were seen both ways; the estimate rests on them."
    )
    if len(treatments) > 1:
        counts = ", ".join(f"{own['both_ways']:,} for {name}" for name, own in treatments.items())
        both = f"Of {answer['athletes']:,} athletes, those seen both ways number {counts}; the estimates rest on them."
    return [
        *lines,
        answer["description"],
        *([f"Its formula is {answer['formula']}."] if answer["formula"] else []),
        *([both] if answer["both_ways"] else []),
        answer["verdict"],
        *[answer["adoption"]["verdict"]] * bool(answer["adoption"]["passed"]),
        *answer["cautions"][answer["adoption"]["passed"] is False :],
    ]


def _table(rows: Iterable[tuple[str, Any]], first: str, last: str, level: float, unit: tuple[str, float]) -> list[str]:
    lines = [[first, unit[0], f"{100 * level:g}% interval", "percent", f"{100 * level:g}% interval", last]]
    for name, row in rows:
        kind = "effect" if "effect_s" in row else "sd"
        cells = *_limits(row[f"{kind}_s"], unit[1]), *_limits(row[f"{kind}_percent"], 1)
        lines.append([name, *cells, _chance(row.get("p_gain"))])
    return [Table(lines)]


def _limits(limits: Mapping[str, Any], unit: float) -> tuple[str, str]:
    if limits["median"] is None:
        return "-", "not converged"
    median, lower, upper = (limits[key] / unit for key in ("median", "lower", "upper"))
    digits = max(2 if max(-lower, upper) < 20 else 1, 1 - math.floor(math.log10(max(upper - lower, 1e-6))))
    return f"{median:.{digits}f}", f"{lower:.{digits}f} to {upper:.{digits}f}"


def _chance(probability: float | None) -> str:
    if probability is None:
        return ""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"
