"""Tables as people keep them, and those that cannot give an answer."""

import numpy as np
import pandas as pd
import pytest
from shoes import COLUMNS

import fairjax as fj
from fairjax.reading import format_duration


def clock(frame):
    return frame.assign(time_s=frame["time_s"].map(format_duration))


SAVINGS = {
    "clock times": lambda f: clock(f).to_csv(index=False),
    "a German spreadsheet": lambda f: (
        "Ergebnisse;;\n\n"
        + f.assign(shoe=f["shoe"].map({True: "WAHR", False: "FALSCH"})).to_csv(sep=";", decimal=",", index=False)
    ),
    "loud headers and padding": lambda f: f.rename(columns=str.upper).to_csv(index=False).replace(",", " , "),
    "mixed case": lambda f: f.assign(course=f["course"].where(f.index % 3 > 0, f["course"].str.upper())).to_csv(),
    "a repeated header and a footer": lambda f: (
        f[:50].to_csv(index=False) + f[50:].to_csv(index=False) + "Printed today\n"
    ),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_as_saved_gives_the_same_answer(trial, shoe_fit, saving, tmp_path):
    (tmp_path / "results.csv").write_text(SAVINGS[saving](trial))
    pd.testing.assert_frame_equal(fj.effects.fit(tmp_path / "results.csv", **COLUMNS).effect(), shoe_fit.effect())


def test_durations_and_named_treatments_are_read(trial, shoe_fit):
    frame = trial.assign(time_s=pd.to_timedelta(trial["time_s"], "s"), shoe=np.where(trial["shoe"], "Plated", "none"))
    pd.testing.assert_frame_equal(fj.effects.fit(frame, **COLUMNS, treated="plated").effect(), shoe_fit.effect())


def test_rows_set_aside_are_counted_and_change_nothing(trial, shoe_fit, caplog):
    spoiled = trial[:6].astype(object)
    for row, (column, value) in enumerate(
        [("shoe", "unknown"), ("shoe", None), ("time_s", "DNF"), ("athlete", " "), ("year", "NA"), ("time_s", 140)]
    ):
        spoiled.loc[row, column] = value
    frame = pd.concat([trial, spoiled], ignore_index=True)
    fit = fj.effects.fit(frame, **COLUMNS)
    reasons = {"unknown treatment": 2, "did not finish": 1, "no athlete": 1, "no race": 1, "impossible time": 1}
    assert fit.spec["rows"] == {"read": 156, "used": 150, "set_aside": reasons, "screened": True}
    assert "impossible time: 1, at row 155" in caplog.text
    pd.testing.assert_frame_equal(fit.effect(), shoe_fit.effect())
    assert fj.effects.fit(frame, **COLUMNS, screen=False).spec["rows"]["used"] == 151


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"shoe": True}, {}, "'shoe' never varies: all"),
        ({"shoe": "a"}, {"treated": "b"}, "No row has the shoe 'b'. Its values are 'a'"),
        ({"shoe": None}, {}, "150 were set aside: unknown treatment"),
        ({"shoe": "Vaporfly"}, {}, "row 0, .* column 'shoe' holds 'Vaporfly'.*treated="),
        ({"shoe": 2}, {}, "neither yes nor no"),
        ({"plate": lambda f: 3 * f["shoe"] + 1}, {"covariates": ["year", "plate"]}, "'shoe' is confounded.* 'plate':"),
        ({"shoe": lambda f: f["course"] == "c001"}, {"covariates": ["course"]}, r"confounded.*'course\[c001\]'"),
        ({"era": lambda f: f["year"] - 2000}, {"covariates": ["year", "era"]}, "covariate 'era' is confounded"),
        ({"age": 30}, {"covariates": ["age"]}, "'age' never varies"),
        ({"age": ["30"] * 140 + [f"{n}o" for n in range(10)]}, {"covariates": ["age"]}, "row 140.*not a number"),
        ({"id": lambda f: "n" + f.index.astype(str)}, {"covariates": ["id"]}, "limit is 100"),
        ({"time_s": 100}, {}, "Every time"),
        ({"time_s": -5}, {}, "negative"),
        ({"t": 130.5}, {"time": "t"}, "needs a unit.*time_unit="),
        ({"t": "2:10"}, {"time": "t", "time_unit": "h"}, "h:mm or mm:ss"),
        ({}, {"time_unit": "min"}, "names a unit"),
        ({}, {"time_unit": "days"}, "s, min or h"),
        ({}, {"athlete": "runner"}, "no column 'runner'. Its columns are 'athlete'"),
        ({}, {"athlete": "course"}, "two roles"),
        ({}, {"athlete": None}, "name of a column"),
        ({}, {"model": "m6"}, "must be one of"),
        ({}, {"model": "cornell", "race": None}, "needs a column.*race="),
        ({}, {"model": "m4", "covariates": ["year"]}, "no covariates"),
        ({}, {"model": "m4", "residuals": "student"}, "no other residuals"),
        ({}, {"residuals": "cauchy"}, "must be one of"),
        ({}, {"formula": "age + (1 | coach)"}, "no column 'age'"),
        ({}, {"formula": "sqrt(time_s) ~ shoe + (1 | athlete)"}, "left side must be"),
        ({}, {"formula": "log(time_s)"}, "right side"),
        ({"day": "03/04/2019"}, {"date": "day"}, "whether the day or the month comes first"),
        ({"day": 7}, {"date": "day"}, "not a date"),
        ({"kit": lambda f: 2 + f.index % 3}, {"treatment": "kit"}, "neither yes nor no"),
        ({"kit": lambda f: "k" + (f.index % 9).astype(str)}, {"treatment": "kit", "control": "k0"}, "up to 6"),
        ({"flat": lambda f: ~f["shoe"]}, {"treatment": ["shoe", "flat"]}, "'flat' is confounded with the treatment"),
        ({}, {"prior_scale": 0}, "prior's scale"),
        ({}, {"backend": "stan"}, "must be one of"),
        ({}, {"by": "file"}, "2 to 50 groups"),
        ({}, {"by": "shoe"}, "(True|False): The treatment 'shoe' never varies"),
    ],
)
def test_what_cannot_be_fitted_says_why(trial, change, options, message):
    with pytest.raises(fj.InputError, match=message):
        fj.effects.fit(trial.assign(**change), **COLUMNS | options)
