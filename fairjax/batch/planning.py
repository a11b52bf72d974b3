"""Each job's data, resampled or simulated as its study says, as a plan that is ready to sample."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.batch import custom, resampling, sources
from fairjax.batch.bootstrap import ThesisBootstrap
from fairjax.batch.study import Job, Replicate, Study
from fairjax.effects import fitting as effects
from fairjax.errors import ConvergenceError, InputError
from fairjax.inference import Options, batching, sampling
from fairjax.inference.arguments import arguments
from fairjax.inference.plans import DirectPlan, Plan, run_plan
from fairjax.reading import read_results
from fairjax.triathlon import core
from fairjax.triathlon import fitting as triathlon
from fairjax.triathlon.thesis import fitting as thesis

FAILURES = (InputError, ConvergenceError, np.linalg.LinAlgError)
Settings = Mapping[str, Any]


class Outcome(NamedTuple):
    """What has become of a job.

    Attributes:
        fit: Its fit, its `Plan` if that has yet to be sampled, or the error that stopped it.
        truth: The true values, if they are known.
        sampling: The sampling options that its settings give.
    """

    fit: Any
    truth: Mapping[str, float] = {}
    sampling: Mapping[str, Any] = {}


class Planner:
    """Makes the plans of a study's jobs. `sets` runs over its data sets, and the other lists over its grid's cells."""

    def __init__(
        self,
        study: Study,
        sets: Sequence[Any],
        settings: Sequence[Settings],
        designs: Sequence[Settings],
        models: Sequence[str],
    ) -> None:
        self.study, self._sets, self._settings, self._designs, self._models = study, sets, settings, designs, models
        # Each of these is worked out once for a data set and a cell, and serves all their replicates.
        self._times, self._bootstrap = functools.lru_cache(64)(self._read_times), functools.lru_cache(64)(self._lay_out)
        self._means = functools.lru_cache(64)(self._fit_means)
        self.target = functools.lru_cache(1024)(self._trace_model)

    def plan(self, jobs: Sequence[Job]) -> dict[Job, Outcome]:
        """Return the outcomes so far of some replicates of one data set and cell."""
        group, cell, _ = jobs[0]
        if self._models[cell] == "thesis" and self.study.resample == "bootstrap":
            try:
                options = _sampling(self._settings[cell])
                plans = self._bootstrap(group, cell).plans([job.random(self.study.seed) for job in jobs])
                return {job: Outcome(plan, {}, options) for job, plan in zip(jobs, plans, strict=True)}
            except FAILURES as error:
                return dict.fromkeys(jobs, Outcome(error))
        outcomes = {}
        for job in jobs:
            try:
                outcomes[job] = self._plan_one(job)
            except FAILURES as error:
                outcomes[job] = Outcome(error)
        return outcomes

    def replicate(self, job: Job) -> Replicate:
        """Return a job's data set before any resampling, or what the study's function simulates for it."""
        if not callable(self.study.data):
            return Replicate(self._sets[job.group])
        made = self.study.data(job.random(self.study.seed), **self._designs[job.cell])
        return made if isinstance(made, Replicate) else Replicate(made)

    def _plan_one(self, job: Job) -> Outcome:
        study, model, random = self.study, self._models[job.cell], job.random(self.study.seed)
        results, truth, own = self.replicate(job)
        settings = {**self._settings[job.cell], **own}
        plan: Any
        if model == "custom":
            results = resampling.by_row(results, random) if study.resample else results
            plan = self._plan_custom(job, results, self.target(job.group, job.cell))
        elif study.question == "effects":
            results = resampling.by_athlete(results, settings["athlete"], random) if study.resample else results
            plan = effects.plan(results, settings | {"seed": job.seed(study.seed)})
        elif study.resample in ("fitted", "prior"):
            plan, truth = self._simulate_thesis(job, settings, random)
        else:
            results = resampling.within_races(results, random) if study.resample else results
            plan = triathlon.plan(results, **settings | {"model": model})
            if isinstance(plan, DirectPlan):
                plan = run_plan(plan, Options.given(**_sampling(settings), seed=job.seed(study.seed)))
        return Outcome(plan, truth, _sampling(settings))

    def _plan_custom(self, job: Job, results: Any, traced: Any = None) -> Plan[Any]:
        model, precision = self.study.model, Options.given(**_sampling(self._settings[job.cell])).precision
        with custom.explained(custom.file_of(model)):
            more = None if callable(self.study.data) else self._designs[job.cell]
            return sampling.plan(model, arguments(model, results, more), precision, traced)

    def _trace_model(self, group: int, cell: int) -> Any:
        return self._plan_custom(job := Job(group, cell, 0), self.replicate(job).results).target

    def _read_times(self, group: int, cell: int) -> thesis.Prepared:
        settings = self._settings[cell]
        times = thesis.usable(
            read_results(self._sets[group]), settings.get("subset") or {}, settings.get("screen", True)
        )
        return thesis.prepare(times, settings.get("priors") or {})

    def _lay_out(self, group: int, cell: int) -> ThesisBootstrap:
        return ThesisBootstrap(self._times(group, cell), Options.given(**_sampling(self._settings[cell])).precision)

    def _fit_means(self, group: int, cell: int) -> list[core.Params]:
        options = dataclasses.replace(
            Options.given(**_sampling(self._settings[cell])), seed=self.study.seed, draws=None
        )
        (fitted := run_plan(thesis.plan(self._times(group, cell)), options)).require_converged()
        return [core.Params(*leg) for leg in np.mean(fitted.curves.params, axis=1).T]

    def _simulate_thesis(self, job: Job, settings: Settings, random: np.random.Generator) -> tuple[Plan[Any], Any]:
        """Return the plan for times simulated from the prior or the fitted means, and the true parameters."""
        (times, priors, *_), precision = (
            self._times(job.group, job.cell),
            Options.given(**_sampling(settings)).precision,
        )
        fixed = self._means(job.group, job.cell) if self.study.resample == "fitted" else [None] * len(priors)
        legs = zip(times.miles, priors, fixed, strict=True)
        params, minutes = zip(*(resampling.simulated(*leg, random, precision) for leg in legs), strict=True)
        names = [f"{leg}.{name}" for leg in times.legs for name in core.Params._fields]
        prepared = thesis.prepare(times._replace(minutes=np.array(minutes)), settings.get("priors") or {})
        return thesis.plan(prepared.slim()), dict(zip(names, np.ravel(params), strict=True))


def _sampling(settings: Settings) -> dict[str, Any]:
    given = {name: settings[name] for name in sources.SAMPLING if settings.get(name) is not None}
    return {"chains": batching.CHAINS, "progress": False} | given
