"""The roles that the user gives to a table's columns."""

from collections.abc import Sequence
from typing import NamedTuple

from fairjax.mixed.formula import Formula


class Columns(NamedTuple):
    """The user's name for each role, and how to read the cells.

    Attributes:
        time: The times, or None in rows to predict.
        treatment: The treatment's column, or several.
        athlete, course, race, date: Who, where, which running of the course, and when.
        covariates: The columns to adjust for.
        time_unit: The unit of times that are bare numbers.
        treated: The value of `treatment` that is the treatment, or several.
        control: The values that it is compared with. If there are none, all other known values are.
        continuous: The treatments' columns that hold amounts.
        formula: Further terms, or with a left side the whole model.
    """

    time: str | None
    treatment: str | Sequence[str]
    athlete: str
    course: str | None
    race: str | None
    covariates: Sequence[str]
    time_unit: str | None
    treated: str | Sequence[str] | None
    control: Sequence[str] = ()
    date: str | None = None
    continuous: Sequence[str] = ()
    formula: str | None = None

    @property
    def treatment_columns(self) -> list[str]:
        """The column or columns that hold the treatments."""
        return as_list(self.treatment)

    @property
    def by_name(self) -> bool:
        """Whether the treatments are values of one column."""
        return self.treated is not None or bool(self.control)

    @property
    def treatments(self) -> list[str]:
        """The name of each treatment."""
        return as_list(self.treated) if self.by_name else self.treatment_columns

    @property
    def parsed(self) -> Formula | None:
        """The formula, taken apart. A treatment that it names has its main effect, against which the rest is coded."""
        if self.formula is None:
            return None
        formula = Formula.parse(self.formula)
        named = [f"`{name}`" for name in self.treatment_columns if name in formula.predictors]
        return formula._replace(fixed=" + ".join([*named, formula.fixed]))

    @property
    def variables(self) -> list[str]:
        """The columns that the formula's right side names."""
        return self.parsed.variables if self.parsed else []

    def factor_of(self, group: Sequence[str]) -> str | None:
        """Return `athlete`, `course` or `race` if a formula's `group` of variables is that factor."""
        roles = {"race": {self.course, self.race} - {None}, "course": {self.course}, "athlete": {self.athlete}}
        return next((factor for factor in ("athlete", "course", "race") if roles[factor] == set(group)), None)


def as_list(given: object) -> list[str]:
    """Return None, one name or several as a list."""
    return [] if given is None else [*given] if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]
