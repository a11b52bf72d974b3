"""The default model on dated results: against dense algebra, and in the handicapper's week."""

import io
import json
import shlex
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer.reparam import LocScaleReparam

import fairjax as fj
from fairjax import cli, gallery
from fairjax.handicap import backtest
from fairjax.handicap.likelihood import Likelihood

FILES = Path(__file__).parent / "files"


def series(seed=0):
    """Return 22 weekly races, of which every third is longer and steeper. The last few runners have known stories."""
    table = fj.handicap.example_series(45, 22, turnout=0.5, seed=seed).drop(columns=["kind", "true_s"])
    weeks = table.drop_duplicates("race")[["race", "event", "date", "km"]].reset_index(drop=True)
    stories = {
        "Steady": np.full(22, 1500.0),
        "Improver": np.linspace(1900, 1495, 22),
        "Sandbagger": np.r_[np.full(19, 1500.0), 1650, 1635, 1665],
        "Parent": np.r_[np.full(19, np.nan), 2803, 1305, 1188],
    }
    noise = np.random.default_rng(seed).normal(1, 0.008, (len(stories), 22))
    told = [
        weeks.assign(runner=name, time_s=(times * own).round())
        for (name, times), own in zip(stories.items(), noise, strict=True)
    ]
    table = pd.concat([table, *told]).dropna(subset="time_s").sort_values("date", kind="stable", ignore_index=True)
    hill = table["race"].isin(weeks["race"][1:18:3])
    longer = {
        "km": 5.0 + 3 * hill,
        "climb_m": 20.0 + 280 * hill,
        "time_s": (table["time_s"] * (1 + 1.1 * hill)).round(),
    }
    return table.assign(**longer, event=np.where(hill, "Hill", "Park"))


TIMES = series()
NEXT = {"race": "Week 23", "event": "Park", "date": TIMES["date"].max() + pd.Timedelta(days=7)}


@pytest.fixture(scope="module")
def fit(_cache):
    return fj.handicap.fit(TIMES)


def entries(*names, **columns):
    return pd.DataFrame({"runner": names} | NEXT | columns)


@pytest.fixture(scope="module")
def dense(fit):
    """Give the results' order in the gallery's model, and a root of its prior covariance as a function of the SDs."""
    arguments, names = gallery.handicap_data(fit), fit.design.names[:-2]
    model = handlers.reparam(gallery.handicap, dict.fromkeys(("event", "race"), LocScaleReparam(0)))
    with jax.enable_x64(True):
        sites = jax.eval_shape(
            lambda: {k: v["value"] for k, v in handlers.trace(handlers.seed(model, 0)).get_trace(**arguments).items()}
        )
        zero, unravel = ravel_pytree(
            {name: np.zeros(each.shape) for name, each in sites.items() if name.endswith(("_z", "_decentered"))}
        )

        def expected(effects, sds):
            given = handlers.substitute(handlers.seed(model, 0), unravel(effects) | dict(zip(names, sds, strict=True)))
            return handlers.trace(given).get_trace(**arguments)["expected"]["value"]

        root = jax.jit(jax.jacrev(expected)).lower(zero, np.ones(len(names))).compile()

    def covariance(sds):
        with jax.enable_x64(True):
            found = np.asarray(root(zero, sds))
        return found @ found.T

    return np.lexsort((fit.design.order[0], fit.design.runner)), arguments["prior_mean"], covariance


@pytest.mark.thorough
def test_given_its_sites_the_fit_is_the_gallerys_model_by_dense_algebra(fit, dense):
    (order, mean, covariance), form = dense, fit._form
    prior, noise = covariance(form.parameters[:-2]), form.scale**2 / form.messages.weight[order]
    gain = np.linalg.solve(prior + np.diag(noise), prior).T
    sd, found = np.sqrt(np.diag(prior - gain @ prior)), fit._tables.residuals(order)[1]
    assert np.abs((found.mean - mean - gain @ (form.messages.log_time[order] - mean)) / sd).max() < 0.1
    # The shared effects' part of each variance comes from 128 draws.
    assert np.abs(np.sqrt(found.variance) / sd - 1).max() < 4 / (2 * 128) ** 0.5
    assert np.mean(np.sqrt(found.variance) / sd) == pytest.approx(1, abs=0.02)


def test_the_gradient_is_within_a_fraction_of_a_posterior_sd_of_the_dense_one(fit, dense):
    (order, mean, covariance), form, names = dense, fit._form, fit.design.names[:-3]
    y, noise = form.messages.log_time[order] - mean, np.diag(form.scale**2 / form.messages.weight[order])
    sds = form.parameters[:-2]
    inverse = np.linalg.inv((prior := covariance(sds)) + noise)
    changes = [(covariance(sds * (1 + step)) - prior) / 1.5 for step in np.eye(len(sds))[:-1]]
    expected = [(y @ inverse @ change @ inverse @ y - np.sum(inverse * change)) / 2 for change in changes]
    found = Likelihood(fit.design).at(form.parameters, form.state_for(fit.design)).found.gradient * form.parameters
    spreads = np.array([np.log(fit.draws[name]).std() for name in names])
    assert np.abs((found[: len(names)] - expected) * spreads).max() < 0.5


def test_current_form_is_what_is_predicted(fit):
    table = fit.predict(entries("Steady", "Improver", "Sandbagger", "Parent")).set_index("runner")
    ratio = table["predicted_s"] / table.loc["Steady", "predicted_s"] * 1500
    assert ratio["Improver"] == pytest.approx(1495, rel=0.04)
    assert ratio["Parent"] == pytest.approx(1250, rel=0.07)
    # Three runs that were 10% slow are flagged, and gain under 2% at the start.
    starts = fit.start_list(entrants=entries("Steady", "Sandbagger")).set_index("runner")
    assert (starts["start_s"].max() < 30, starts["slow_runs"].to_dict()) == (True, {"Steady": 0, "Sandbagger": 3})
    assert table["note"].str.contains("far slower").to_dict() == {
        name: name in ("Sandbagger", "Parent") for name in table.index
    }
    trends = fit.runners().set_index("runner")["trend_percent"]
    assert trends["Improver"] < -8 < -3 < trends["Steady"]


def test_entries_come_back_in_order_with_their_courses(fit):
    asked = pd.concat([entries("Steady", "Nobody", "Steady"), entries("Steady", race="Up", event="Hill")])
    asked = pd.concat([asked, entries("Steady", race="Far", event="New", km=10.0, climb_m=40.0)])
    table = fit.predict(asked)
    assert table["runner"].tolist() == asked["runner"].tolist()
    park, _, again, hill, far = table["predicted_s"]
    assert (again / park, hill / park, far / park) == pytest.approx((1, 2.1, 2**1.06), rel=0.06)
    doubt = np.log(table["lower_s"] / table["overall_lower_s"])
    assert 0 < doubt[0] < doubt[4] / 3


def test_newcomers_are_placed_with_wider_ranges(fit):
    described = {"sex": ["M", "M", "F", None, None], "age": [None, 30, 65, None, None]}
    declared = {"declared_time": [None, None, None, "41:42", None], "declared_km": [None, None, None, 10, None]}
    asked = entries("Steady", "Young", "Old", "Declared", "Unknown", **described, **declared)
    table = fit.predict(asked).set_index("runner")
    assert table.loc["Old", "predicted_s"] > 1.25 * table.loc["Young", "predicted_s"]
    assert table.loc["Declared", "predicted_s"] == pytest.approx(1200 * (1 + 7.92 * 20 / 5000), rel=0.02)
    widths = np.log(table["upper_s"] / table["lower_s"])
    assert widths["Steady"] < widths["Declared"] < widths["Young"]
    starts = fit.start_list(entrants=asked).set_index("runner")
    assert starts["start_s"].isna().to_dict() == {name: name == "Unknown" for name in table.index}
    assert starts["p_win"].sum() == pytest.approx(1, abs=1e-4)
    even = fit.start_list(entrants=asked, equal_chances=True)["p_win"].dropna()
    np.testing.assert_allclose(even, 0.25, atol=0.02)


def test_equivalent_times_follow_the_distance(fit):
    table = fit.equivalents(["5km", "10km"]).query("runner == 'Steady'")
    assert table["predicted_s"].iloc[1] / table["predicted_s"].iloc[0] == pytest.approx(2**1.06, rel=0.06)


@pytest.mark.thorough
def test_an_update_agrees_with_a_refit(fit, tmp_path):
    fj.handicap.fit(TIMES[TIMES["race"] != "Week 22"]).save(tmp_path / "club.nc")
    earlier = fj.load(tmp_path / "club.nc")
    updated = earlier.update(TIMES)
    np.testing.assert_array_equal(updated.draws["nu"], earlier.draws["nu"])
    assert updated.spec["rows"] == fit.spec["rows"]
    found, expected, before = (each.runners().set_index("runner") for each in (updated, fit, earlier))
    sd = np.log(expected["upper_s"] / expected["lower_s"]) / 3.29
    assert (np.log(found["rating"] / expected["rating"]) / sd).abs().max() < 0.5
    assert (np.log(before["rating"] / expected["rating"]) / sd).abs().max() > 1


def test_a_time_typed_ten_minutes_too_fast_is_not_believed(fit):
    race = TIMES.query("race == 'Week 22'").assign(**NEXT)
    race["time_s"] = (race["time_s"] * np.linspace(0.99, 1.01, len(race))).round() - 600 * (race["runner"] == "Steady")
    updated = fit.update(race)
    assert "may be mistakes (1 in all): 'Steady'" in " ".join(updated.cautions)
    before, after = (each.runners().set_index("runner").loc["Steady", "rating"] for each in (fit, updated))
    assert after == pytest.approx(before, rel=0.02)


def test_slow_runs_are_blank_without_dates():
    starts = fj.handicap.fit(TIMES[["runner", "race", "time_s"]]).start_list(typical="20min")
    assert starts["slow_runs"].isna().all()


def test_being_slow_is_not_holding_back(fit):
    weeks = TIMES.query("runner == 'Steady' and event == 'Park'")[-3:]
    walker = weeks.assign(runner="Walker", time_s=[3000.0, 2990.0, 3010.0])
    starts = fj.handicap.fit(pd.concat([TIMES, walker])).start_list(entrants=entries("Walker", "Steady"))
    assert starts["slow_runs"].tolist() == [0, 0]
    assert starts["predicted_s"][0] / starts["predicted_s"][1] == pytest.approx(2, rel=0.06)


def test_slips_in_a_declared_time_or_a_year_are_caught(fit):
    row = fit.predict(entries("New", declared_time="2:45")).iloc[0]
    assert (row["predicted_s"] > 1000, "cannot be right" in row["note"]) == (True, True)
    race = TIMES.query("race == 'Week 22'").assign(race="Later", date=pd.Timestamp("2084-06-08"))
    with pytest.raises(fj.InputError, match="60 years after every other race"):
        fit.update(race)
    with pytest.raises(fj.InputError, match="no event 'Hil'; the nearest are 'Hill'"):
        fit.start_list(entrants=entries("Steady", event="Hil"))


def test_a_backtest_sees_only_the_past_and_beats_the_rules(fit):
    replayed = backtest.replay(fit.history, 0.9)
    errors = backtest.scores(replayed).set_index("method")
    assert errors["error_percent"].idxmin() == "default model"
    assert errors.loc["default model", "coverage"] == pytest.approx(0.9, abs=0.05)

    changed = TIMES.assign(time_s=TIMES["time_s"].where(TIMES["race"] != "Week 22", TIMES["time_s"][::-1].to_numpy()))
    other = backtest.replay(fj.handicap.fit(changed, "published").history, 0.9)
    gaps = [each.loc[:, "default model":].groupby(each["race"]).diff() for each in (replayed, other)]
    pd.testing.assert_frame_equal(*gaps, atol=1e-9)


def test_the_rules_are_what_clubs_work_out():
    times = pd.DataFrame({"runner": [0, 1] * 4, "race": np.repeat(range(4), 2), "time_s": [50, 9, 10, 9, 40, 9, 20, 9]})
    rules = np.exp(backtest.by_rules(times, True).filter(like="as timed").loc[0])
    np.testing.assert_allclose(rules, [20, 20, 10, 20])


@pytest.mark.thorough
def test_the_handicappers_week_on_the_command_line(fit, tmp_path, monkeypatch, capsys):
    def run(line):
        with pytest.raises(SystemExit) as ended:
            cli.run(["handicap", *shlex.split(line)])
        output, errors = capsys.readouterr()
        assert ended.value.code == 0, errors
        return pd.read_csv(io.StringIO(output))

    monkeypatch.chdir(tmp_path)
    Path("results").mkdir()
    for (event, date), race in TIMES.groupby(["event", "date"]):
        folder = "results" if date < TIMES["date"].max() else "."
        race.drop(columns=["race", "event", "date"]).to_csv(
            last := f"{folder}/{event} {date:%Y-%m-%d}.csv", index=False
        )
    Path("entries.csv").write_text("name,event\nImprover,Park\nSteady,Park\n")
    assert len(run("results --save club.nc --show races")) == 21
    assert len(run(f"'{last}' --fit club.nc --save club.nc --show races")) == 22
    predicted = run("--fit club.nc --predict entries.csv --report page.html --plots plots --form Improver")
    np.testing.assert_allclose(predicted["predicted_s"], fit.predict("entries.csv")["predicted_s"], rtol=0.01)
    assert "The entries" in Path("page.html").read_text()
    assert Path("plots/form-Improver.png").stat().st_size > 5000
    assert run("--fit club.nc --entrants entries.csv --equal-chances")["p_win"].tolist() == pytest.approx(
        [0.5] * 2, abs=0.02
    )
    assert set(run("--fit club.nc --equivalents 1,500m,10km")["km"]) == {1.5, 10}


def test_format_5_still_opens():
    """This file was written once, by the release that introduced current form. Never regenerate it."""
    found = fj.load(FILES / "format_5.nc").runners().set_index("runner")["typical_s"].to_dict()
    assert found == pytest.approx(json.loads((FILES / "format_5.json").read_text()), abs=0.2)
