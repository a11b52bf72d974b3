import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import shoes

from fairjax.effects import text

NAMED = "--time time_s --treatment shoe --athlete athlete --course course --race year"


@pytest.fixture(autouse=True)
def _files(run, trial):
    trial.to_csv("men.csv", index=False)
    shoes.trial(2, effect=-60).to_csv("women.csv", index=False)


@pytest.mark.thorough
def test_the_example_runs_and_a_warm_process_compiles_nothing():
    code = (
        "import sys; from fairjax import cli, effects; cli.app(['effect'], standalone_mode=False); print(*sys.modules)"
    )
    first, second = (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True) for _ in "12"
    )
    assert "not real results" in first.stdout
    assert first.stdout.splitlines()[:-1] == second.stdout.splitlines()[:-1]
    assert not {"blackjax", "numpyro", "xarray", "matplotlib", "scipy.stats"} & set(second.stdout.split())


@pytest.mark.thorough
def test_json_holds_the_librarys_answer(run, shoe_fit):
    status, output, _ = run(f"effect men.csv {NAMED} --json --level 0.8 --compare")
    answer, expected = json.loads(output), shoe_fit.effect(0.8).loc["average"]
    assert (status, answer["converged"], answer["both_ways"]) == (0, True, shoe_fit.both_ways)
    assert answer["effect_s"] == {key: expected[f"{key}_s"] for key in ("median", "lower", "upper")}
    assert answer["parameters"]["effect_s"]["rhat"] < 1.01
    assert answer["comparison"]["bayes_factor"] == shoe_fit.compare_slopes().bayes_factor
    assert "Bayes factor" in "".join(text.as_lines(answer))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--model m4", "DIC"),
        ("--model cornell", "REML"),
        ("--no-slopes --no-trend --residuals student", "No trend"),
    ],
)
def test_text_names_the_model_and_what_it_rests_on(run, options, words):
    status, output, _ = run(f"effect men.csv {NAMED} {options}")
    assert (status, words in output, "seen both ways" in output) == (0, True, True)


@pytest.mark.thorough
def test_files_are_compared_saved_and_plotted(run):
    status, output, _ = run(f"effect men.csv women.csv {NAMED} --by file --json --save fit.nc --plots plots")
    answer = json.loads(output)
    assert (status, list(answer["groups"]), list(answer["differences"])) == (0, ["men", "women"], ["men - women"])
    assert json.loads(run("effect --fit fit.nc --json")[1]) == answer
    assert "men - women" in run("effect --fit fit.nc")[1]
    assert len(list(Path("plots").glob("*.png"))) == 7
    assert run("fair --fit fit.nc --sd 9min")[0] == 2


@pytest.mark.thorough
def test_tables_print_as_csv_with_names_kept_as_text(run, trial):
    trial.assign(athlete="=" + trial["athlete"]).to_csv("men.csv", index=False)
    assert run(f"effect men.csv {NAMED} --save fit.nc")[0] == 0
    each, times = (
        pd.read_csv(io.StringIO(run(f"effect --fit fit.nc {ask}")[1]))
        for ask in ("--each athlete", "--predict men.csv")
    )
    assert (len(each), each["athlete"][0]) == (50, "'=a00000")
    assert times["time_s"].between(times["lower_s"], times["upper_s"]).mean() > 0.85


def test_an_unconverged_fit_prints_no_effect(run):
    status, output, errors = run(f"effect men.csv {NAMED} --draws 8 --json")
    assert (status, json.loads(output)["effect_s"]["median"], "did not converge" in errors) == (3, None, True)
    assert (
        run(f"effect men.csv {NAMED} --draws 8")[:2]
        == run(f"effect men.csv {NAMED} --draws 8 --each course")[:2]
        == (3, "")
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("men.csv --time time_s", "--treatment, --athlete"),
        ("--time time_s", "none was given"),
        (f"nothing.csv {NAMED}", "Cannot read"),
        (f"results.csv {NAMED}", "found no header"),
        (f"men.csv ./men.csv {NAMED}", "twice"),
        (f"men.csv {NAMED} --save men.csv", "is an input"),
        (f"men.csv {NAMED} --each shoe", "must be one of"),
        (f"men.csv {NAMED} --each course --json", "CSV table alone"),
        (f"men.csv {NAMED} --model cornell --compare", "REML"),
        ("--fit men.csv", "not a fit"),
        ("--fit fit.nc --seed 1", "no options for fitting"),
    ],
)
def test_bad_input_exits_2(run, command, message):
    status, output, errors = run(f"effect {command}")
    assert (status, output, message in errors) == (2, "", True)
