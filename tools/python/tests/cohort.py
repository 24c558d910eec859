"""A simulated cohort of sleepers, and ways to compare a divided job's result with that of one process."""

from pathlib import Path

import numpy as np
import pandas as pd

import markhive as mh

STATES = ["wake", "n1", "rem"]
MOVES = np.array([[0.9, 0.08, 0.02], [0.05, 0.85, 0.1], [0.1, 0.05, 0.85]])
SLEEPERS = 12


def night(sleeper, steps, random):
    """Rows every 30 seconds. Only the last sleeper ever has the posture `prone`, and numbers sort unlike names."""
    stages = np.zeros(steps, int)
    for step, draw in enumerate(random.random(steps - 1), 1):
        stages[step] = np.searchsorted(MOVES[stages[step - 1]].cumsum(), draw)
    postures = ["back", "side", "prone"] if sleeper == SLEEPERS - 1 else ["back", "side", "side"]
    return pd.DataFrame(
        {
            "entity": f"s{sleeper:02}",
            "number": 5 + sleeper,
            "time": pd.date_range("2026-03-01 22:00", periods=steps, freq="30s"),
            "pulse": (70 - 8 * stages + random.normal(0, 4, steps)).round(2),
            "posture": np.where(random.random(steps) < 0.7, np.array(postures)[stages], "back"),
            "motion": (2 - stages + random.normal(0, 1, steps)).round(2),
            "stage": np.array(STATES)[stages],
            "note": random.choice(["snoring loudly", "quiet", "talking", f"code{sleeper} quiet"], steps),
        }
    )


def write_nights(folder):
    """A file for each sleeper. They fill several pages, so that an event stream can be cut between them."""
    random, paths = np.random.default_rng(1), []
    for sleeper in range(SLEEPERS):
        paths.append(str(Path(folder) / f"night{sleeper:02}.csv"))
        night(sleeper, 1500 + 150 * sleeper, random).to_csv(paths[-1], index=False)
    return paths


def build(place, nights):
    """Gives the archive and its model. `sleep` is inferred from `readings`, and `numbered` has integers for entities."""
    archive = mh.open(place)
    archive.ingest("readings", nights, text="note")
    archive.ingest("numbered", nights, entity_column="number")
    archive.ingest("stages", {"stage": STATES, "depth": [0, 1, 2]}, table=True)
    model = archive.fit("readings", observe=["pulse", "posture"], label="stage")
    archive.infer("sleep", "readings", model)
    return archive, model


def plain(result):
    """A table or a pandas frame, with the types that both can have."""
    frame = result.to_pandas() if isinstance(result, mh.Table) else result.reset_index(drop=True)
    is_text = [name for name, kind in frame.dtypes.items() if str(kind) in ("category", "string", "str")]
    return frame.astype(dict.fromkeys(is_text, "string"))


def assert_same(divided, whole, *, in_order=True, rtol=2e-5):
    """By default numbers may differ in the last of their six digits, as they may between plans."""
    frames = [plain(divided), plain(whole)]
    assert len(frames[1]) > 0
    if not in_order:
        frames = [frame.sort_values(list(frame.columns), ignore_index=True) for frame in frames]
    pd.testing.assert_frame_equal(*frames, check_dtype=False, check_exact=rtol == 0, rtol=rtol, atol=1e-9 * bool(rtol))


def assert_same_stream(divided, whole, *, is_filtered=False):
    assert_same(divided.marginals(), whole.marginals(), rtol=0)
    if is_filtered:
        assert_same(divided.match("wake n1"), whole.match("wake n1"))
    else:
        assert_same(divided.transitions(), whole.transitions(), rtol=0)
    described = [stream.info() for stream in (divided, whole)]
    for fact in ("steps", "runs", "entities", "states", "step"):
        assert described[0][fact] == described[1][fact]


def assert_same_json(divided, whole):
    if isinstance(whole, dict):
        assert divided.keys() == whole.keys()
        divided, whole = [divided[key] for key in whole], list(whole.values())
    if isinstance(whole, list):
        for one, other in zip(divided, whole, strict=True):
            assert_same_json(one, other)
    elif isinstance(whole, float):
        np.testing.assert_allclose(divided, whole, rtol=1e-8, atol=1e-12)
    else:
        assert divided == whole


def stray_files(path):
    """Those that the manifest does not name."""
    manifest = Path(path, "manifest").read_text()
    names = (file.name for file in Path(path).iterdir())
    return [name for name in names if name not in ("manifest", "commit.lock") and f'"{name}"' not in manifest]
