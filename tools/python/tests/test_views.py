"""Model views, and their plots."""

import matplotlib
import matplotlib.dates
import matplotlib.pyplot as plt
import numpy as np
import pytest

import markhive as mh

matplotlib.use("agg")

TIMES = np.datetime64("2026-03-02T09:00") + np.array([0, 1, 2, 30, 31]) * np.timedelta64(1, "m")
PLACES = np.array([[0.0, 0.0], [4.0, 0.0], [0.0, 4.0], [1.0, 1.0]])


@pytest.fixture
def room():
    """Four sensors in a triangle, whose temperature is x + 2y + the minute."""
    sensor, step = np.divmod(np.arange(20), 5)
    x, y = PLACES[sensor].T
    minutes = (TIMES[step] - TIMES[0]).astype(float)
    archive = mh.open()
    rows = {"sensor": sensor, "time": TIMES[step], "x": x, "y": y, "temperature": x + 2 * y + minutes}
    archive.ingest("sensors", rows, entity_column="sensor", tz="Europe/Paris")
    yield archive
    plt.close("all")


def view(archive, definition):
    archive.sql(f"CREATE OR REPLACE MODEL VIEW v AS {definition} FROM sensors")
    return archive.view("v")


def test_a_view_describes_itself_and_follows_appends(room):
    smooth = view(room, "INTERPOLATE temperature USING time FOR EACH sensor")
    assert (smooth.keys, smooth.variables, smooth.values) == (["sensor"], ["time"], ["temperature"])
    assert "INTERPOLATE" in smooth.statement
    assert repr(smooth) == "<ModelView v: temperature over time>"
    query = "SELECT avg(temperature) AS mean FROM v WHERE sensor = 0"
    assert room.sql(query)["mean"] == pytest.approx([15.5])
    later = {"sensor": [0], "time": TIMES[-1:] + np.timedelta64(9, "m"), "x": [0.0], "y": [0.0], "temperature": [40.0]}
    room.ingest("sensors", later, append=True)
    assert room.sql(query)["mean"] == pytest.approx([20])
    with pytest.raises(mh.NotFoundError):
        room.view("w")


def test_a_curve_goes_through_its_readings_and_breaks_at_a_gap(room):
    ax = view(room, "INTERPOLATE temperature USING time MAX GAP 5m FOR EACH sensor").plot("sensor = 1")
    ((x, y),) = (line.get_data() for line in ax.lines)
    minutes = (x - x[0]) * 24 * 60
    assert x[0] == matplotlib.dates.date2num(room.sql("SELECT min(time) AS t FROM sensors")["t"][0])
    assert np.array_equal(np.isnan(y), (minutes > 2.0001) & (minutes < 29.9999))
    assert np.nanmax(np.abs(y - 4 - minutes)) < 1e-4
    assert sorted(ax.collections[0].get_offsets()[:, 1]) == [4, 5, 6, 34, 35]
    assert ax.get_xlabel() == "time (Europe/Paris)"


def test_groups_get_a_legend_and_one_fit_gets_a_band(room):
    trend = view(room, "FIT temperature, x * x AS square USING time DEGREE 0 FOR EACH sensor")
    assert [text.get_text() for text in trend.plot().get_legend().get_texts()] == ["0", "1", "2", "3"]
    band = trend.plot("sensor = 0").collections[1].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(12.8 + 2 * np.std([0, 1, 2, 30, 31], ddof=1) / 5**0.5)
    assert trend.plot("sensor = 1", value="square").lines[0].get_ydata() == pytest.approx(16)
    with pytest.raises(mh.NotFoundError, match="temperature, square"):
        trend.plot(value="humidity")
    with pytest.raises(mh.InvalidError, match="no readings"):
        trend.plot("sensor = 9")


@pytest.mark.parametrize(
    "definition",
    ["INTERPOLATE temperature USING x, y FOR EACH time", "FIT temperature USING x, y, time"],
)
def test_a_field_is_a_heat_map_within_its_hull(room, definition):
    ax = view(room, definition).plot("time = '2026-03-02 09:02'")
    heat, dots = ax.collections[0].get_array(), ax.collections[1]
    x, y = np.meshgrid(*[np.linspace(0, 4, len(heat))] * 2)
    assert np.array_equal(heat.mask, x + y > 4.000001)
    assert np.abs(heat - (x + 2 * y + 2)).max() < 1e-9
    assert sorted(dots.get_array()) == [2, 5, 6, 10]


def test_three_variables_are_too_many_to_draw(room):
    with pytest.raises(mh.InvalidError, match="fix one"):
        view(room, "FIT temperature USING x, y, time").plot()


def test_a_given_function_has_no_readings(room):
    room.sql("CREATE STREAM segments AS SELECT 1 AS time, 2.0 AS slope, 1 AS x1, 3 AS x2")
    room.sql("CREATE MODEL VIEW road AS FUNCTION y = slope * x USING x BETWEEN x1 AND x2 FROM segments")
    ax = room.view("road").plot()
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1], len(ax.collections)) == (1, 3, 0)
    assert y == pytest.approx(2 * x)
