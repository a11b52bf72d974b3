"""From a block of jobs to their fits. Those with the same model and shapes go through one vmapped program."""

import itertools
from typing import Any

import numpy as np

from fairjax import devices
from fairjax.batch import sources
from fairjax.batch.planning import FAILURES, Outcome, Planner
from fairjax.batch.study import Job, Study
from fairjax.inference import Options
from fairjax.inference.plans import Plan, run_plans

# The fits in a block on a CPU and on an accelerator: of a small model, and of one with effects or races.
_SMALL_BLOCK, _LARGE_BLOCK = (16, 256), (4, 32)


class Fitter:
    """A study that has been read and checked. Its `blocks` of jobs do not depend on the number of devices or hosts."""

    def __init__(self, study: Study) -> None:
        self.study, self.cells = study, study.cells()
        settings, designs = zip(*map(study.settings, self.cells), strict=True)
        models = [sources.check(study, each) for each in settings]
        self.labels, self.sets = zip(*sources.read(study, settings), strict=True)
        self.planner = Planner(study, self.sets, settings, designs, models)
        self.jobs = [Job(*map(int, at)) for at in np.ndindex(len(self.sets), len(self.cells), study.replicates)]
        small = set(models) <= {"thesis", "custom"}
        self.size = (_SMALL_BLOCK if small else _LARGE_BLOCK)[not devices.on_cpu()]
        self.blocks = [self.jobs[start : start + self.size] for start in range(0, len(self.jobs), self.size)]
        # Where shapes recur, filling a last block with copies costs less than compiling a smaller program.
        self._fill_to = self.size if models[0] == "thesis" or study.replicates > self.size else 1

    def fit(self, number: int) -> list[Outcome]:
        """Return the outcomes of one of the `blocks`."""
        outcomes: dict[Job, Outcome] = {}
        for _, replicates in itertools.groupby(self.blocks[number], lambda job: job[:2]):
            outcomes |= self.planner.plan(list(replicates))

        alike: dict[Any, list[Job]] = {}
        for job, outcome in outcomes.items():
            if isinstance(outcome.fit, Plan):
                alike.setdefault(tuple(outcome.sampling.items()), []).append(job)
        for sampling, jobs in alike.items():
            plans, seeds = [outcomes[job].fit for job in jobs], [job.seed(self.study.seed) for job in jobs]
            given = dict(sampling)
            try:
                fits = run_plans(plans, seeds, Options.given(**given), "backend" not in given, self._fill_to)
            except FAILURES as error:
                fits = [error] * len(jobs)
            outcomes |= {job: outcomes[job]._replace(fit=fit) for job, fit in zip(jobs, fits, strict=True)}
        return list(outcomes.values())
