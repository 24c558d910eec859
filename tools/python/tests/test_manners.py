"""Ctrl-C, threads, forks, notices and progress bars."""

import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import markhive as mh

# Defines `endless`, a job that a timer interrupts as Ctrl-C would.
INTERRUPTED = """
import signal, threading, time
import markhive as mh

def endless(job=lambda: mh.sql("SELECT sum(value % 7) FROM range(1000000000000)"), seconds=0.8):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can run only if the job has let go of the GIL.
    threading.Timer(seconds, signal.raise_signal, [signal.SIGINT]).start()
    began = time.monotonic()
    try:
        job()
    except KeyboardInterrupt:
        print("stopped", time.monotonic() - began < seconds + 3)
"""


def test_ctrl_c_stops_a_job_and_spares_the_next(lab, python):
    script = """
lab = mh.open("lab.hive")
endless(lambda: lab.sql("CREATE STREAM big AS SELECT now() AS time, sum(value % 7) AS n FROM range(1000000000000)"))
readings = {"x": [step * step % 1009 / 7 for step in range(100_000)]}
endless(lambda: lab.fit(readings, observe="x", states=20, restarts=1000, tolerance=0))
print(*lab, len(lab.sql("SELECT * FROM doors")), len(lab["rooms"].match("hall office")))"""
    ran = python("-c", INTERRUPTED + script)
    assert ran.stdout == "stopped True\nstopped True\ndoors rooms 5 3\n", ran.stderr


def test_threads_share_a_stream_and_an_archive(lab):
    rooms = lab["rooms"]

    def ask(number):
        return rooms.match("hall office")["p"].sum() + lab.sql(f"SELECT count(*) + {number} AS n FROM doors")["n"][0]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ask, range(64))) == pytest.approx([6.35 + number for number in range(64)])


def test_a_forked_worker_does_not_wait_for_its_parent_s_threads(lab, python):
    script = """
import multiprocessing
import markhive as mh

lab = mh.open("lab.hive")

def work(name):
    lab.ingest(name, "doors.csv")
    lab.verify()
    return lab["rooms"].match("hall", counts=True)

expected = repr(work("parent"))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*[repr(table) == expected for table in pool.map(work, "ab")])
    try:
        pool.apply(mh.sql, ["SELECT 1"])
    except mh.InvalidError as error:
        print("spawn" in str(error))"""
    ran = python("-c", script)
    assert ran.stdout == "True True\nTrue\n", ran.stderr


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ("", "dropped `doors`\n"),
        ("logging.basicConfig()", "INFO:markhive:dropped `doors`\n"),
        ("logging.getLogger('markhive').setLevel(logging.WARNING)", ""),
    ],
)
def test_notices_show_once_unless_silenced(lab, python, setup, said):
    assert python("-c", f"import logging, markhive\n{setup}\nmarkhive.open('lab.hive').drop('doors')").stderr == said


def test_a_terminal_gets_a_bar_for_a_long_job_only(python):
    assert python("-c", INTERRUPTED + "endless()").stderr == ""
    for script, has_bar in [("endless(seconds=1.5)", True), ("list(mh.open()), mh.open().compact()", False)]:
        screen, terminal = pty.openpty()
        subprocess.run([sys.executable, "-c", INTERRUPTED + script], stderr=terminal, timeout=60, check=True)
        os.write(terminal, b".")
        shown = os.read(screen, 10_000)
        os.close(screen)
        os.close(terminal)
        assert (b"Working 1s" in shown and b" \r" in shown) == has_bar


def test_a_notebook_gets_a_bar_that_goes_away(python):
    notebook = """
import sys
from unittest.mock import Mock

sys.modules["IPython"] = ipython = Mock()
endless(seconds=1.5)
shown = ipython.display.display
print("<progress" in shown.call_args.args[0]["text/html"], shown.return_value.update.call_args.args)"""
    ran = python("-c", INTERRUPTED + notebook)
    assert ran.stdout == "stopped True\nTrue ({'text/html': ''},)\n", ran.stderr


def test_importing_brings_in_nothing_heavy(python):
    script = "import sys, markhive; print({'numpy', 'pandas', 'pyarrow', 'polars', 'logging'} & set(sys.modules))"
    assert python("-c", script).stdout == "set()\n"


def test_everything_public_has_a_docstring():
    for name in mh.__all__:
        assert getattr(mh, name).__doc__, name
    for kind in (mh.Archive, mh.Stream, mh.EventStream, mh.Table):
        assert [name for name in dir(kind) if not name.startswith("_") and not getattr(kind, name).__doc__] == []
