"""From a block of jobs to their fits. The thesis model's go through one vmapped call, and others one by one."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

import fairjax
from fairjax import devices
from fairjax.batch import resampling, sources
from fairjax.batch.study import Job, Replicate, Study
from fairjax.errors import ConvergenceError, InputError
from fairjax.inference import Options
from fairjax.reading import read_results
from fairjax.triathlon import core
from fairjax.triathlon.thesis import fitting, inputs

# Fits to a vmapped call on a CPU and on an accelerator, and each one's chains.
_CPU_BLOCK, _ACCELERATOR_BLOCK, _CHAINS = 16, 256, 8
_FAILURES = (InputError, ConvergenceError, np.linalg.LinAlgError)


class Outcome(NamedTuple):
    """A fit, or the error that kept it from being made; and the true values, if they are known."""

    fit: Any
    truth: Mapping[str, float] = {}


class Fitter:
    """A study that has been read and checked. Its `blocks` of jobs do not depend on the number of devices or hosts."""

    def __init__(self, study: Study) -> None:
        self.study, self.cells = study, study.cells()
        self.settings, self._designs = zip(*map(study.settings, self.cells), strict=True)
        self._thesis = [sources.check(study, each) == "thesis" for each in self.settings]
        self.labels, self.sets = zip(*sources.read(study, self.settings), strict=True)
        self.jobs = [Job(*map(int, at)) for at in np.ndindex(len(self.sets), len(self.cells), study.replicates)]
        self.size = (_CPU_BLOCK if devices.on_cpu() else _ACCELERATOR_BLOCK) if all(self._thesis) else 1
        self.blocks = [self.jobs[start : start + self.size] for start in range(0, len(self.jobs), self.size)]
        self._original, self._means = functools.lru_cache(64)(self._read), functools.lru_cache(64)(self._fit_original)

    def replicate(self, job: Job) -> Replicate:
        """What the study's function simulates for a job."""
        made = self.study.data(job.random(self.study.seed), **self._designs[job.cell])
        return made if isinstance(made, Replicate) else Replicate(made)

    def fit(self, number: int) -> list[Outcome]:
        """The outcomes of one of the `blocks`."""
        outcomes: dict[Job, Outcome] = {}
        alike: dict[tuple[int, Options], dict[Job, Any]] = {}
        for job in self.blocks[number]:
            try:
                if self._thesis[job.cell]:
                    prepared, truth, options = self._prepare(job)
                    alike.setdefault((len(prepared.rules), options), {})[job] = prepared
                    outcomes[job] = Outcome(None, truth)
                else:
                    with jax.default_device((among := devices.in_use())[number % len(among)]):
                        outcomes[job] = self._fit_alone(job)
            except _FAILURES as error:
                outcomes[job] = Outcome(error)
        for (_, options), ready in alike.items():
            for job, fitted in zip(ready, self._fit_together(ready, options), strict=True):
                outcomes[job] = outcomes[job]._replace(fit=fitted)
        return list(outcomes.values())

    def _fit_together(self, ready: Mapping[Job, fitting.Prepared], options: Options) -> Sequence[Any]:
        jobs = [*ready, *[next(iter(ready))] * (self.size - len(ready))]  # copies keep the program's shape
        try:
            fits = fitting.fit_many([ready[job] for job in jobs], [job.seed(self.study.seed) for job in jobs], options)
        except np.linalg.LinAlgError as error:
            return [error] if len(ready) == 1 else [self._fit_together({job: ready[job]}, options)[0] for job in ready]
        return fits[: len(ready)]

    def _fit_alone(self, job: Job) -> Outcome:
        study, settings = self.study, self.settings[job.cell]
        made = self.replicate(job) if callable(study.data) else Replicate(self.sets[job.group])
        results, random = made.results, job.random(study.seed)
        if study.resample and study.question == "effects":
            results = resampling.by_athlete(results, settings["athlete"], random)
        elif study.resample:
            results = resampling.within_races(results, random)
        fit = getattr(fairjax, study.question).fit
        return Outcome(fit(results, **{**settings, **made.fit}, seed=job.seed(study.seed), progress=False), made.truth)

    def _prepare(self, job: Job) -> tuple[fitting.Prepared, Mapping[str, float], Options]:
        study, settings, random = self.study, self.settings[job.cell], job.random(self.study.seed)
        truth: Mapping[str, float] = {}
        if callable(study.data):
            results, truth, own = self.replicate(job)
            times = _usable(read_results(results), settings := {**settings, **own})
        else:
            times, strata = self._original(job.group, job.cell)
        options = _options(settings)
        if study.resample == "bootstrap":
            times = times._replace(minutes=times.minutes.take(strata.draw(random), axis=1))
        elif study.resample:
            priors = inputs.resolve_priors(times.legs, settings.get("priors") or {})
            fixed = self._means(job.group, job.cell) if study.resample == "fitted" else [None] * len(priors)
            legs = zip(times.miles, priors, fixed, strict=True)
            params, minutes = zip(*(resampling.simulated(*leg, random, options.precision) for leg in legs), strict=True)
            names = [f"{leg}.{name}" for leg in times.legs for name in core.Params._fields]
            times, truth = times._replace(minutes=np.array(minutes)), dict(zip(names, np.ravel(params), strict=True))
        return fitting.prepare(times, settings.get("priors") or {}).slim(), truth, options

    def _read(self, group: int, cell: int) -> tuple[fitting.Times, Any]:
        times = _usable(self.sets[group], self.settings[cell])
        return times, self.study.resample == "bootstrap" and resampling.Strata(pd.DataFrame(times.miles.T))

    def _fit_original(self, group: int, cell: int) -> list[core.Params]:
        settings = self.settings[cell]
        prepared = fitting.prepare(self._original(group, cell)[0], settings.get("priors") or {})
        options = dataclasses.replace(_options(settings), seed=self.study.seed, draws=None)
        (fitted := fitting.fit_one(prepared, options)).require_converged()
        return [core.Params(*leg) for leg in np.mean(fitted.curves.params, axis=1).T]


def _usable(frame: pd.DataFrame, settings: Mapping[str, Any]) -> fitting.Times:
    return fitting.usable(frame, settings.get("subset") or {}, settings.get("screen", True))


def _options(settings: Mapping[str, Any]) -> Options:
    given = {name: settings[name] for name in sources.SAMPLING if name in settings}
    return Options.given(**{"chains": _CHAINS, "progress": False} | given)
