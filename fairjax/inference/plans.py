"""A study's fit as a plan that can be sampled alone or together with others."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from fairjax.inference import batching, compilation, driver
from fairjax.inference.options import Options
from fairjax.inference.problem import Problem
from fairjax.inference.target import Target

Result = TypeVar("Result")


class Plan(NamedTuple, Generic[Result]):
    """Everything that comes before sampling, and the way from the draws to a result.

    Attributes:
        target: The model.
        data: Its data.
        finish: From the draws to the result.
    """

    target: Target
    data: Any
    finish: Callable[[driver.Run], Result]


class DirectPlan(NamedTuple, Generic[Result]):
    """A fit whose posterior can be drawn from directly. `draw` goes from the options to the result."""

    draw: Callable[[Options], Result]


def run_plan(plan: Plan[Result] | DirectPlan[Result], options: Options) -> Result:
    """Sample one plan."""
    if isinstance(plan, DirectPlan):
        return plan.draw(options)
    with compilation.one_blas_thread():
        return plan.finish(driver.run_one(Problem.of(plan.target, [plan.data], options.precision), options))


def run_plans(
    plans: Sequence[Plan[Result]], seeds: Sequence[int], options: Options, metropolis: bool = True, fill_to: int = 1
) -> list[Result]:
    """Sample plans, each with its seed. Those with the same model and shapes share a vmapped program.

    `metropolis` and `fill_to` are as for `batching.run_batch`.
    """
    results: dict[int, Result] = {}
    for target in dict.fromkeys(plan.target for plan in plans):
        members = [index for index, plan in enumerate(plans) if plan.target == target]
        data, own_seeds = [plans[index].data for index in members], [seeds[index] for index in members]
        runs = batching.run_batch(target, data, own_seeds, options, metropolis, fill_to)
        results |= {index: plans[index].finish(run) for index, run in zip(members, runs, strict=True)}
    return [results[index] for index in range(len(plans))]
