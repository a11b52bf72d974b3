"""What to fit, and the fits that this comes to."""

import dataclasses
import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fairjax.batch import custom
from fairjax.errors import InputError, require_choice
from fairjax.files import PathLike
from fairjax.inference import Options
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level

MAX_FITS = 100_000
QUESTIONS, RESAMPLINGS = ("triathlon", "effects"), ("bootstrap", "fitted", "prior")


class Replicate(NamedTuple):
    """One simulated data set with its true values, which a study's simulating function may return.

    Attributes:
        results: The simulated data, usually a DataFrame, in the form that the study's fit takes.
        truth: The true values by the quantity's name in the table of `run`, as in `{"run.beta": 0.048}`. That table
            then has the column `truth`, and the true value's `rank` among the draws.
        fit: Keywords for this data set's fit alone, which override the study's.
    """

    results: Any
    truth: Mapping[str, float] = {}
    fit: Mapping[str, Any] = {}


class Job(NamedTuple):
    """One fit: the numbers of its data set, its cell of the grid and its replicate."""

    group: int
    cell: int
    replicate: int

    def random(self, seed: int) -> np.random.Generator:
        """For its data. The cells of a grid share this, so they differ only in their settings."""
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0, self.group, self.replicate)))

    def seed(self, seed: int) -> int:
        """For its sampler."""
        return int(np.random.SeedSequence(seed, spawn_key=(1, *self)).generate_state(1, np.uint64)[0] >> np.uint64(1))


@dataclasses.dataclass(frozen=True)
class Study:
    """A plan for many fits, with one for every data set, group, cell of the grid and replicate. `run` makes them.

    Attributes:
        data: A file or DataFrame; several, in a list or by name, each fitted apart; or a function of a NumPy random
            generator that simulates a DataFrame or a `Replicate`.
        question: `triathlon` or `effects`.
        model: In place of a question, a `fairjax.Model` or a NumPyro function. A data set may then also be a dict of
            the model's arguments.
        fit: Keywords for that package's `fit`, or for `fairjax.sample`.
        by: A column whose groups are fitted apart.
        resample: `bootstrap`; or, for the thesis model, to simulate from the `fitted` means or from the `prior`.
        replicates: How many resamples or simulations.
        grid: Lists of values to try in all combinations, by keyword: `{"priors.swim.alpha": [(20, 10), (5, 5)]}`.
            Names that start `data.` are passed to a simulating function, or else to a `model`.
        answer: Keywords for `fair_distances`, to report those too.
        distances: The legs' distances, for files that lack them.
        level: The probability inside each interval.
        seed: With the numbers of a fit, it fixes that fit's data and draws.
    """

    data: Any
    _: dataclasses.KW_ONLY
    question: str = "triathlon"
    model: Any = None
    fit: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    by: str | None = None
    resample: str | None = None
    replicates: int = 1
    grid: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    answer: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    distances: Mapping[str, str] = dataclasses.field(default_factory=dict)
    level: float = DEFAULT_LEVEL
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("question", self.question, QUESTIONS)
        check_level(self.level)
        Options(seed=self.seed, chains=1, precision="float64")
        for name in ("fit", "grid", "answer", "distances"):
            if not isinstance(getattr(self, name), Mapping):
                raise InputError(f"{name} must be a table of names and values; got {getattr(self, name)!r}.")
        if not isinstance(self.replicates, Integral) or self.replicates < 1:
            raise InputError(f"replicates must be a whole number from 1; got {self.replicates!r}.")
        if self.resample is not None:
            require_choice("resample", self.resample, RESAMPLINGS)
        if callable(self.data) and (self.resample or self.by):
            raise InputError("A simulating function makes its own replicates, so it takes neither resample nor by.")
        if self.replicates > 1 and not (self.resample or callable(self.data)):
            raise InputError(f"Replicates need resample: {', '.join(RESAMPLINGS)}.")
        for name, values in _flat(self.grid):
            if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
                raise InputError(f"The grid needs a list of values for {name}; got {values!r}.")
        self.require_size(1)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read a study from a TOML file whose keys are the names of its attributes.

        Args:
            path: The TOML file. The paths in its `data` and `model` are relative to its own folder.
        """
        file = Path(path).expanduser()
        try:
            given = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} as TOML: {getattr(error, 'strerror', None) or error}.") from None
        for name in given:
            require_choice(f"A name in {path}", name, [field.name for field in dataclasses.fields(cls)])
        data = given.pop("data", None)
        names = data.values() if isinstance(data, dict) else data if isinstance(data, list) else [data]
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError(f'{path} needs its results above any [table], as in data = "results.csv", or a list.')
        files = [file.parent / Path(name).expanduser() for name in names]
        if "model" in given:
            given["model"] = custom.load_model(given["model"], file.parent)
        return cls(dict(zip(data, files, strict=True)) if isinstance(data, dict) else files, **given)

    def require_size(self, groups: int) -> None:
        """Refuse too many fits."""
        if (count := groups * self.replicates * math.prod(len(values) for _, values in _flat(self.grid))) > MAX_FITS:
            raise InputError(f"The study has {count:,} fits, and the limit is {MAX_FITS:,}.")

    def cells(self) -> list[dict[str, Any]]:
        """Each combination of the grid's values."""
        grid = dict(_flat(self.grid))
        return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]

    def settings(self, cell: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keywords of a cell, for the fit and for a simulating function."""
        nested: dict[str, Any] = {}
        for name, value in [*_flat(self.fit), *cell.items()]:
            *parents, last = name.split(".")
            place = nested
            for parent in parents:
                if not isinstance(place := place.setdefault(parent, {}), dict):
                    raise InputError(f"{name} cannot be set, since {parent} has a value of its own.")
            place[last] = value
        if (design := nested.pop("data", {})) and not (callable(self.data) or self.model):
            raise InputError("Settings that start with data. are for a simulating function or a model of your own.")
        return nested, design


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested tables under dotted names."""
    for name, value in table.items():
        yield from _flat(value, f"{prefix}{name}.") if isinstance(value, Mapping) else [(f"{prefix}{name}", value)]
