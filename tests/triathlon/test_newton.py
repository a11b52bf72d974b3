import numpy as np
import pytest
import races

import fairjax as fj
from fairjax.inference import compilation
from fairjax.triathlon import newton
from fairjax.triathlon.core import resizing
from fairjax.triathlon.fair import Target


@pytest.mark.parametrize("target", [Target("anchor", 25.0, 1), Target("sd", 12.0), Target("total", 400.0)])
def test_every_draws_course_is_fair_and_meets_the_target(target):
    field = fj.triathlon.reference().profile(km=races.COURSES[1])
    km = newton.solve(field, target).distance.T
    mean, sd = np.exp(resizing.race_on(field, km)[:2])
    np.testing.assert_allclose(sd / sd[:, :1], 1, rtol=1e-7)
    reached = {"anchor": km[:, 1], "sd": sd[:, 0], "total": mean.sum(axis=1)}
    np.testing.assert_allclose(reached[target.kind], target.value, rtol=1e-7)


def test_a_draw_with_no_fair_course_is_left_to_the_bracketing_solver():
    field = fj.triathlon.reference("thesis").profile(km=races.COURSES[3])
    assert newton.solve(field, Target("sd", 600.0)) is None


def test_an_audit_runs_no_compiled_program(one_race, monkeypatch):
    monkeypatch.setattr(compilation, "execute", None)
    assert fj.triathlon.audit(one_race).fair["median"].notna().all()
