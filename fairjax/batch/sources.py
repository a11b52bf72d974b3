"""A study's data sets, read and checked before any is fitted."""

import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fairjax
from fairjax.batch.study import Study
from fairjax.effects.columns import as_list
from fairjax.errors import InputError, require_choice
from fairjax.inference import Fit, Options, arguments, sampling
from fairjax.reading import leg_names, read_results, require_distances
from fairjax.reading.hints import NO_HINTS, find
from fairjax.reading.tables import named
from fairjax.triathlon import fair
from fairjax.triathlon.fitting import choose_model
from fairjax.triathlon.thesis import data as inputs

SAMPLING = ("chains", "draws", "backend", "precision")
_ROLES = ("time", "treatment", "athlete", "course", "race")
# A study's file can give a setting any type. Those not listed take a name.
_KINDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("priors", "subset", "constants"), (Mapping, "a table")),
    **dict.fromkeys(("screen", "slopes", "trend"), (bool, "true or false")),
    **dict.fromkeys(("chains", "draws", "prior_scale"), (Real, "a number")),
    "curve": (str | Callable, "a name or a function"),
    "reference": (bool | Fit, "true or false"),
    "covariates": (Sequence, "a formula or a list of columns"),
    "treatment": (Sequence, "one or more columns"),
    **dict.fromkeys(("treated", "control"), (str | Real | Sequence, "one or more values of the treatment")),
}


def check(study: Study, settings: Mapping[str, Any]) -> str:
    """Refuse settings that would fail every fit. Gives the model."""
    keywords = inspect.signature(fairjax.sample if study.model else getattr(fairjax, study.question).fit).parameters
    fixed = {"results", "seed", "progress", "by", "hints", "distances", *["model", "data"] * bool(study.model)}
    for name, value in settings.items():
        require_choice("A setting of the fit", name, sorted(keywords.keys() - fixed))
        kind, words = _KINDS.get(name, (str, "a name"))
        if value is not None and not isinstance(value, kind):
            raise InputError(f"The setting {name} must be {words}; got {value!r}.")
    Options.given(**{name: settings.get(name) for name in SAMPLING})
    if study.model:
        model = "custom"
        sampling.as_model(study.model)
        if study.answer or study.distances or study.question != "triathlon":
            raise InputError("A study of your own model takes no question, answer or distances.")
    elif study.question == "triathlon":
        model = choose_model(*map(settings.get, ("model", "curve", "reference", "priors", "covariates", "constants")))
        require_choice("A study's model", model, ("hierarchical", "thesis"))
        for name in study.answer:
            require_choice("A setting of the answer", name, ("anchor", "sd", "total", "criterion"))
    else:
        require_choice("model", model := settings.get("model", "default"), fairjax.effects.models.MODELS)
        if study.answer or study.distances or not all(role in settings for role in _ROLES[:3]):
            raise InputError("An effect's fit needs time, treatment and athlete, and takes no answer or distances.")
    if study.resample in ("fitted", "prior") and model != "thesis":
        raise InputError(f"Only the thesis model can simulate its own replicates, and this is {model}. Use bootstrap.")
    return model


def read(study: Study, settings: Sequence[Mapping[str, Any]]) -> list[tuple[dict[str, str], Any]]:
    """Each data set, or each group of one, with its labels. A simulating function stands as it is."""
    if callable(study.data):
        return [({}, study.data)]
    sources = study.data if isinstance(study.data, Mapping | list | tuple) else [study.data]
    if study.model and isinstance(sources, Mapping) and not all(map(_is_data_set, sources.values())):
        sources = [sources]  # It holds the model's own arguments.
    if not sources:
        raise InputError("The study has no data.")
    if not isinstance(sources, Mapping):
        names = [Path(each).name if isinstance(each, str | Path) else "" for each in sources]
        sources = dict(zip(names if len({"", *names}) > len(names) else range(len(names)), sources, strict=True))
    found = []
    for name, source in sources.items():
        label, frame = {"data": str(name)} if len(sources) > 1 else {}, _table(study, source, settings)
        if study.by is None:
            found.append((label, frame))
            continue
        if isinstance(frame, Mapping):
            raise InputError("by splits the rows of a file or a DataFrame, and this data is a dict.")
        groups = pd.Series(named.labels(frame.iloc[:, find(list(frame.columns), str(study.by), str(name))]))
        if (blank := groups.isna()).all():
            raise InputError(f"No row has a {study.by}.")
        if blank.any():
            logging.getLogger("fairjax").warning("Set aside %s rows with no %s.", f"{blank.sum():,}", study.by)
        codes, levels = named.levels(groups[~blank], "group")
        study.require_size(len(found) + len(levels))
        rows = pd.Series(np.flatnonzero(~blank)).groupby(codes)
        found += [(label | {"group": levels[code]}, frame.iloc[each]) for code, each in rows]
    study.require_size(len(found))
    return found


def _is_data_set(value: Any) -> bool:
    return isinstance(value, Mapping) or arguments.is_table(value)


def _table(study: Study, source: Any, settings: Sequence[Mapping[str, Any]]) -> Any:
    if study.model:
        return arguments.read_table(study.model, source, study.by) if arguments.is_table(source) else source
    if study.question == "effects":
        columns = {str(name) for each in settings for role in _ROLES for name in as_list(each.get(role))}
        table, _, faults = named.read_named(source, sorted(columns), [], NO_HINTS)
        faults.report()
        return table
    require_distances(frame := read_results(source, study.distances))
    if study.answer:
        fair.parse_target(leg_names(frame), **study.answer)
    for each in settings:
        if each.get("priors") and check(study, each) == "thesis":
            inputs.resolve_priors(leg_names(frame), each["priors"])
    return frame
