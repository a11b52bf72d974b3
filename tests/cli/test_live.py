"""`project` during a race: its live outputs, and following a file."""

import functools
import io
import json
from pathlib import Path

import pandas as pd
import pytest

import fairjax as fj
from fairjax.cli import watching

HALF = "--distances swim=1.9km,bike=90km,run=21.1km"


@pytest.mark.thorough
def test_the_command_writes_what_the_library_answers(run):
    today, earlier = fj.pacing.example_triathlon(300, stopped="4:30:00")
    today.to_csv("today.csv", index=False), earlier.to_csv("earlier.csv", index=False)
    outputs = "--output out.csv --arrivals a.csv --overdue o.csv --flow f.csv --report r.html"
    asked = "--careers earlier.csv --cutoff t2=4:00:00,finish=7:00:00 --closes bike=11:45"
    assert run(f"project today.csv {HALF} {asked} {outputs}")[:2] == (0, "")
    fit = fj.pacing.fit(distances={"swim": "1.9km", "bike": "90km", "run": "21.1km"})
    live = fit.live(today, careers=earlier, cutoffs={"t2": "4h", "finish": "7h"}, closes={"bike": "11:45"})
    wanted = {"out": live.table.loc[:, "p_finish":], "a": live.arrivals(), "o": live.overdue(), "f": live.flow()}
    for name, table in wanted.items():
        table = table.drop(columns=["row", "name"], errors="ignore")
        pd.testing.assert_frame_equal(pd.read_csv(f"{name}.csv")[table.columns], table, check_dtype=False)
    assert "will not make the cut-off at bike" in Path("r.html").read_text()


def test_target_splits_and_live_validation(run):
    assert pd.read_csv(io.StringIO(run(f"project --pace-for 5:30:00 {HALF}")[1]))["time_hms"].iloc[-1] == "5:30:00"
    fj.pacing.example_triathlon(300)[0].to_csv("past.csv", index=False)
    rows = json.loads(run(f"validate past.csv {HALF} --design live --at 3:00:00,5:00:00 --json")[1])["errors"]
    assert {row["question"] for row in rows} >= {"finish", "next mat", "later mats", "p_finish", "cut-off", "flow"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--watch", "--watch needs"), ("--cutoff 30km", "NAME=TIME"), ("--closes 30km=13:00", "give --start")],
)
def test_bad_live_options_write_nothing(run, flags, message):
    status, output, errors = run(f"project {flags} --flow f.csv")
    assert (status, output, message in errors, Path("f.csv").exists()) == (2, "", True, False)


def test_a_watched_file_never_spoils_the_outputs(run, monkeypatch):
    early, later, last = (
        fj.pacing.example_splits(200, stopped=at).to_csv(index=False) for at in ("2:00:00", "3:00:00", "9:00:00")
    )
    # In turn: whole, cut within a time, cut at a line, empty, missing, whole, and whole again.
    versions = [early, last[:-5], later[: later.index("\n", 5000) + 1], "", None, later, last]
    file, seen, pauses = Path("today.csv"), [], iter(range(100))

    def pause(_):
        if (turn := next(pauses)) % 3:
            return
        if turn:
            seen.append(pd.read_csv("out.csv"))
        if turn // 3 == len(versions):
            raise KeyboardInterrupt
        file.unlink() if versions[turn // 3] is None else file.write_text(versions[turn // 3])

    monkeypatch.setattr(watching, "watch", functools.partial(watching.watch, pause=pause))
    status, _, errors = run("project today.csv --output out.csv --watch")
    assert status == 0
    assert [table.equals(seen[0]) for table in seen] == [True] * 5 + [False] * 2
    assert (seen[5]["finish_s"].notna().all(), (seen[6]["state"] == "finished").all()) == (True, True)
    assert errors.count("The outputs stay as they were") == 4
