"""Times are ordered by what they mean, or refused with a format that works."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

from surprise_ext import KNNBasic, formula, load_events, load_model, load_ratings
from surprise_ext._data.dataset import ArrayDataset, ratings_of
from surprise_ext._data.times import TimeColumn, Times, joined_times, moment_as_text, number_of
from surprise_ext.model_selection import LeaveLastOut, TimeSplit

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
        ("2/13/2024 11:00\u202fAM", "2/13/2024 1:00\u202fPM"),
        ("13.2.2024 9:5", "13.2.2024 9:10"),
        ("2024-02-29", "20240301"),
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
        assert one.recommend("new", n=1, fill=True).item[0] == "jam"
        assert latest(frame) == "jam"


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
    assert latest(source) == "tea"
    assert latest(source, columns=("user", "item")) == "tea"
    assert load_ratings(source).reader.rating_scale == (0, 1)


def test_dates_in_an_unnamed_column_are_the_times():
    frame = log(*DATES.astype(str)).set_axis(["who", "what", "when"], axis=1)
    assert latest(frame, columns=("who", "what")) == "jam"
    with pytest.raises(ValueError, match="needs times"):
        latest(frame, columns={"user": "who", "item": "what", "time": None})


def held_out(data, *args, **kwargs):
    return [item for _, item, _ in next(TimeSplit(*args, **kwargs).split(data))[1]]


def events(times):
    return pd.DataFrame({"user": "c1", "item": range(len(times)), "time": times})


@pytest.mark.parametrize(
    ("zone", "day"), [("Asia/Tokyo", "2024-03-01"), ("America/New_York", "2024-07-01")]
)
@pytest.mark.parametrize("form", ["typed", "text", "file", "arrow", "saved"])
def test_a_cut_is_at_midnight_in_the_columns_zone(tmp_path, zone, day, form):
    midnight = pd.Timestamp(day, tz=zone)
    hours = [midnight + pd.Timedelta(hours=n) for n in (-4000, -0.5, 0, 0.5, 4000)]
    data = frame = events(hours)
    if form in ("text", "saved"):
        data = events([hour.isoformat() for hour in hours])
    if form == "file":
        frame.to_csv(data := tmp_path / "log.csv", index=False)
    if form == "arrow":
        data = frame.convert_dtypes(dtype_backend="pyarrow")
    data = load_events(data)
    if form == "saved":
        model = pickle.loads(pickle.dumps(KNNBasic(verbose=False).fit(data)))
        data = ArrayDataset(model._fit_.ratings)
    assert list(map(int, held_out(data, at=day))) == [2, 3, 4]


def moments_of(times, **arguments):
    return pd.DatetimeIndex(ratings_of(load_events(events(times), **arguments)).stamps.moments())


@pytest.mark.parametrize("ending", ["", "09", "0930", "093015"])
@pytest.mark.parametrize("kind", [int, float, str])
def test_a_compact_date_is_a_date(ending, kind):
    days = pd.date_range("2024-02-20", periods=20)
    times = [kind(day + ending) for day in days.strftime("%Y%m%d")]
    assert moments_of(times).normalize().tolist() == days.tolist()
    assert held_out(events(times), "7D") == list(range(13, 20))
    for cut in (20240301, "20240301", "2024-03-01"):
        assert held_out(events(times), at=cut) == list(range(10, 20))


@pytest.mark.parametrize("stray", [20240231, 99999999, 2024031, 0])
def test_a_stray_among_compact_dates_is_named(stray):
    with pytest.raises(ValueError, match=f"The time '{stray}'"):
        moments_of([*range(20240301, 20240321), stray])


@pytest.mark.parametrize("first", [20240301, 2_024_030_100, 1_700_000_000])
def test_numbers_that_only_start_like_dates_stay_numbers(first):
    data = load_events(events(range(first, first + 500)))
    assert ratings_of(data).stamps.moments().tolist() == list(range(first, first + 500))


def test_a_model_that_holds_compact_dates_as_numbers_takes_more():
    saved = Times.of(np.array([20240228, 20240229]))
    more = Times(TimeColumn(np.array([20240301])))
    assert joined_times(saved, more).moments().tolist() == [20240228, 20240229, 20240301]


@pytest.mark.parametrize(
    "text",
    [
        "13 Mar 2024 10:00 UTC+02:00",
        "13 Mar 2024 10:00 GMT+2",
        "Mar 13, 2024 3:00 AM GMT-05:00",
        "2024-03-13 10:00:00 UTC+02:00",
        "13/03/2024 10:00 UTC +0200",
        "3/13/24 8:00:00 AM UTC",
        "20240313T100000+0200",
    ],
)
def test_an_offset_keeps_its_sign(text):
    assert moments_of([text])[0] == pd.Timestamp("2024-03-13 08:00")


def test_a_format_of_the_day_takes_any_clock():
    moments = moments_of(["01/02/2024", "01/02/2024 1:30 pm"], time_format="%d/%m/%Y")
    assert moments.tolist() == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-01 13:30")]


def test_summer_time_is_saved_as_its_offsets(tmp_path):
    times = pd.date_range("2024-01-01", "2024-12-31", freq="5h", tz="Australia/Sydney")
    model = KNNBasic(verbose=False).fit(events([time.isoformat() for time in times]))
    model.save(tmp_path / "model")
    ratings = load_model(tmp_path / "model")._fit_.ratings
    assert [name for _, name in ratings.stamps.column.zone] == ["+11:00", "+10:00", "+11:00"]
    for day in ("2024-04-06", "2024-04-08", "2024-10-05", "2024-10-07"):
        cut = number_of("at", day, ratings.stamps)
        assert cut == pd.Timestamp(day, tz="Australia/Sydney").timestamp() * 10**6
    assert moment_as_text(ratings, 1000) == str(times[1000])


def test_the_offsets_of_many_places_make_no_zone():
    times = [f"2024-03-{day:02} 12:00+0{day % 3}:00" for day in range(1, 20)]
    assert ratings_of(load_events(events(times))).stamps.column.zone == "UTC"


def test_a_typed_column_keeps_the_name_of_its_zone():
    data = load_events(events(DATES.tz_localize("Australia/Sydney")))
    assert ratings_of(data).stamps.column.zone == "Australia/Sydney"


def test_times_that_end_in_utc_take_the_quick_path(monkeypatch):
    monkeypatch.setattr(
        "surprise_ext._data.dates._find_distinct", lambda *_: pytest.fail("slow path")
    )
    assert latest(log("2024-03-01 09:00:00 UTC", "2024-03-01 09:00:00.5 UTC")) == "jam"


@pytest.mark.parametrize("period", ["4 weeks", "4W", "4 Week", "28 days", "672h"])
def test_a_period_may_be_in_words(period):
    assert len(held_out(events(pd.date_range("2024-01-01", periods=60)), period)) == 28


@pytest.mark.parametrize("period", ["1MS", "1ms", "1ME", "1M", "2 months", "1Y", "1QS"])
def test_a_month_is_no_period(period):
    with pytest.raises(ValueError, match="weeks, days or hours"):
        TimeSplit(period)


@pytest.mark.parametrize("loader", [load_ratings, load_events])
@pytest.mark.parametrize("months", [(12, 1), ("Dec", "Jan")])
@pytest.mark.parametrize("columns", [None, {"time": "day"}])
def test_a_year_a_month_and_a_day_are_joined(loader, months, columns):
    parts = {"day": [31, 2], "month": months, "year": [2023, 2024]}
    data = loader(pd.DataFrame({"user": "c1", "item": ["tea", "jam"], **parts}), columns=columns)
    assert held_out(data, at="2024-01-01") == ["jam"]


@pytest.mark.parametrize("dtype", ["int32", "uint32", "Int32"])
def test_narrow_unix_times_join_dates_in_order(dtype):
    model = KNNBasic(verbose=False).fit(events(pd.array([1_700_000_000, 1_700_000_900], dtype)))
    times = model.updated(events(DATES).assign(item=[7, 8]))._fit_.ratings.stamps.moments()
    assert pd.DatetimeIndex(times).year.tolist() == [2023, 2023, 2024, 2024]


@pytest.mark.parametrize("ticks", [1, 10**3, 10**9])
def test_a_formula_gets_seconds(ticks):
    times = [(1_700_000_000 + n) * ticks for n in (0, 60)]
    frame = pd.DataFrame({"user": ["a", "b"], "item": "p", "rating": [1, 2], "time": times})
    gap = formula(lambda pair: pair.sum(lambda co: abs(co.ti - co.tj)))
    assert KNNBasic(sim_options={"name": gap}, verbose=False).fit(frame).sim[0, 1] == 60


@pytest.mark.filterwarnings("ignore:No column is read")
@pytest.mark.parametrize("header", ["user,item,date\n", "user,item,when\n", ""])
def test_a_column_of_compact_dates_is_found(tmp_path, header):
    (path := tmp_path / "log.csv").write_text(f"{header}a,p,20240229\na,q,20240301\n")
    assert held_out(load_events(path), at="2024-03-01") == ["q"]


def test_a_compact_date_is_joined_with_its_time_of_day():
    frame = pd.DataFrame({"user": "c1", "item": ["tea", "jam"], "date": 20240301, "hour": [18, 9]})
    assert held_out(load_events(frame), at="2024-03-01 12:00") == ["tea"]


def test_a_saved_model_keeps_a_named_zone(tmp_path):
    KNNBasic(verbose=False).fit(events(DATES.tz_localize("Asia/Tokyo"))).save(tmp_path / "model")
    model = load_model(tmp_path / "model").updated(events(["2024-03-03 09:00"]).assign(item=7))
    stamps = model._fit_.ratings.rows.stamps
    assert stamps.column.zone == "Asia/Tokyo"
    assert stamps.moments()[-1] == np.datetime64("2024-03-03T00:00")
