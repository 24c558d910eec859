"""A small archive, and the command line to compare with."""

import subprocess
import sys
from pathlib import Path

import pytest
from s3 import bucket, proxy, s3  # noqa: F401

import markhive as mh

# Bob's paths: hall hall hall 0.15, hall hall office 0.15, hall office office 0.2, office office office 0.5.
MARGINALS = """\
entity,time,hall,office
anna,2026-03-02 09:00,1,0
anna,2026-03-02 09:01,0,1
bob,2026-03-02 09:00,0.5,0.5
bob,2026-03-02 09:01,0.3,0.7
bob,2026-03-02 09:02,0.15,0.85
"""
TRANSITIONS = """\
entity,time,from,to,p
anna,2026-03-02 09:01,hall,office,1
bob,2026-03-02 09:01,hall,hall,0.6
bob,2026-03-02 09:01,hall,office,0.4
bob,2026-03-02 09:01,office,office,1
bob,2026-03-02 09:02,hall,hall,0.5
bob,2026-03-02 09:02,hall,office,0.5
bob,2026-03-02 09:02,office,office,1
"""
DOORS = """\
time,door,light
2026-03-02 09:00,shut,0.1
2026-03-02 09:01,shut,0.2
2026-03-02 09:02,open,5.1
2026-03-02 09:03,open,4.9
2026-03-02 09:04,shut,0.123456789
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """`lab.hive` in the working directory, with the Markov stream `rooms` and the event stream `doors`."""
    monkeypatch.chdir(tmp_path)
    for name, text in [("marginals", MARGINALS), ("transitions", TRANSITIONS), ("doors", DOORS)]:
        Path(f"{name}.csv").write_text(text)
    archive = mh.open("lab.hive")
    archive.import_("rooms", "marginals.csv", transitions="transitions.csv", tz="Europe/Paris")
    archive.ingest("doors", "doors.csv")
    return archive


@pytest.fixture
def python(monkeypatch):
    """Runs a new interpreter that has this same package."""
    monkeypatch.setenv("PYTHONPATH", str(Path(mh.__file__).absolute().parents[1]))

    def run(*words):
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=120, check=False)

    return run


@pytest.fixture
def command(python):
    return lambda *words: python("-m", "markhive", *words)
