"""Write `api.md` from the public names' signatures and docstrings. A test checks that it is current."""

import annotationlib
import functools
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fairjax as fj

PAGE = Path(__file__).with_name("api.md")
INTRO = """# API reference

`help(name)` gives each argument's meaning. `python docs/make_api.py` writes this page. The pure JAX functions are
listed with [the triathlon](usage.md#the-jax-core) and [the mixed](mixed.md#the-jax-core) models, and the NumPyro
functions with [your own models](own-models.md).
"""
NAMES = {
    "": "sample sample_many Model read_results Hints load InputError ConvergenceError ConvergenceWarning",
    "triathlon": "fit reference audit example_results TriathlonFit HierarchicalFit Audit AuditComparison",
    "effects": "fit example_results EffectsFit GroupFits",
    "mixed": "fit MixedFit",
    "pacing": "fit validate validate_live plot_errors review count_qualifiers read_careers example_splits "
    "example_triathlon PacingFit Live",
    "handicap": "fit example_times example_series HandicapFit",
    "gallery": "thesis hierarchical shoes published_shoes handicap",
    "batch": "run Study Replicate",
    "devices": "join in_use",
    "datasets": "vaporfly boston fetch",
    "inference": "sample sample_many diagnose Options Fit Blocks Transform Collapsed Incremental",
}
# Members that only the package itself has a use for.
INTERNAL = {
    "view",
    "estimate",
    "restore",
    "take",
    "answer",
    "profile",
    "source_of",
    "shifted",
    "given",
    "record",
    "cells",
}
INTERNAL |= {"settings", "require_size", "require_sampled", "unit", "roles", "check", "describe", "page", "figures"}
INTERNAL |= {"of", "entrants", "with_at_most", "page_figures"}


def brief(default: Any) -> Any:
    return default if default is inspect.Parameter.empty or isinstance(default, str | float | int | None) else ...


def row(name: str, value: Any) -> str:
    result = inspect.isclass(value) and name.endswith(("Fit", "Fits", "Audit", "Comparison", "Error", "Warning"))
    if callable(value) and not result:
        signature = inspect.signature(value, annotation_format=annotationlib.Format.STRING)
        parameters = [each for each in signature.parameters.values() if each.name != "self"]
        bare = inspect.Signature(
            [each.replace(annotation=each.empty, default=brief(each.default)) for each in parameters]
        )
        name += str(bare).replace("Ellipsis", "...")
    summary = (inspect.getdoc(value) or "").partition("\n\n")[0]
    return f"| `{name}` | {' '.join(summary.split())} |"


def rows(name: str, value: Any) -> Iterator[str]:
    yield row(name, value)
    for member, held in vars(value).items() if inspect.isclass(value) else ():
        kinds = (property, functools.cached_property, classmethod)
        if member[0] != "_" and member not in INTERNAL and (inspect.isfunction(held) or isinstance(held, kinds)):
            yield row(f"{name}.{member}", getattr(value, member))


def page() -> str:
    lines = [INTRO]
    for package, names in NAMES.items():
        lines += [f"## fairjax{package and '.'}{package}\n", "| name | purpose |", "| --- | --- |"]
        lines += [line for name in names.split() for line in rows(name, getattr(getattr(fj, package, fj), name))]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
