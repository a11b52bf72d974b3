"""The methods of Hammerling et al. (2014), against their definitions worked out one runner at a time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import fairjax as fj
from fairjax.pacing import neighbours

KM = (5, 10, 15, 20, 25, 30, 35, 40, 42.195)
MATS = [f"{km:g}km" for km in KM]
PAST = fj.pacing.example_splits(1500, km=KM, seed=2)
PAST[MATS] += np.random.default_rng(0).random((1500, 9))  # so that no two neighbours tie
SEGMENTS = np.diff(PAST[MATS], prepend=0)


def stopped(seen, runners=12):
    """Runners with their first `seen` splits, and those segments."""
    today = fj.pacing.example_splits(runners, km=KM, seed=3)
    today[MATS[seen:]] = np.nan
    return today, np.diff(today[MATS[:seen]], prepend=0)


def regression(segments, own):
    """A finish time by least squares, and its 90% prediction interval."""
    design, at = np.c_[np.ones(len(segments)), segments[:, : len(own)]], np.r_[1, own]
    weights, (squares,), *_ = np.linalg.lstsq(design, segments.sum(axis=1))
    freedom = len(design) - len(at)
    sd = np.sqrt(squares / freedom * (1 + at @ np.linalg.solve(design.T @ design, at)))
    return stats.t.ppf([0.5, 0.05, 0.95], freedom, at @ weights, sd)


def limits(method, today, history=PAST, **options):
    return fj.pacing.fit(history, method, **options).project(today)[["finish_s", "lower_s", "upper_s"]].to_numpy()


def nearest(own, count):
    return SEGMENTS[cdist([own], SEGMENTS[:, : len(own)])[0].argsort()[:count]]


@pytest.mark.parametrize(("precision", "seconds"), [("float64", 0.06), ("float32", 1)])
@pytest.mark.parametrize("seen", [2, 6, 8])
def test_knn_is_a_regression_on_the_200_nearest(seen, precision, seconds):
    today, segments = stopped(seen)
    expected = [regression(nearest(own, 200), own) for own in segments]
    np.testing.assert_allclose(limits("knn", today, precision=precision), expected, atol=seconds)


def test_the_search_for_accelerators_finds_the_same_neighbours():
    _, queries = stopped(6)
    search = neighbours.Neighbours(SEGMENTS[:, :6], SEGMENTS[:, :6].sum(axis=1), SEGMENTS.sum(axis=1), "float64")
    by_tree = search.knn(queries, np.array([0.5]))
    search._tree = None
    np.testing.assert_allclose(search.knn(queries, np.array([0.5])), by_tree, atol=1e-6)


def test_rescaled_knn_scales_100_neighbours():
    today, segments = stopped(5)
    ratios = [(near := nearest(own, 100)).sum(axis=1) / near[:, :5].sum(axis=1) * own.sum() for own in segments]
    np.testing.assert_allclose(limits("rescaled-knn", today), np.quantile(ratios, [0.5, 0.05, 0.95], 1).T, atol=0.06)


def test_linear_is_least_squares():
    today, segments = stopped(6)
    np.testing.assert_allclose(limits("linear", today), [regression(SEGMENTS, own) for own in segments], atol=0.5)


def test_svd_is_one_of_the_ranks_solved_by_the_pseudo_inverse():
    today, segments = stopped(6)
    _, values, vectors = np.linalg.svd(SEGMENTS, full_matrices=False)
    loadings = [vectors[:rank].T * values[:rank] for rank in range(1, 10)]
    ranks = [segments.sum(axis=1) + (each[6:] @ np.linalg.pinv(each[:6]) @ segments.T).sum(axis=0) for each in loadings]
    assert np.abs(ranks - limits("svd", today)[:, 0]).max(axis=1).min() < 0.06


def test_soft_impute_is_where_the_iteration_settles():
    today, (own,) = stopped(6, runners=1)
    mean = SEGMENTS.mean(axis=0)
    finishes = []
    for threshold in np.linalg.norm(SEGMENTS - mean, 2) * np.geomspace(1e-3, 0.5, 12)[4:]:
        table = np.vstack([SEGMENTS, np.r_[own, mean[6:]]]) - mean
        for _ in range(600):
            squares, vectors = np.linalg.eigh(table.T @ table)
            table[-1, 6:] = (table[-1] @ vectors * np.maximum(1 - threshold / np.sqrt(squares), 0) @ vectors.T)[6:]
        finishes.append((table[-1] + mean).sum())
    assert np.abs(np.array(finishes) - limits("soft-impute", today)[0, 0]).min() < 3


def test_anova_is_exact_when_log_times_are_additive():
    elapsed = np.outer(
        np.random.default_rng(0).uniform(240, 420, 505), np.cumsum(np.diff(KM, prepend=0) * np.linspace(1, 1.2, 9))
    )
    frame = pd.DataFrame(elapsed, columns=MATS)
    np.testing.assert_allclose(limits("anova", frame[500:][MATS[:6]], frame[:500])[:, 0], elapsed[500:, -1], atol=0.06)


def test_split_ratio_learns_a_constant_for_each_sex():
    today, segments = stopped(7)
    ratios = pd.Series(SEGMENTS[:, 7:].sum(axis=1) / SEGMENTS[:, 6]).groupby(PAST["sex"]).mean()
    expected = segments.sum(axis=1) + today["sex"].map(ratios) * segments[:, 6]
    np.testing.assert_allclose(limits("split-ratio", today)[:, 0], expected, atol=0.06)


def test_the_papers_worked_example():
    found = fj.pacing.fit(method="split-ratio").project_one({"30km": "2:55:00", "35km": "3:25:00"}, sex="F")
    assert fj.reading.format_duration(found["finish_s"]) == "4:07:10"


def test_the_rules():
    today = pd.DataFrame({"30km": [9000, 9000, 9000], "35km": [None, 10_600, 10_600], "40km": [None, None, 12_300]})
    np.testing.assert_allclose(limits("constant-pace", today, None)[:, 0], [12658.5, 12779.1, 12975.0])
    table = fj.pacing.fit(method="britt").project(today)
    np.testing.assert_allclose(table["finish_s"], [np.nan, 13038, 13038])
    assert "so early a mat" in table.loc[0, "note"]


def test_a_gap_is_crossed_at_an_even_pace():
    today, _ = stopped(6)
    even = today.assign(**{"15km": (today["10km"] + today["20km"]) / 2})
    np.testing.assert_allclose(
        limits("knn", pd.concat([today[:1].assign(**{"15km": np.nan}), even[1:]])), limits("knn", even)
    )


@pytest.mark.thorough
def test_the_papers_design_gives_the_printed_errors(data_folder):
    printed = pd.read_csv(Path(__file__).parents[2] / "data" / "hammerling_mae.csv", index_col=0)
    files = [data_folder / "splits" / f"boston_{year}.csv.gz" for year in (2011, 2013)]
    table = fj.pacing.validate(files, list(printed), design="paper", masks=10)
    ratios = table.pivot(index="group", columns="method", values="mae_s") / 60 / printed
    assert (ratios.loc[["30km", "35km", "40km"]].stack().dropna() - 1).abs().max() < 0.15
