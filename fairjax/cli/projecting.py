"""One update of `fairjax project`: read the race as it stands, project it, and write what was asked for."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fairjax
from fairjax.cli import output, reporting
from fairjax.errors import InputError
from fairjax.inference.threads import in_threads
from fairjax.pacing import PacingFit, fitting, report
from fairjax.pacing.live import Live
from fairjax.pacing.questions import Question
from fairjax.reading import read_splits, writing
from fairjax.reading.tables.splits import Splits

# A watched file may lose this share of its rows or of its times, and this many more, as a timer corrects it.
_LOST_SHARE, _LOST = 0.02, 5
_log = logging.getLogger("fairjax")


class Outputs(NamedTuple):
    """The files to write, of which the first six are tables; and the runner and the mat to plot."""

    table: Path | None
    arrivals: Path | None
    overdue: Path | None
    flow: Path | None
    qualifiers: Path | None
    review: Path | None
    report: Path | None
    plots: Path | None
    save: Path | None
    fan: str | None
    flow_at: str | None

    @property
    def tables(self) -> tuple[Path | None, ...]:
        """The CSV files."""
        return self[:6]


@dataclasses.dataclass
class Job:
    """What the command was asked.

    Attributes:
        fit: The fit to project with, or None to choose one for the race with these `settings`.
        settings: The keywords for fitting.
        reading: The `distance`, `distances`, `start` and `hints` with which to read the race.
        question: The other keywords of `PacingFit.project`.
        outputs: What to write.
        inputs: The files other than the race's, for the report.
        held: The numbers of rows and of times in the race as it was last projected.
    """

    fit: PacingFit | None
    settings: dict[str, Any]
    reading: dict[str, Any]
    question: dict[str, Any]
    outputs: Outputs
    inputs: list[Path | None]
    held: tuple[int, int] = (0, 0)

    def update(self, file: Path | None) -> None:
        """Project the race in a `file`, or an example. Nothing is written until every answer is ready."""
        if self.outputs.report:
            reporting.forget_last_update()
        if file is None:
            _log.info("No file was given, so this is a simulated marathon, stopped at 4:00:00.")
        splits, wanted = self._read(file or fairjax.pacing.example_splits(stopped="4:00:00")), self.outputs
        holds = len(splits.table), int(np.count_nonzero(~np.isnan(splits.seconds)))
        for what, now, before in zip(("rows", "times"), holds, self.held, strict=True):
            if now < (1 - _LOST_SHARE) * before - _LOST:
                raise InputError(f"It has {now:,} {what}, and had {before:,}. If that is right, start again.")
        fit = self.fit or fitting.without_history(splits, **self.settings)
        row = report.runner(splits, wanted.fan) if wanted.fan else None
        # Whole distributions take several times the memory of the table's three quantiles.
        whole = any((wanted.arrivals, wanted.overdue, wanted.flow, wanted.plots, wanted.report))
        live = fit.ask(splits, Question(**self.question, whole=whole))
        _log.info("%s", fit.describe())
        tables = self._tables(live)
        figures = fit.figures(live, row, wanted.flow_at or "finish") if wanted.plots or wanted.report else {}

        if wanted.save:
            fit.save(wanted.save)
        in_threads(lambda path: output.write_bytes(path, tables[path][0]), list(tables))
        for path, (_, what) in tables.items():
            output.log_written(path, what)
        if wanted.plots:
            output.write_plots(figures, wanted.plots)
        if wanted.report:
            page = report.page(live, figures, self.question["level"], self.question["target"])
            reporting.write(page, wanted.report, [file, *self.inputs])
        if not wanted.table:
            output.print_csv(output.for_people(live.table))
        self.held = holds

    def pace(self, file: Path | None, target: str, sex: str | None) -> None:
        """Give the splits for a `target`, at the mats of the race in a `file` or else at the history's."""
        if any(self.outputs[1:]):
            raise InputError("--pace-for gives one table, so its only output is --output.")
        course = {name: self.reading[name] for name in ("distance", "distances")}
        splits = self._read(file) if file else None
        fit = self.fit or (fitting.without_history(splits) if splits else fairjax.pacing.fit(**course, **self.settings))
        table = output.for_people(fit.target_splits(target, splits, sex=sex))
        if self.outputs.table:
            output.write_csv(table, self.outputs.table, "the target splits")
        else:
            output.print_csv(table)

    def _read(self, source: Any) -> Splits:
        entries = self.question["careers"] is not None
        if self.fit:
            return self.fit.read(source, **self.reading, entries=entries)
        return read_splits(source, **self.reading, start_list=entries)

    def _tables(self, live: Live) -> dict[Path, tuple[bytes, str]]:
        """Return the content of each table that is wanted, and what to call it, by its file."""
        makers: list[tuple[Callable[[], pd.DataFrame], str]] = [
            (lambda: live.table, "the projections"),
            (live.arrivals, "the arrivals at each mat"),
            (live.overdue, "{count:,} overdue runner{s}"),
            (live.flow, "the flow at each mat"),
            (lambda: fairjax.pacing.count_qualifiers(live.table).reset_index(), "the counts of qualifiers"),
            (lambda: fairjax.pacing.review(live.intake.splits), "{count:,} segment{s} to check"),
        ]
        wanted = {path: maker for path, maker in zip(self.outputs.tables, makers, strict=True) if path}

        def content(path: Path) -> tuple[bytes, str]:
            make, what = wanted[path]
            table = make()
            return writing.csv_bytes(output.for_people(table)), what.format(count=len(table), s="s" * (len(table) != 1))

        return dict(zip(wanted, in_threads(content, list(wanted)), strict=True))
