import datetime

import numpy as np
import pandas as pd
import pytest

from fairjax.errors import InputError
from fairjax.reading.cells import dates
from fairjax.reading.faults import Faults
from fairjax.reading.tables.columns import Column

DAYS = pd.Series(pd.to_datetime(["2019-04-15", "2020-12-31", "2021-01-01"]))


def read(cells):
    found = dates.years(pd.Series(cells), Column(0, "date"), faults := Faults("a.csv"))
    faults.check()
    return found


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d %B %Y",
        "%a, %b %d, %Y",
        "%d-%b-%y",
        "%FT%T",
    ],
)
def test_dates_as_people_write_them(form):
    np.testing.assert_allclose(read(DAYS.dt.strftime(form)), [2019 + 104 / 365, 2020 + 365 / 366, 2021], atol=1e-9)


def test_years_and_a_workbooks_dates():
    cells = [2019, 2019.5, "2020", datetime.date(2021, 1, 1), pd.Timestamp("2022-01-01"), None, "?"]
    np.testing.assert_array_equal(read(cells), [2019, 2019.5, 2020, 2021, 2022, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cells", "message"), [(["03/04/2019", "05/04/2019"], "day or the month"), ([1, 2, 3], "not a date")]
)
def test_what_is_unclear_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)
