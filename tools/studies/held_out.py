"""Real data sets as streams: for each held-out part, what every method believes and what really happened."""

from __future__ import annotations

import csv
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

METHODS = {"exact": "Exact", "path": "Best path", "independent": "Independent"}
TRUTH = "truth"

STAGES = {0: "wake", 1: "n1", 2: "n2", 3: "n3", 4: "rem"}
# The networks' output starts at the scorers' first epoch, but for this night.
LATE_STARTS = {"5bf0f969": 60}
SLEEP_PATTERNS = ["[^wake] wake", "[^wake] wake{4}", "[wake n1] rem", "n2 n3{10}", "rem [^n3 rem]+ rem", "n3{20}"]

ACTIVITIES = {1: "out", 4: "toilet", 5: "shower", 10: "bed", 13: "breakfast", 15: "dinner", 17: "drink"}
HOME_PATTERNS = [
    "[^out] out",
    "[^bed] bed{30}",
    "[^shower] shower",
    "bed [^bed]{0,5} toilet [^bed]{0,5} bed",
    "breakfast .{0,60} [^out] out",
    "[^dinner] dinner{10}",
]
HOME_MIDDLE = "2008-03-10"


@dataclass(frozen=True)
class Hive:
    """The markhive command, on one archive in a scratch folder."""

    program: Path
    folder: Path

    def __call__(self, command: str, *arguments: str | Path) -> str:
        line = [self.program, command, "hive", *arguments]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return done.stdout

    def rows(self, command: str, *arguments: str) -> list[dict[str, str]]:
        return list(csv.DictReader(self(command, *arguments, "--format", "csv").splitlines()))

    def write(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
        path = self.folder / "rows.csv"
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return path


@dataclass
class Study:
    title: str
    patterns: list[str]
    window: str
    true_state: Callable[[str, str], str]  # of an entity at a time
    folds: list[str] = field(default_factory=list)

    def streams(self, method: str) -> list[str]:
        return [f"{method}_{fold}" for fold in self.folds]

    def hold_out(self, hive: Hive, fitting: Sequence[str], held_out: Sequence[str]) -> None:
        """Fits a model to one part of the stream `readings`, and adds a fold for another part."""
        self.folds.append(fold := str(len(self.folds)))
        hive("fit", "readings", *fitting, "--out", "model.json")
        hive("infer", f"exact_{fold}", "--from", "readings", "--model", "model.json", *held_out)
        hive("export", f"exact_{fold}", "--marginals", "marginals.parquet")
        hive("import", f"independent_{fold}", "--marginals", "marginals.parquet", "--independent")

        states = json.loads((hive.folder / "model.json").read_text())["states"]
        best = [(r["entity"], r["time"], r["state"]) for r in hive.rows("export", f"exact_{fold}", "--best-path", "-")]
        true = [(entity, time, self.true_state(entity, time)) for entity, time, _ in best]
        for name, path in (("path", best), (TRUTH, true)):
            certain = ([entity, time, *(int(each == state) for each in states)] for entity, time, state in path)
            file = hive.write(["entity", "time", *states], certain)
            hive("import", f"{name}_{fold}", "--marginals", file, "--independent")


def sleep(hive: Hive, data: Path) -> Study:
    """The readings are a network's stages, and the truth the scorers' majority. Each night is held out in turn."""
    nights: dict[str, list[tuple[str, str]]] = {}
    for path in sorted((data / "sleep-dodh/models/Chambon_et_Al").glob("*.json")):
        night = path.name[:8]
        scorers = [json.loads(file.read_text()) for file in sorted(data.glob(f"sleep-dodh/scorers/*/{path.name}"))]
        ballots = list(zip(*scorers, strict=True))[LATE_STARTS.get(night, 0) :]
        # A tie goes to the earliest scorer in it.
        votes = (Counter(stage for stage in ballot if stage in STAGES).most_common(1) for ballot in ballots)
        epochs = zip(json.loads(path.read_text()), votes, strict=False)
        nights[night] = [(STAGES.get(seen, ""), STAGES[vote[0][0]]) for seen, vote in epochs if vote]
    rows = ((night, time, *epoch) for night, epochs in nights.items() for time, epoch in enumerate(epochs))
    hive("ingest", "readings", hive.write(["entity", "time", "network", "stage"], rows))

    study = Study("Sleep", SLEEP_PATTERNS, "10", lambda night, time: nights[night][int(time)][1])
    for night in nights:
        others = [f"--entity={other}" for other in nights if other != night]
        study.hold_out(hive, ["--observe", "network", "--label", "stage", *others], ["--entity", night])
    return study


def home(hive: Hive, data: Path, reading: str) -> Study:
    """`reading` says what each minute observes of the sensors. Each fortnight is held out in turn."""
    hive("ingest", "readings", data / "kasteren/houseA/kasterenSenseData.txt")
    hive("ingest", "diary", data / "kasteren/houseA/kasterenActData.txt")
    names = " ".join(f"WHEN {number} THEN '{name}'" for number, name in ACTIVITIES.items())
    named = f'SELECT "Start time", "End time", CASE id {names} END AS activity FROM diary'
    hive("sql", "-c", f"CREATE STREAM activities AS {named}")

    minutes = {}  # as `fit` labels them: of the activities that overlap a minute, the latest to start wins
    for row in hive.rows("export", "activities"):
        minute, end = datetime.fromisoformat(row["Start time"]).replace(second=0), row["End time"]
        while minute < datetime.fromisoformat(end):
            minutes[minute] = row["activity"]
            minute += timedelta(minutes=1)

    def true_state(_: str, time: str) -> str:
        return minutes.get(datetime.fromisoformat(time), "idle")

    study = Study(f"Home, {reading}", HOME_PATTERNS, "15m", true_state)
    recipe = ["--step", "1m", "--pivot", "ID", "--pivot-as", reading, "--end-column", "End time"]
    labels = ["--labels", "activities", "--label", "activity", "--unlabelled", "idle"]
    for fitted, held_out in (("--until", "--since"), ("--since", "--until")):
        study.hold_out(hive, [*recipe, *labels, fitted, HOME_MIDDLE], [held_out, HOME_MIDDLE])
    return study
