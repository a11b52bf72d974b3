import pytest

import fairjax as fj


@pytest.fixture(scope="session")
def history():
    return fj.pacing.example_splits(4000, seed=1)


@pytest.fixture(scope="session")
def default(history, _cache):
    return fj.pacing.fit(history)
