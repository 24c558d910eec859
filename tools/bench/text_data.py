"""Seeded short texts and calendar events over five weeks, and the SQL of each job over them."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import polars as pl
from event_data import DAY, HOUR, stamps

TEXTS, EVENTS, DAYS = 4_700_000, 23_000, 36
CATEGORIES, VOCABULARY, WORDS_PER_TEXT = 28, 50_000, 10
RARE_WORD, RARE_SHARE = "zebrafish", 2e-5

JOIN = "FROM texts t JOIN events e ON t.time BETWEEN e.start - INTERVAL '2' HOUR AND e.stop"
# {found} is the test for the rare word, which each engine writes in its own way.
SQL = {
    "interval-join/count": f"SELECT count(*) AS pairs {JOIN}",
    "interval-join/grouped": f"SELECT e.category, count(*) AS n, sum(t.likes) AS likes {JOIN} GROUP BY e.category",
    "rare-word/count": "SELECT count(*) AS texts FROM texts WHERE {found}",
    "rare-word/rows": "SELECT id, time, length(text) AS letters FROM texts WHERE {found}",
}
LIKE, TEXT_MATCH = f"text LIKE '%{RARE_WORD}%'", f"text_match(text, '{RARE_WORD}')"


def moments(rng: np.random.Generator, count: int, peak_hour: float, spread: float) -> np.ndarray:
    """Seconds, in order, that crowd around one hour of each day."""
    return np.sort(rng.integers(DAYS, size=count) * DAY + rng.normal(peak_hour, spread, count) % 24 * HOUR)


def texts(rng: np.random.Generator, scale: float) -> pl.DataFrame:
    """Made-up words with Zipf's frequencies. None of them holds the rare word, so LIKE and a word search agree."""
    count = max(int(TEXTS * scale), 100)
    syllables = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
    words = pl.Series(["".join(rng.choice(syllables, rng.integers(1, 5))) for _ in range(VOCABULARY)] + [RARE_WORD])
    weights = 1 / np.arange(1, VOCABULARY + 1)
    drawn = rng.choice(VOCABULARY, (WORDS_PER_TEXT, count), p=weights / weights.sum())
    rare = rng.choice(count, max(round(count * RARE_SHARE), 1), replace=False)
    drawn[rng.integers(WORDS_PER_TEXT, size=len(rare)), rare] = VOCABULARY
    columns = {
        "id": np.arange(count),
        "time": stamps(moments(rng, count, 17, 5)),
        "likes": rng.geometric(0.3, count) - 1,
        "text": pl.select(pl.concat_str([words.gather(row) for row in drawn], separator=" ")).to_series(),
    }
    return pl.DataFrame(columns)


def events(rng: np.random.Generator, scale: float) -> pl.DataFrame:
    """Most last about two hours, and one in a hundred runs for days."""
    count = max(int(EVENTS * scale), 10)
    start = moments(rng, count, 18, 3) // 900 * 900
    hours = rng.lognormal(0.6, 0.5, count) * np.where(rng.random(count) < 0.01, 24, 1)
    columns = {
        "id": np.arange(count),
        "start": stamps(start),
        "stop": stamps(start + hours * HOUR),
        "category": rng.integers(CATEGORIES, size=count),
    }
    return pl.DataFrame(columns)


def make(root: Path, scale: float, seed: int) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for name, build in {"texts": texts, "events": events}.items():
        build(np.random.default_rng(seed), scale).write_parquet(root / f"{name}.parquet")
