"""Running a study: blocks of fits are dealt to the hosts in turn, and each host's run side by side."""

import collections
import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures

import pandas as pd

from fairjax import cluster, devices
from fairjax.batch import table
from fairjax.batch.fitting import Fitter
from fairjax.batch.folder import Folder
from fairjax.batch.study import Study
from fairjax.errors import ConvergenceWarning
from fairjax.files import PathLike
from fairjax.inference import compilation, threads
from fairjax.inference.progress import ProgressBar

_log = logging.getLogger("fairjax")


@cluster.shared_work()
def run(study: Study | PathLike, out: PathLike | None = None, *, progress: bool = True) -> pd.DataFrame:
    """Make every fit of a study, or of its TOML file, and give a row for each fit and quantity.

    A fit that fails has one row, with `converged` false and the reason in `note`.

    Args:
        study: A `Study`, or the path of a TOML file that describes one.
        out: A folder for `results.csv` and for finished work. Run again, the study goes on from there.
        progress: Whether a long run shows a progress bar.
    """
    fitter = Fitter(study if isinstance(study, Study) else Study.read(study))
    folder, (rank, hosts) = None if out is None else Folder(out, fitter), devices.hosts()
    mine = range(rank, len(fitter.blocks), hosts)
    kept = {block: rows for block in mine if folder and (rows := folder.load(block)) is not None}
    parts, total = list(kept.values()), sum(len(fitter.blocks[block]) for block in mine)
    if done := sum(len(fitter.blocks[block]) for block in kept):
        _log.info("%s of %s fits were finished already.", f"{done:,}", f"{total:,}")

    def work(block: int) -> pd.DataFrame:
        rows = table.rows(block * fitter.size, fitter.fit(block), fitter.study)
        if folder:
            folder.store(block, rows)
        return rows

    with _quietly(), compilation.one_blas_thread(), ProgressBar(progress) as bar:
        for rows in _side_by_side(work, [block for block in mine if block not in kept]):
            parts.append(rows)
            done += rows["fit"].nunique()
            bar.update(f"{done:,} of {total:,} fits", done, total)
    whole = table.labelled(pd.concat(_from_all_hosts(parts) if hosts > 1 else parts), fitter)
    if folder and rank == 0:
        folder.finish(whole)
    if len(failed := whole[~whole["converged"]]):
        first = failed.iloc[0]
        _log.warning("%s of %s fits failed. Fit %s: %s", len(failed), len(fitter.jobs), first["fit"], first["note"])
    if (most := whole["set_aside"].fillna(0).max()) > 0:
        _log.warning("Each fit set aside up to %s rows; the column set_aside counts them.", f"{most:,}")
    return whole


def _side_by_side(work: Callable[[int], pd.DataFrame], blocks: Sequence[int]) -> Iterator[pd.DataFrame]:
    """Only as many as there are cores are under way, so memory is bounded and Ctrl-C has little to wait for."""
    waiting, running = collections.deque(blocks), set[futures.Future[pd.DataFrame]]()
    try:
        while waiting or running:
            while waiting and len(running) < threads.cores():
                running.add(threads.submit(work, waiting.popleft()))
            finished, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            yield from (each.result() for each in finished)
    finally:
        futures.wait(running)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """What single fits would say is in the table."""

    def outside(_: logging.LogRecord) -> bool:
        return not threads.inside()

    _log.addFilter(outside)
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            yield
    finally:
        _log.removeFilter(outside)


def _from_all_hosts(parts: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Return the rows of every host, once the last has finished. They travel over the network, not through a folder."""
    own = pd.concat(parts, ignore_index=True).to_parquet() if parts else b""
    return [pd.read_parquet(io.BytesIO(message)) for message in cluster.all_gather(own) if message]
