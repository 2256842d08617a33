"""Times are ordered by what they mean, or refused with a format that works."""

import pickle
import re

import pandas as pd
import pytest

from surprise_ext import KNNBasic, load_ratings
from surprise_ext.model_selection import LeaveLastOut

DATES = pd.to_datetime(["2024-03-01", "2024-03-02"])


def log(earlier, later):
    return pd.DataFrame({"user": "c1", "item": ["jam", "tea"], "time": [later, earlier]})


def latest(data, **arguments):
    return next(LeaveLastOut().split(load_ratings(data, **arguments)))[1][0][1]


@pytest.mark.parametrize(
    "times",
    [
        (5_000_000_000, 200_000_000_000),
        (1_700_000_000_000, 1_700_000_001),
        ("Mon 05/02/2024", "Tue 13/02/2024"),
        ("09:00 05/02/2024", "09:00 13/02/2024"),
        ("2. 1. 2020", "13. 1. 2020"),
        ("05/02/2024", "13/02/2024 09:30"),
        ("2/13/2024 11:00 AM", "2/13/2024 1:00 PM"),
        ("13/02/2024 10:00 +02:00", "13/02/2024 09:00 +00:00"),
        ("09 5, 2009", "09 13, 2009"),
        ("Mon Mar 04 2024 10:00:00 GMT+0200", "Mon Mar 04 2024 09:00:00 GMT+0000"),
        ("Mon Mar 04 2024 10:00:00 GMT+0200 (Eastern European Time)", "Mar 04 2024 09:00 UTC"),
        ("Tue Mar 05 10:00:00 +0000 2024", "Wed Mar 06 09:00:00 +0000 2024"),
        ("2024/3/4 9:00", "2024/3/13 8:00"),
        ("04-Mar-2024 10:11:12", "2024-03-13"),
    ],
    ids=lambda times: str(times[0]),
)
def test_the_later_time_is_later(times):
    assert latest(log(*times)) == "jam"


@pytest.mark.parametrize("backend", ["pyarrow", "numpy_nullable"])
@pytest.mark.parametrize(
    "times", [DATES, DATES.tz_localize("Asia/Tokyo"), DATES.date, DATES - DATES[0]]
)
def test_typed_times_are_read_and_saved(times, backend):
    frame = log(*times).convert_dtypes(dtype_backend=backend)
    model = KNNBasic(sim_options={"name": "jaccard"}, verbose=False).fit(frame)
    for one in (model, pickle.loads(pickle.dumps(model))):
        assert one.recommend("new", n=1, fill=True).item[0] == latest(frame) == "jam"


@pytest.mark.parametrize(
    "times",
    [("01/02/2024 09:00", "03/02/2024 10:30"), ("Thu 1.2.24 9:00:01 pm", "Sat 3.2.24 1:00:00 am")],
)
def test_the_advised_format_works(times):
    with pytest.raises(ValueError, match="more than one way") as error:
        latest(log(*times))
    assert (
        latest(log(*times), time_format=re.search("such as '(%.*?)'", str(error.value))[1]) == "jam"
    )


def test_mixed_forms_and_months_are_named():
    with pytest.raises(ValueError, match=r"mixed forms.*'2024-03-04' and '13/03/2024'"):
        latest(log("2024-03-04", "13/03/2024"))
    with pytest.raises(ValueError, match="time_format"):
        latest(log("12.2023", "01.2024"))
    assert latest(log("12.2023", "01.2024"), time_format="%m.%Y") == "jam"


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(("name", "clocks"), [("time", ("18:00", "09:00")), ("hour", (18, 9))])
def test_a_date_is_joined_with_its_time_of_day(tmp_path, name, clocks, as_frame):
    frame = pd.DataFrame({"user": "c1", "item": ["tea", "jam"], "date": "2024-03-01", name: clocks})
    frame.to_csv(tmp_path / "log.csv", index=False)
    source = frame if as_frame else tmp_path / "log.csv"
    assert latest(source) == latest(source, columns=("user", "item")) == "tea"
    assert load_ratings(source).reader.rating_scale == (0, 1)


def test_dates_in_an_unnamed_column_are_not_dropped_silently():
    frame = log(*DATES.astype(str)).set_axis(["who", "what", "when"], axis=1)
    with pytest.warns(UserWarning, match="'when' holds dates.*time=when"):
        load_ratings(frame, columns=("who", "what"))
    load_ratings(frame, columns={"user": "who", "item": "what", "time": None})
