"""A fitted treatment effect, and the questions it answers."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects import answers, checks, evidence, prediction, published, report
from fairjax.effects.observations import Columns
from fairjax.errors import InputError, require_choice
from fairjax.files import PathLike
from fairjax.inference import Fit, Model, Options
from fairjax.inference.cache import versions
from fairjax.inference.compilation import one_blas_thread
from fairjax.inference.groups import DRAW
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.mixed import data, estimation, record
from fairjax.mixed.design import Design, factor
from fairjax.mixed.draws import Draws
from fairjax.mixed.models import SLOPES
from fairjax.reading import Sources
from fairjax.report import plain, provenance
from fairjax.report.page import Page

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class EffectsFit(Fit):
    """What a treatment does to a time. A negative effect is a gain. Answers raise `ConvergenceError` if it failed."""

    @classmethod
    def estimate(
        cls,
        design: Design,
        about: Mapping[str, Any],
        settings: Mapping[str, Any],
        search: estimation.Search | None = None,
    ) -> Self:
        """Fit a design. `about` describes the data, and `settings` holds the sampling options."""
        options = Options.given(**settings)
        with one_blas_thread():
            if design.model.kind == "reml":
                found = estimation.maximise_reml(design, options.seed)
            else:
                found = estimation.sample_posterior(design, options, settings["backend"] is None, search)
        return cls.of(design, about, found)

    @classmethod
    def of(cls, design: Design, about: Mapping[str, Any], found: estimation.Estimate) -> Self:
        """Return the fit that has these estimates of a design."""
        observed, coords = record.label_observations(design.observed)
        spec = {**about, "terms": list(design.terms), "prior_scale": design.prior_scale, "versions": dict(versions())}
        fit = cls(found.groups | observed, coords, spec | found.spec, found.statistics)
        fit.design = design
        return fit

    @functools.cached_property
    def design(self) -> Design:
        """The model as the core takes it: `design.data`, `.sums` and `.priors`."""
        return record.restore_design(self.groups, self.coords, self.spec)

    def _rebuild(self) -> tuple[Model, Any]:
        return data.model_of(self.design), data.data_of(self.design, self.precision, rows=True)

    @functools.cached_property
    def _draws(self) -> Draws:
        self.require_converged()
        sds = {name: self.draws[self.design.model.label(f"sd_{name}")].ravel() for name in self.design.sds}
        stored = {term: self.groups["effects"][f"{term}_effect"].values for term in self.design.spans}
        effects = {term: values.reshape(-1, values.shape[-1]) for term, values in stored.items()}
        return Draws(self.design, sds, effects, self.spec.get("reml", {}).get("seed", self.seed), self.precision)

    @property
    def both_ways(self) -> int:
        """The number of athletes seen with the treatment and without. The estimate rests on them."""
        return checks.both_ways(self.design.observed)

    @property
    def cautions(self) -> list[str]:
        """What limits the answer, in plain words."""
        return checks.cautions(self.design.model, self.design.observed, self.design.terms)

    def effect(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the effect on average and, if the model lets it vary, for a new athlete on a new course.

        The columns are `median_s`, `lower_s` and `upper_s`; the same in percent of the untreated time; and `p_gain`.
        """
        return answers.table(
            {name: answers.describe(*pair, level) for name, pair in self.effect_draws().items()}, "for"
        )

    def effect_draws(self) -> dict[str, tuple[Floats, Floats]]:
        """Give the draws [draw] behind each row of `effect`, in seconds and in percent."""
        return answers.overall(self._draws)

    def effect_by(self, each: str, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the effect for `each` athlete or course, with the numbers of `results` and of `treated` ones.

        `each` is `athlete` or `course`, and `level` is the probability inside each interval.
        """
        require_choice("each", each, ("athlete", "course"))
        if f"{each}_slope" not in self.design.terms:
            raise InputError(f"This fit has one effect for every {each}, so it cannot give each their own.")
        return answers.by_level(self._draws, each, level)

    def variation(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the SD of the effect between athletes and between courses, in seconds and in percent."""
        return answers.variation(self._draws, level)

    def random_effects(self) -> xr.Dataset:
        """Give draws [chain, draw, level] of every intercept and slope, in the model's units.

        The athletes' are drawn now.
        """
        import xarray as xr

        draws, shape = self._draws, self.groups["effects"]["fixed_effect"].values.shape[:2]
        if (size := 2 * len(draws) * len(self.coords["athlete"])) > estimation.MAX_STORED:
            raise InputError(f"That would be {size:,} numbers. Use effect_by('athlete'), or fit with fewer draws.")
        own = np.empty((2, len(self.coords["athlete"]), len(draws)))
        draws.over_athletes(lambda *_: None, out=own)
        terms = {"athlete": own[0].T, "athlete_slope": own[1].T, **draws.effects}
        variables = {
            f"{term}_effect": ((*DRAW, factor(term)), terms[term].reshape(*shape, -1)) for term in self.design.terms
        }
        return xr.Dataset(variables, {factor(term): self.coords[factor(term)] for term in self.design.terms})

    def predict(self, rows: Sources, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give the `rows` back with `predicted_s`, `lower_s`, `upper_s` and `note` beside them.

        They need the fit's columns, less the time. The interval, at this `level`, is for one time with its residual.
        """
        return prediction.predict(self._draws, rows, Columns(**self.spec["columns"]), self.spec["levels"], level)

    def compare_slopes(self) -> evidence.SlopeComparison:
        """Test whether the effect varies, against a fit without slopes, by marginal likelihood and leave-one-out."""
        self._require_priors()
        if not self.design.has_slopes:
            raise InputError("This fit has no slopes to compare.")
        constant = self._refit(terms=[term for term in self.design.terms if term not in SLOPES])
        return evidence.compare(self._draws, constant._draws)

    def log_marginal_likelihood(self) -> tuple[float, float]:
        """Estimate log p(times), in the model's units, and give its Monte Carlo standard error too."""
        self._require_priors()
        return evidence.log_marginal_likelihood(self._draws)

    def leave_one_out(self) -> pd.DataFrame:
        """Give each fitted row's log-density given the others (`elpd`), with `pareto_k` and `reliable`."""
        self._require_priors()
        return evidence.leave_one_out(self._draws)

    def sensitivity(self, scales: Sequence[float] = (0.25, 1, 4), level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Refit with every prior's scale multiplied by each of the `scales`.

        Each row has the effect at this `level`, a newcomer's chance of a gain, and the effect's SDs.

        A refit that does not converge gives a row of NaN.
        """
        self._require_priors()
        rows: dict[float, dict[str, Any]] = {}
        for scale in map(checks.positive_scale, scales):
            fit = self if scale == 1 else self._refit(prior_scale=scale * self.design.prior_scale)
            rows[scale] = {}
            if fit is self or fit.converged:
                effect, spread = fit.effect(level), fit.variation(level)
                rows[scale] |= effect.loc[answers.AVERAGE].to_dict()
                rows[scale] |= {"p_gain_new": effect["p_gain"].get(answers.NEW, np.nan)}
                rows[scale] |= {f"sd_{name}_s": row["median_s"] for name, row in spread.iterrows()}
        return answers.table(rows, "prior_scale").reindex(pd.Index(list(rows), name="prior_scale"))

    def deviance(self) -> dict[str, float]:
        """Give `mean_deviance` given all effects (the re-analysis's "DIC"), `effective_parameters` and true `dic`."""
        self._require_priors()
        return published.deviance(self._draws)

    def published_table(self, level: float = 0.95) -> pd.DataFrame:
        """Give the re-analysis's table for m1 to m5: alpha, beta, each term's pooled draws, and the change."""
        if self.design.model.kind != "published":
            raise InputError(f"Only m1 to m5 have the published table, and this is the {self.spec['model']} model.")
        return published.pooled_table(self._draws, self.draws, level)

    def _require_priors(self) -> None:
        if not self.sampled:
            raise InputError(f"The {self.spec['model']} model is fitted by REML, and this needs a Bayesian one.")

    def _refit(self, **changes: Any) -> Self:
        settings = {field.name: self.spec["sampling"][field.name] for field in dataclasses.fields(Options)}
        return self.estimate(dataclasses.replace(self.design, **changes), self.spec, settings)

    @property
    def problems(self) -> list[str]:
        """The convergence checks that failed, in plain words."""
        return super().problems if self.sampled or self.spec["reml"]["converged"] else ["REML found no maximum"]

    def verdict(self) -> str:
        """Say in one line whether the fit can be trusted, with the remedy if not."""
        if self.sampled:
            return super().verdict()
        if self.converged:
            return (
                f"Converged: REML criterion {self.spec['reml']['criterion']:.3f}. The intervals take the SDs as known."
            )
        return "The fit did not converge: REML found no maximum. Use the default model."

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Give a row for each parameter, with mean, sd, lower and upper at this `level`, ess and rhat.

        Under REML, sd is the standard error.
        """
        table = super().summary(level)
        if not self.sampled:
            table.loc[[self.design.model.label(f"sd_{name}") for name in self.design.sds], ["sd", "lower", "upper"]] = (
                np.nan
            )
        return table

    def describe(self) -> str:
        """Say in one line what model was fitted, and to what data."""
        counts = {name: len(self.coords[name]) for name in ("athlete", "course", "race") if name in self.design.terms}
        listed = ", ".join(f"{count:,} {name}s".replace("races", "race days") for name, count in counts.items())
        line = f"{super().describe().removesuffix('.')}{': ' if listed else ''}{listed}."
        return f"{self.spec['group']}: {line}" if self.spec.get("group") else line

    def _next(self) -> tuple[str, ...]:
        return ".effect(), .compare_slopes(), .plot_forest(), .report(), .save()", *self.cautions

    def to_dict(
        self, level: float = DEFAULT_LEVEL, *, compare: bool = False, sensitivity: bool = False
    ) -> dict[str, Any]:
        """Give the effect, the parameters and the checks as plain data, as `fairjax effect --json` prints them.

        A fit that did not converge has its parameters, and None for every effect.

        Args:
            level: The probability inside each interval.
            compare: Whether to add the result of `compare_slopes`, under `comparison`.
            sensitivity: Whether to add the table of `sensitivity`, under that name.
        """
        support = {"athletes": len(self.coords["athlete"]), "both_ways": self.both_ways, "cautions": self.cautions}
        if not self.converged:
            return report.to_dict(self, level, pd.DataFrame(), pd.DataFrame(), support)
        found = report.to_dict(self, level, self.effect(level), self.variation(level), support)
        if not self.sampled:
            found["reml_criterion"] = self.spec["reml"]["criterion"]
        if self.design.model.kind == "published":
            found |= self.deviance() | {"published_table": plain.rows(self.published_table(level))}
        if compare:
            found["comparison"] = report.comparison(self.compare_slopes())
        if sensitivity:
            found["sensitivity"] = report.sensitivity(self.sensitivity(level=level))
        return found

    def report(
        self, path: PathLike, level: float = DEFAULT_LEVEL, *, compare: bool = False, sensitivity: bool = False
    ) -> None:
        """Write the effect, its plots and the checks to `path`, as one HTML page. The rest is as for `to_dict`."""
        answer = self.to_dict(level, compare=compare, sensitivity=sensitivity)
        self.page(answer).write(path, provenance.recorded(self.spec))

    def page(self, answer: Mapping[str, Any]) -> Page:
        """Lay out the page that `report` writes, from the `answer` of `to_dict`."""
        if not self.converged:
            return report.failed_page(self, {"": self}, answer["level"])
        return report.page(answer, {"": self}, self.plot_effect(answer["level"]), {"": self.plot_checks()})

    def figures(self, level: float = DEFAULT_LEVEL, *, effect: bool = True) -> dict[str, Figure]:
        """Draw every plot that the fit supports, that of the `effect` if wanted, under names that suit files."""
        figures = {"effect": self.plot_effect(level)} if effect and self.converged else {}
        if self.converged:
            figures["checks"] = self.plot_checks()
        if self.converged and self.design.has_slopes:
            figures["forest"] = self.plot_forest(level)
        if self.sampled:
            figures["traces"] = self.plot_traces()
        return figures

    def plot_effect(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the posterior of the average effect and of a newcomer's, with intervals at this `level`."""
        from fairjax.effects import plots

        return plots.effects({"": self.effect_draws()}, {}, self, level)

    def plot_forest(self, level: float = DEFAULT_LEVEL) -> Figure:
        """Plot the effect on each course and for each athlete, or for the 40 best compared if there are more."""
        from fairjax.effects import plots

        varying = [each for each in ("course", "athlete") if f"{each}_slope" in self.design.terms]
        if not varying:
            raise InputError("This fit has one effect for all athletes and courses, so there is no forest to draw.")
        tables = {each: self.effect_by(each, level) for each in varying}
        return plots.forest(tables, self.effect(level).loc[answers.AVERAGE], self, level)

    def plot_checks(self) -> Figure:
        """Plot the data beside data simulated from the fit."""
        from fairjax.effects import plots

        return plots.checks(self._draws, self)

    def plot_traces(self) -> Figure:
        """Plot each parameter's chains."""
        from fairjax.report import draws

        self._require_priors()
        return draws.traces(self.draws, self.summary(), self, columns=4)
