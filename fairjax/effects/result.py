"""A fitted treatment effect, and the questions it answers."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects import adoption, answers, checks, evidence, prediction, published, record, report, robustness
from fairjax.effects.answers import Draws, Effect
from fairjax.effects.design import Design
from fairjax.effects.models import SLOPES
from fairjax.errors import ConvergenceError, InputError, require_choice
from fairjax.files import PathLike
from fairjax.inference import Options
from fairjax.inference.cache import versions
from fairjax.inference.groups import DRAW
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.mixed import design as engine
from fairjax.mixed import estimation
from fairjax.mixed.base import EngineFit
from fairjax.mixed.evidence import leave_one_out, log_marginal_likelihood
from fairjax.mixed.posterior import MAX_STORED
from fairjax.mixed.search import Mode
from fairjax.reading import Sources
from fairjax.report import plain, provenance
from fairjax.report.page import Page

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class EffectsFit(EngineFit):
    """A fit of a treatment's effect on race times. A negative effect is a gain.

    Asking for an answer raises `ConvergenceError` if the fit did not converge.
    """

    @classmethod
    def estimate(
        cls, design: Design, about: Mapping[str, Any], settings: Mapping[str, Any], mode: Mode | None = None
    ) -> Self:
        """Fit a design, from its `mode` if that is known. `about` describes the data, and `settings` the sampling."""
        options = Options.given(**settings)
        estimation.compile_sampler(design.mixed, options, settings["backend"] is None)
        mode = mode or estimation.find_mode(design.mixed, options.progress)
        return cls.of(design, about, estimation.estimate(mode, options, settings["backend"] is None))

    @classmethod
    def of(cls, design: Design, about: Mapping[str, Any], found: estimation.Estimate) -> Self:
        """Return the fit that has these estimates of a design."""
        groups, coords, choices = record.label(design, found)
        fit = cls(groups, coords, {**about, **choices, "versions": dict(versions()), **found.spec})
        fit.design = design if design.mixed.normal else dataclasses.replace(design, sites=found.posterior.sites)
        fit._posterior = found.posterior
        return fit

    @functools.cached_property
    def design(self) -> Design:
        """The model as the core takes it: `design.data`, `.sums` and `.priors`."""
        return record.restore_design(self.groups, self.coords, self.spec)

    def _engine(self) -> tuple[engine.Design, Floats]:
        return self.design.mixed, self.design.response

    @functools.cached_property
    def _draws(self) -> Draws:
        self.require_converged()
        return Draws(self.design, self._posterior)

    @property
    def both_ways(self) -> int:
        """The number of athletes seen with the treatment and without. The estimate rests on them."""
        return int(self.design.observed.switchers().sum())

    @property
    def adoption(self) -> dict[str, Any]:
        """A dict of the tests of whether athletes' results were already changing before they adopted the treatment.

        Its keys include `tested`, `passed`, `dip` and `placebo`, and under `verdict` it has the outcome in words.
        """
        outcome = self.spec.get("adoption", {"tested": False, "passed": None, "reason": "this fit's model has no test"})
        return copy.deepcopy(outcome) | {"verdict": adoption.verdict(outcome)}

    @property
    def cautions(self) -> list[str]:
        """A list of sentences on what limits this fit's answers."""
        doubtful = "adoption" in self.spec and not (self.adoption["passed"] or self.design.observed.continuous.all())
        return [self.adoption["verdict"]] * doubtful + checks.cautions(self.design)

    def effect(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the effect on average and, if the model lets it vary, for a new athlete on a new course.

        The columns are `median_s`, `lower_s` and `upper_s`; the same in percent of the untreated time; and `p_gain`,
        the probability that the treatment saves time. If the results before adoption fail their tests, a last row
        leaves those races out. With several treatments, each row's name starts with the treatment's.

        Args:
            level: The probability inside each interval.
        """
        return answers.summarise({**self.effect_draws()}, "for", level)

    def effect_draws(self) -> dict[str, Effect]:
        """Give the draws [draw] behind each row of `effect`, in seconds and in percent."""
        test = adoption.failed_test(self.adoption)
        without = robustness.without_selected(self._draws, self._refit, test) if test else {}
        return answers.overall(self._draws) | {name: pair for name, pair in without.items() if pair}

    def average_draws(self) -> dict[str, Effect]:
        """Give the draws [draw] of each treatment's average effect, in seconds and in percent."""
        return answers.averages(self._draws)

    def contrasts(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the difference in effect between each pair of treatments, in a row named `A - B`.

        `p_gain` is the chance that the first gains more time.

        Args:
            level: The probability inside each interval.
        """
        return answers.summarise({**answers.contrasts(self._draws)}, "contrast", level)

    def within_athletes(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Estimate the effect only by comparing each athlete's own results with the treatment and without.

        Args:
            level: The probability inside each interval.
        """
        self._require_default()
        return answers.summarise(robustness.within(self._draws, self._refit), "for", level)

    def effect_by_ability(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the effect for fast, median and slow athletes, and the difference between the first and the last.

        Args:
            level: The probability inside each interval.
        """
        self._require_default()
        return answers.summarise(robustness.by_ability(self._draws, self._refit), "ability", level)

    def event_study(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the change in time at each race before and after an athlete adopts the treatment.

        The race of adoption is `event` 0, and each row has its number of `results`. The first row is the reference. It
        and the last also hold all the races further out.

        Args:
            level: The probability inside each interval.
        """
        self._require_default()
        return robustness.event_study(self._draws, self._refit, level)

    def model_choices(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the effect as fitted, and with each of the model's choices changed in turn.

        A refit that does not converge gives a row of NaN.

        Args:
            level: The probability inside each interval.
        """
        found = robustness.choices(self._draws, self._refit)
        if self.adoption["tested"]:
            found |= robustness.without_selected(self._draws, self._refit, adoption.failed_test(self.adoption) or "dip")
        return answers.summarise(found, "choice", level)

    def effect_by(self, each: str, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the effect for `each` athlete or course, with the numbers of `results` and of `treated` ones.

        `each` is `athlete` or `course`, and `level` is the probability inside each interval.
        """
        require_choice("each", each, ("athlete", "course"))
        if f"{each}_slope" not in self.design.terms:
            raise InputError(f"This fit has one effect for every {each}, so it cannot give each their own.")
        return answers.by_level(self._draws, each, level)

    def variation(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the SD of the effect between athletes and between courses, in seconds and in percent.

        Args:
            level: The probability inside each interval.
        """
        return answers.variation(self._draws, level)

    def random_effects(self) -> xr.Dataset:
        """Give draws [chain, draw, level] of every intercept and slope, in the model's units.

        They are drawn now. In a large study they are thinned, and `draw` says which of the posterior's they go with.
        """
        import xarray as xr

        posterior = self._draws.posterior.complete
        factors, shape = posterior.design.matrices.factors, posterior.parameters.shape[:2]
        if (size := len(posterior) * factors[0].levels * len(factors[0].columns)) > MAX_STORED:
            raise InputError(f"That would be {size:,} numbers. Use effect_by('athlete'), or fit with fewer draws.")
        draws = dict(
            zip(factors[0].columns, np.concatenate(posterior.over_levels(lambda _, own: own), axis=1), strict=True)
        )
        draws |= {name: posterior.effects(name) for name in posterior.design.matrices.spans}
        variables = {
            f"{name}_effect": ((*DRAW, factor.name), draws[name].T.reshape(*shape, -1))
            for factor in factors
            for name in factor.columns
            if name != "athlete" or name in self.design.terms
        }
        labels = {dims[-1]: self.coords[dims[-1]] for dims, _ in variables.values() if dims[-1] in self.coords}
        return xr.Dataset(
            variables, labels | {"chain": np.arange(shape[0]), "draw": posterior.step * np.arange(shape[1])}
        )

    def predict(self, rows: Sources, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the `rows` back with `predicted_s`, `lower_s`, `upper_s` and `note` beside them.

        They need the fit's columns, less the time. The interval, at this `level`, is for one time with its residual.
        """
        return prediction.predict(self._draws, rows, self.spec["levels"], level)

    def compare_slopes(self) -> evidence.SlopeComparison:
        """Test whether the effect varies, against a fit without slopes, by marginal likelihood and leave-one-out."""
        self._require_priors()
        if not self.design.has_slopes:
            raise InputError("This fit has no slopes to compare.")
        if not (constant := self._refit("no slopes", terms=[term for term in self.design.terms if term not in SLOPES])):
            raise ConvergenceError("The fit without slopes did not converge, so there is nothing to compare.")
        return evidence.compare(self._draws, constant)

    def log_marginal_likelihood(self) -> tuple[float, float]:
        """Estimate log p(times), in the model's units, and give its Monte Carlo standard error too."""
        self._require_priors()
        return log_marginal_likelihood(self._draws.posterior)

    def leave_one_out(self) -> pd.DataFrame:
        """Give each fitted row's log-density given the others (`elpd`), with `pareto_k` and `reliable`."""
        self._require_priors()
        return leave_one_out(self._draws.posterior)

    def sensitivity(self, scales: Sequence[float] = (0.25, 1, 4), level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Refit with every prior's scale multiplied by each of the `scales`.

        Each row has the (first) treatment's effect at this `level`, a newcomer's chance of a gain, and the effect's
        SDs. A refit that does not converge gives a row of NaN.
        """
        self._require_priors()
        rows: dict[float, dict[str, Any]] = {}
        for scale in map(engine.positive_scale, scales):
            scaled = scale * self.design.prior_scale
            draws = self._draws if scale == 1 else self._refit(f"priors {scale}", prior_scale=scaled)
            rows[scale] = {}
            if draws:
                average, new, *_ = *answers.overall(draws).values(), None
                rows[scale] |= answers.describe(*average, level)
                rows[scale] |= {"p_gain_new": np.mean(new[0] < 0) if new and self.design.has_slopes else np.nan}
                rows[scale] |= {
                    f"sd_{name}_s": row["median_s"] for name, row in answers.variation(draws, level).iterrows()
                }
        return answers.table(rows, "prior_scale")

    def deviance(self) -> dict[str, float]:
        """Give the deviance information criterion, as a dict of `mean_deviance`, `effective_parameters` and `dic`.

        The deviance is conditional on all the random effects. What the re-analysis of the Vaporfly study printed as DIC
        is the `mean_deviance`.
        """
        self._require_priors()
        if not self._draws.design.mixed.normal:
            raise InputError('DIC is given only for normal residuals. Use leave_one_out(), or `residuals="normal"`.')
        return published.deviance(self._draws)

    def published_table(self, level: float = 0.95) -> pd.DataFrame:
        """Give the table that the re-analysis of the Vaporfly study printed, for a fit of the models `m1` to `m5`.

        It has rows for alpha and beta, for the pooled draws of all levels of each random term, and for the predicted
        change in one result. All are in minutes.

        Args:
            level: The probability inside each interval.
        """
        if self.design.model.kind != "published":
            raise InputError(f"Only m1 to m5 have the published table, and this is the {self.spec['model']} model.")
        return published.pooled_table(self._draws, self.draws, level)

    def _require_priors(self) -> None:
        if not self.sampled:
            raise InputError(f"The {self.spec['model']} model is fitted by REML, and this needs a Bayesian one.")

    def _require_default(self) -> None:
        if self.design.model.kind != "default":
            raise InputError(f"The {self.spec['model']} model is as published, and this needs the default model.")

    @functools.cached_property
    def _refits(self) -> dict[str, Draws | None]:
        return {}

    def _refit(self, name: str, **changes: Any) -> Draws | None:
        """Return the draws of this design with some `changes`, or None if they fail. They are kept under `name`."""
        if name not in self._refits:
            design = dataclasses.replace(self.design, sites=None, **changes)
            checks.require_rows(len(design.observed.seconds), {})
            checks.require_estimable(design.observed.unadjusted(), design.columns)
            lacking = checks.lacking_terms(design.terms, design.observed)
            design = dataclasses.replace(design, terms=[term for term in design.terms if term not in lacking])
            given = self.spec.get("sampling") or {"seed": self.spec["reml"]["seed"]}
            settings = {field.name: given.get(field.name) for field in dataclasses.fields(Options)}
            fit = self.estimate(design, {"model": self.spec["model"]}, settings)
            self._refits[name] = fit._draws if fit.converged else None
        return self._refits[name]

    def describe(self) -> str:
        """Say in one line what model was fitted, and to what data."""
        counts = {name: len(self.coords[name]) for name in ("athlete", "course", "race") if name in self.design.terms}
        listed = ", ".join(f"{count:,} {name}s".replace("races", "race days") for name, count in counts.items())
        line = f"{super().describe().removesuffix('.')}{': ' if listed else ''}{listed}."
        return f"{self.spec['group']}: {line}" if self.spec.get("group") else line

    def _next(self) -> tuple[str, ...]:
        return ".effect(), .compare_slopes(), .plot_forest(), .report(), .save()", *self.cautions

    def to_dict(
        self,
        level: float = DEFAULT_LEVEL,
        *,
        compare: bool = False,
        sensitivity: bool = False,
        within: bool = False,
        ability: bool = False,
        event_study: bool = False,
    ) -> dict[str, Any]:
        """Give the effect, the parameters and the checks as plain data, as `fairjax effect --json` prints them.

        A fit that did not converge has its parameters, and None for every effect.

        Args:
            level: The probability inside each interval.
            compare: Whether to add the result of `compare_slopes`, under `comparison`.
            sensitivity: Whether to add the tables of `sensitivity` and `model_choices`, under those names.
            within, ability, event_study: Whether to add the table of `within_athletes`, `effect_by_ability` or
                `event_study`, under that name.
        """
        design, names = self.design, self.design.observed.labels["treatment"]
        support = {"athletes": len(self.coords["athlete"]), "both_ways": self.both_ways, "cautions": self.cautions}
        support |= {"residuals": design.residuals, "trend": "trend" in design.terms, "adoption": self.adoption}
        support["formula"] = design.columns.formula
        kinds = {
            name: {
                "continuous": bool(design.observed.continuous[i]),
                "both_ways": int(design.observed.switchers(i).sum()),
            }
            for i, name in enumerate(names)
        }
        if not self.converged:
            return report.to_dict(self, level, kinds, none := pd.DataFrame(), none, none, support)
        tables = self.effect(level), self.variation(level), self.contrasts(level)
        found = report.to_dict(self, level, kinds, *tables, support)
        if not self.sampled:
            found["reml_criterion"] = self.spec["reml"]["criterion"]
        if design.model.kind == "published":
            found |= self.deviance() | {"published_table": plain.rows(self.published_table(level))}
        if compare:
            found["comparison"] = report.comparison(self.compare_slopes())
        if sensitivity:
            found["sensitivity"] = report.sensitivity(self.sensitivity(level=level))
        asked = {"within_athletes": within, "effect_by_ability": ability, "model_choices": sensitivity}
        found |= {name: report.by_row(getattr(self, name)(level)) for name, wanted in asked.items() if wanted}
        return found | ({"event_study": report.events(self.event_study(level))} if event_study else {})

    def report(self, path: PathLike, level: float = DEFAULT_LEVEL, **asked: bool) -> None:
        """Write the effect, its plots and the checks to `path`, as one HTML page.

        Args:
            path: The page to write.
            level: The probability inside each interval.
            asked: The further analyses to include, as the keywords of `EffectsFit.to_dict`, such as `sensitivity=True`.
        """
        self.page(self.to_dict(level, **asked)).write(path, provenance.recorded(self.spec))

    def page(self, answer: Mapping[str, Any]) -> Page:
        """Lay out the page that `report` writes, from the `answer` of `to_dict`."""
        if not self.converged:
            return report.failed_page(self, {"": self}, answer["level"])
        return report.page(answer, {"": self}, self.plot_effect(answer["level"]), {"": self.page_figures(answer)})

    def page_figures(self, answer: Mapping[str, Any]) -> dict[str, Figure]:
        """Draw the plots that follow the effect's on a page, for this fit's `answer`, by name."""
        asked = {name: name in answer for name in ("sensitivity", "event_study")}
        return self._asked_figures(answer["level"], **asked) | {"checks": self.plot_checks()}

    def figures(
        self, level: float = DEFAULT_LEVEL, *, effect: bool = True, sensitivity: bool = False, event_study: bool = False
    ) -> dict[str, Figure]:
        """Draw every plot that the fit supports, under names that suit files. The keywords say which are wanted."""
        figures = {"effect": self.plot_effect(level)} if effect and self.converged else {}
        if self.converged:
            figures |= {"checks": self.plot_checks()} | self._asked_figures(level, sensitivity, event_study)
        if self.converged and self.design.has_slopes:
            figures["forest"] = self.plot_forest(level)
        if self.sampled:
            figures["traces"] = self.plot_traces()
        return figures

    def _asked_figures(self, level: float, sensitivity: bool, event_study: bool) -> dict[str, Figure]:
        figures = {"event_study": self.plot_event_study(level)} if event_study else {}
        return figures | ({"sensitivity": self.plot_sensitivity(level)} if sensitivity else {})

    def plot_event_study(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the table of `event_study`.

        Args:
            level: The probability inside each interval.
        """
        from fairjax.effects import plots

        return plots.event_study(self.event_study(level), self, level)

    def plot_sensitivity(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the effect under each of the `model_choices`, and under narrower and wider priors.

        Args:
            level: The probability inside each interval.
        """
        from fairjax.effects import plots

        first, priors = self._draws.treatments[0], self.sensitivity(level=level).drop(index=1)
        priors.index = [answers.row_name(first, f"priors' scales x {scale:g}") for scale in priors.index]
        return plots.sensitivity(pd.concat([self.model_choices(level), priors]), self._draws.treatments, self, level)

    def plot_effect(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the posterior of the average effect and of a newcomer's, with intervals at this `level`."""
        from fairjax.effects import plots

        return plots.effects({"": self.effect_draws()}, {}, self, level)

    def plot_forest(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the effect on each course and for each athlete, beside the average effect.

        Of more than 40, it shows those with the most results both with the treatment and without. Of several
        treatments, it shows the first.

        Args:
            level: The probability inside each interval.
        """
        from fairjax.effects import plots

        varying = [each for each in ("course", "athlete") if f"{each}_slope" in self.design.terms]
        if not varying:
            raise InputError("This fit has one effect for all athletes and courses, so there is no forest to draw.")
        tables = {each: self.effect_by(each, level) for each in varying}
        if first := self._draws.treatments[0]:
            tables = {each: table.loc[first] for each, table in tables.items()}
        return plots.forest(tables, answers.describe(*self._draws.change(), level), first, self, level)

    def plot_checks(self) -> Figure:
        """Plot the data beside data simulated from the fit."""
        from fairjax.effects import plots

        return plots.checks(self._draws, self)

    def plot_traces(self) -> Figure:
        """Plot each parameter's chains."""
        from fairjax.report import draws

        self._require_priors()
        return draws.traces(self.draws, self.summary(), self, columns=4)
