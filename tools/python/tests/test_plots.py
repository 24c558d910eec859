"""What the plots draw, read back from their artists."""

import io

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import markhive as mh

matplotlib.use("agg")

P = np.array([[0.9, 0.1], [0.6, 0.4], [0.1, 0.9]])
MATRIX = [[0.8, 0.2], [0.1, 0.9]]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def nights(count=1, **options):
    return mh.from_posteriors([P] * count, transition=MATRIX, **{"states": ["wake", "sleep"], **options})


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_stream_is_stacked():
    ax = nights(2, entities=["ada", "bob"]).plot()
    assert labels(ax) == ["sleep", "wake"]
    assert ax.get_title() == "ada (the first of 2 entities)"
    wake = ax.collections[0].get_paths()[0]
    for time, p in enumerate(P[:, 0]):
        assert wake.contains_point((time + 0.5, p - 0.01))
        assert not wake.contains_point((time + 0.5, p + 0.01))


def test_rare_states_share_a_band_and_long_streams_are_averaged():
    p = np.tile(np.arange(1.0, 13), (10_000, 1))
    ax = mh.from_posteriors(p, independent=True, normalize=True, states=list("abcdefghijkl")).plot()
    assert labels(ax) == ["(others)", *"lkjihgfedc"]
    assert len(ax.collections[0].get_paths()[0].vertices) < 10_000


def test_the_gap_between_runs_stays_empty():
    ax = nights(2, entities=["ada", "ada"], times=[0, 1, 2, 50, 51, 52]).plot()
    assert [tuple(band.get_paths()[0].get_extents().intervalx) for band in ax.collections[::2]] == [(0, 3), (50, 53)]


def test_times_are_shown_in_the_streams_zone():
    ax = nights(step="1h", start="2026-07-01 22:00", tz="Asia/Tokyo").plot()
    ax.figure.canvas.draw()
    assert "22:00" in [text.get_text() for text in ax.get_xticklabels()]


def test_names_stay_text():
    ax = nights(states=["_hidden", r"$\nonsense$"], entities=["$a^$"]).plot()
    ax.figure.savefig(io.BytesIO())
    assert labels(ax) == [r"\$\nonsense\$", "_hidden"]


def test_matches_are_stems_and_buckets_bars():
    matches = nights().match("wake sleep")
    tops = [segment[1] for segment in matches.plot().collections[0].get_segments()]
    np.testing.assert_allclose(tops, np.c_[matches["time"], matches["p"]])
    ax = nights(3).match("wake sleep", per="all").plot(entity=[0, 2])
    assert [(bar.get_x(), bar.get_y(), bar.get_width()) for bar in ax.patches] == [(0, 1, 3), (0, 0, 3)]
    assert [text.get_text() for text in ax.get_yticklabels()] == ["0", "2"]


def test_never_is_written_beside_a_first_match():
    first = nights().match("sleep", first=True)
    assert [text.get_text() for text in first.plot().texts] == [f" never: {first['p'][-1]:.2g}"]


def test_a_distribution_is_bars():
    counts = nights().match("sleep", counts=True)
    bars = [(bar.get_center()[0], bar.get_height()) for bar in counts.plot().patches]
    np.testing.assert_allclose(bars, np.c_[counts["count"], counts["p"]], atol=1e-12)
    assert nights(12).match("sleep", counts=True).plot().get_title() == "the first 10 of 12"


def test_a_summary_shows_its_intervals():
    summary = nights().summary()
    spans = [segment[:, 0] for segment in summary.plot().collections[0].get_segments()]
    np.testing.assert_allclose(spans, np.c_[summary["time_low"], summary["time_high"]])


def test_no_rows_give_an_empty_plot_and_other_columns_an_error():
    assert nights().match("wake{9}").plot().get_title() == "no rows"
    with pytest.raises(mh.InvalidError, match="to_pandas"):
        nights().best_path().plot()
