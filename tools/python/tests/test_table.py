"""Results, in each of their forms."""

import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import markhive as mh

EVERY_TYPE = """
SELECT * FROM (VALUES
    (1, 0.5, true, 'a', DATE '2026-03-02', TIME '09:00:00', CAST(1.25 AS DECIMAL(5, 2)), [1, 2]),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
) AS t(i, f, b, s, d, t, dec, list)"""


def test_other_engines_read_it_directly_and_often(lab):
    found = lab["rooms"].match("hall office")
    for _ in range(2):
        assert duckdb.sql("SELECT sum(p) FROM found WHERE entity = 'bob'").fetchall()[0] == pytest.approx((0.35,))
        assert pl.DataFrame(found)["entity"].to_list() == ["anna", "bob", "bob"]
        assert pa.table(found)["time"].type == pa.timestamp("ns", "Europe/Paris")


def test_nothing_is_copied(lab):
    found = lab["rooms"].match("hall office")
    first, second, frame = found.to_arrow(), found.to_arrow(), found.to_polars()
    addresses = {table["p"].chunk(0).buffers()[1].address for table in (first, second, frame.to_arrow())}
    assert len(addresses) == 1
    del found
    assert first["p"].to_pylist() == pytest.approx([1, 0.2, 0.15])


def test_pandas_keeps_zones_without_pyarrow(lab, python):
    script = """
import sys
sys.modules["pyarrow"] = None
import markhive as mh
frame = mh.open("lab.hive")["rooms"].match("hall hall", first=True, entity="bob").to_pandas()
print(frame["entity"].dtype, *frame["time"], *frame["p"], sep=",")"""
    ran = python("-c", script)
    assert ran.stdout == "category,2026-03-02 09:01:00+01:00,NaT,0.3,0.7\n", ran.stderr


def test_every_type_reaches_numpy_with_its_nulls():
    table = mh.sql(EVERY_TYPE)
    for name, expected in [
        ("i", np.array([1, np.nan])),
        ("f", np.array([0.5, np.nan])),
        ("dec", np.array([1.25, np.nan])),
        ("b", np.array([True, None])),
        ("s", np.array(["a", None])),
        ("t", np.array(["09:00:00", None])),
        ("d", np.array(["2026-03-02", "NaT"], "datetime64[D]")),
    ]:
        np.testing.assert_array_equal(table[name], expected, strict=True)
    assert table["list"][0].tolist() == [1, 2]
    assert table["list"][1] is None
    assert table.to_numpy().dtype.names == tuple(table.columns)


def test_every_type_reaches_pandas_with_its_nulls():
    frame = mh.sql(EVERY_TYPE).to_pandas()
    assert (str(frame["i"].dtype), str(frame["b"].dtype)) == ("Int64", "boolean")
    assert frame.iloc[0]["d"] == pd.Timestamp("2026-03-02")
    assert frame.iloc[1].isna().all()


def test_columns_join_many_batches_and_may_be_changed():
    table = mh.sql("SELECT value AS n FROM range(100000) ORDER BY n OFFSET 3")
    table["n"][:] = 0
    np.testing.assert_array_equal(table["n"], np.arange(3, 100_000))
    np.testing.assert_array_equal(table.head(9000)["n"], np.arange(3, 9003))


def test_an_empty_result_keeps_its_columns(lab):
    none = lab["rooms"].match("office hall")
    assert len(none) == 0
    assert list(none.to_pandas()) == none.to_polars().columns == none.columns == ["entity", "time", "p"]
    assert none["p"].dtype == np.float64
    assert repr(none).split() == none.columns
    assert "0 rows" in none._repr_html_()


def test_a_missing_column_is_a_key_error(lab):
    with pytest.raises(KeyError, match="the table has entity, time, p"):
        lab["rooms"].match("hall")["p_any"]


def test_it_prints_as_the_command_does(lab, command):
    assert f"{lab['rooms'].match('hall')}\n" == command("match", "lab.hive", "rooms", "hall").stdout
    assert f"{lab.sql('SELECT * FROM doors')}\n" == command("sql", "lab.hive", "-c", "SELECT * FROM doors").stdout
    assert repr(mh.sql("SELECT * FROM range(1000)")).endswith("19\n... and 980 more rows")


def test_html_is_escaped_and_short():
    html = mh.sql("""SELECT '<script>' AS "<b>", repeat('x', 5000) AS long FROM range(1000)""")._repr_html_()
    assert "<th>&lt;b&gt;</th>" in html
    assert html.count("<td>&lt;script&gt;</td>") == 20
    assert "the first 20 of 1,000 rows" in html
    assert len(html) < 5000


def test_it_can_be_written_and_pickled(lab):
    found = lab["rooms"].match("hall office")
    found.write("found.parquet")
    assert pl.read_parquet("found.parquet")["p"].to_list() == list(found["p"])
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
