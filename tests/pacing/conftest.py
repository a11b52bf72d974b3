import pytest

import fairjax as fj


@pytest.fixture(scope="session")
def history():
    return fj.pacing.example_splits(4000, seed=1)


@pytest.fixture(scope="session")
def default(history, _cache):
    return fj.pacing.fit(history)


@pytest.fixture(scope="session")
def half(_cache):
    """The fit that ships for a half-distance triathlon."""
    return fj.pacing.fit(distances={"swim": "1.9km", "bike": "90km", "run": "21.1km"})
