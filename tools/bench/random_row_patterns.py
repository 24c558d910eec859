"""Seeded random MATCH_RECOGNIZE queries, each in markhive's words and in Trino's, with the features that it uses."""

from __future__ import annotations

import random
import re
from dataclasses import dataclass

from row_pattern_tables import RARE, Table

# Each goes into a query that is otherwise sound, where the pattern has A and B and lacks Z.
MISTAKES = {
    "measure": [
        *("PREV(A.v + B.v)", "LAST(A.v + v)", "sum(A.v + B.v)", "sum(count(*))", "sum(PREV(v))", "PREV(sum(v))"),
        *("FIRST(PREV(v))", "PREV(NEXT(v))", "LAST(FIRST(v))", "PREV(1 + LAST(v))", "PREV(v, -1)", "LAST(v, v)"),
        *("PREV(v, 1, 2)", "FINAL PREV(v)", "RUNNING abs(v)", "Z.v", "A.absent", "CLASSIFIER(Z)", "MATCH_NUMBER(A)"),
        *("CLASSIFIER(A, B)", "sum(A.*)", "count(Z.*)", "PREV(1)", "rank() OVER (ORDER BY v)"),
    ],
    "condition": ["FINAL LAST(v) > 0", "FINAL count(*) > 0", "Z.v > 0", "absent > 0", "NEXT(A.v + B.v) > 0"],
    "definition": ["Z AS v > 0", "A AS v > 0, A AS v > 1"],
    "subset": ["W = (A, Z)", "A = (B)", "W = (A), W = (B)", "W = (A), Y = (W)"],
    "pattern": ["A{3,2}", "A{-1}", "(A", "A |", "PERMUTE(A,)", "{- A"],
    "skip": ["TO FIRST Z", "TO Z", "PAST FIRST ROW"],
}


@dataclass(frozen=True)
class Case:
    table: Table
    own: str
    trino: str
    features: frozenset[str]


def either(own: str, trino: str) -> str:
    """For what Trino lacks, and must be told in other words."""
    return f"«{own}¦{trino}»"


class Query:
    """Draws one case. `in_define` names the variable whose condition is being drawn."""

    def __init__(self, rng: random.Random, table: Table) -> None:
        self.rng, self.table = rng, table
        self.features = set[str]()
        self.variables, self.subsets = list[str](), list[str]()
        self.in_define: str | None = None
        self.may_exclude = True

    def chance(self, p: float, feature: str = "") -> bool:
        happens = self.rng.random() < p
        if happens and feature:
            self.features.add(feature)
        return happens

    def pick(self, by_feature: dict[str, str]) -> str:
        feature = self.rng.choice(list(by_feature))
        self.features.add(feature)
        return by_feature[feature]

    def variable(self, name: str = "") -> str:
        name = name or self.rng.choice("AABBCD")
        if name not in self.variables:
            self.variables.append(name)
        return name.lower() if self.chance(0.03, "variable in lower case") else name

    def quantifier(self, is_bounded: bool = False) -> str:
        low, high = self.rng.randint(0, 2), self.rng.randint(2, 3)
        bounded = {"?": "?", "{n}": f"{{{high - 1}}}", "{n,m}": f"{{{low},{high}}}", "{,m}": f"{{,{high}}}"}
        if is_bounded or self.chance(0.35):
            text = self.pick(bounded)
        else:
            text = self.pick({"*": "*", "+": "+"} if self.chance(0.75) else {"{n,}": f"{{{low},}}", "{,}": "{,}"})
        return text + "?" * self.chance(0.25, "reluctant")

    def factor(self, depth: int) -> str:
        if depth == 0 or self.chance(0.62):
            text = self.variable()
        elif self.chance(0.15):
            text = self.pick({"anchor ^": "^", "anchor $": "$", "empty pattern": "()"})
        elif self.chance(0.2, "PERMUTE"):
            text = f"PERMUTE({', '.join(self.factor(depth - 1) for _ in range(self.rng.randint(2, 3)))})"
        elif self.may_exclude and self.chance(0.25, "exclusion"):
            text = f"{{- {self.pattern(depth - 1)} -}}"
        else:
            self.features.add("group")
            text = f"({self.pattern(depth - 1)})"
        return text + self.quantifier() if self.chance(0.45) else text

    def pattern(self, depth: int) -> str:
        branches = 2 if self.chance(0.25, "alternation") else 1
        lengths = [self.rng.randint(1, 3 if depth == 2 and branches == 1 else 2) for _ in range(branches)]
        return " | ".join(" ".join(self.factor(depth) for _ in range(length)) for length in lengths)

    def name(self) -> str:
        """A variable, a subset, or nothing for all the rows."""
        return "" if self.chance(0.3) else self.rng.choice(self.variables + self.subsets * 2)

    def argument(self, kind: str) -> str:
        """An expression of one row, whose columns all have the same qualifier."""
        name = self.name()
        at = f"{name}." if name else ""
        place = "DEFINE" if self.in_define else "MEASURES"
        if kind == "s" and self.chance(0.5, f"CLASSIFIER in {place}"):
            return f"lower(CLASSIFIER({name}))" if self.in_define else f"CLASSIFIER({name})"
        if kind == "v" and self.chance(0.06, "MATCH_NUMBER in an argument"):
            return f"{at}v + MATCH_NUMBER()"
        compound = {
            "v": [f"{at}v + {at}id % 2", f"coalesce({at}v, 2)", f"{at}id"],
            "x": [f"{at}x * 2", f"{at}x + {at}v"],
            "s": [f"coalesce({at}s, 'b')"],
            "time": [f"{at}time + INTERVAL '1' MINUTE"],
        }
        return self.rng.choice(compound[kind]) if self.chance(0.2, "expression as argument") else at + kind

    def semantics(self) -> str:
        if self.in_define:
            return "RUNNING " * self.chance(0.1, "RUNNING in DEFINE")
        return self.pick({"RUNNING": "RUNNING ", "FINAL": "FINAL "}) if self.chance(0.45) else ""

    def navigate(self, functions: list[str], inner: str) -> str:
        function = self.pick({name: name for name in functions})
        offset = f", {self.rng.randint(0, 3)}" if self.chance(0.35, f"{function} with an offset") else ""
        return f"{function}({inner}{offset})"

    def aggregate(self, kind: str) -> str:
        self.features.add(f"aggregate in {'DEFINE' if self.in_define else 'MEASURES'}")
        semantics, name, argument = self.semantics(), self.name(), self.argument(kind)
        at = f"{name}." if name else ""
        calls = {function: f"{function}({argument})" for function in ("min", "max")}
        if kind in ("v", "x"):
            calls |= {function: f"{function}({argument})" for function in ("sum", "avg", "count")}
        if kind == "v":
            calls |= {"count(*)": f"count({at}*)", "count()": "count()"}
            if self.chance(0.08, "DISTINCT"):
                listed = f"coalesce(cardinality(array_distinct({semantics}array_agg({at}id % 3))), 0)"
                return either(f"{semantics}count(DISTINCT {at}id % 3)", listed)
        return semantics + self.pick(calls)

    def value(self, kind: str) -> str:
        """An expression of the same type as the column `kind`."""
        if kind == "v" and self.chance(0.08, f"MATCH_NUMBER in {'DEFINE' if self.in_define else 'MEASURES'}"):
            return "MATCH_NUMBER()"
        if self.chance(0.3):
            return self.aggregate(kind)
        text = self.argument(kind)
        is_logical = self.chance(0.5)
        if is_logical:
            text = self.semantics() + self.navigate(["FIRST", "LAST"], text)
        if self.chance(0.35, "nested navigation" if is_logical else ""):
            text = self.navigate(["PREV", "NEXT"], text)
        return text

    def local_test(self) -> str:
        """Reads only the row and its neighbours."""
        rng, at = self.rng, f"{self.in_define}." * self.chance(0.3)
        sign, kind = rng.choice(["<", "<=", ">", ">=", "<>", "="]), rng.choice(["v", "v", "x", "s"])
        if self.chance(0.4):
            return f"{at}{kind} {sign} {self.navigate(['PREV', 'PREV', 'NEXT'], at + kind)}"
        constant = {"v": str(rng.randint(1, 3)), "x": f"{rng.randint(2, 6) / 2}e0", "s": "'b'"}[kind]
        others = [
            *(f"{at}v BETWEEN 1 AND 3", f"{at}s IN ('a', 'c')", f"{at}{kind} IS NOT NULL", f"{at}id % 3 > 0"),
            *(f"PREV({at}{kind}) IS NULL", f"{at}x > {at}v", f"{at}time <= PREV({at}time) + INTERVAL '3' MINUTE"),
            *(f"CASE WHEN {at}v = 0 THEN true ELSE 6 / {at}v > 1 END", "true", f"{at}s LIKE 'a%'"),
        ]
        return f"{at}{kind} {sign} {constant}" if self.chance(0.6) else rng.choice(others)

    def test(self, is_local: bool) -> str:
        if is_local or self.chance(0.35):
            return self.local_test()
        self.features.add("condition on the match so far")
        kind = self.rng.choice(["v", "v", "v", "x", "s", "time"])
        other = {"v": str(self.rng.randint(1, 4)), "x": "2.5e0", "s": "'b'", "time": "time - INTERVAL '4' MINUTE"}[kind]
        if self.chance(0.55):
            other = kind if self.chance(0.6) else self.value(kind)
        text = f"{self.value(kind)} {self.rng.choice(['<', '<=', '<=', '>', '>=', '>=', '<>', '='])} {other}"
        return f"coalesce({text}, true)" if self.chance(0.3) else text

    def condition(self, variable: str, is_local: bool) -> str:
        self.in_define = variable
        text = self.test(is_local)
        if self.chance(0.3):
            text = f"({text} {self.rng.choice(['AND', 'OR'])} {self.test(is_local)})"
        self.in_define = None
        return f"NOT ({text})" if self.chance(0.07) else text

    def measure(self) -> str:
        kind = self.rng.choice(["v", "v", "v", "x", "s", "s", "time"])
        if self.chance(0.12, "array_agg"):
            return f"{self.semantics()}array_agg({self.argument(self.rng.choice('vs'))})"
        if kind in ("v", "x") and self.chance(0.2, "arithmetic on measures"):
            return f"{self.value(kind)} - {self.value(kind)}"
        return self.value(kind)

    def rows_per_match(self) -> str:
        if self.chance(0.45, "ONE ROW PER MATCH"):
            return self.rng.choice(["ONE ROW PER MATCH", ""])
        options = ["SHOW EMPTY MATCHES", "OMIT EMPTY MATCHES", *["WITH UNMATCHED ROWS"] * (not self.table.is_long)]
        return "ALL ROWS PER MATCH " + self.pick({"ALL ROWS PER MATCH": ""} | {text: text for text in options})

    def pattern_and_skip(self) -> tuple[str, str]:
        if self.table.is_long:
            self.features.add("rare condition in a long table")
            around = [self.variable() + self.quantifier(self.chance(0.9)) * self.chance(0.5) for _ in range(3)]
            around.insert(self.rng.randint(0, 3), self.variable("R"))
            pattern = " ".join(around)
        else:
            pattern = self.pattern(2)
            pattern = "^ " * self.chance(0.04, "anchor ^") + pattern + "$" * self.chance(0.05, "anchor $")
        if not self.variables:
            pattern += f" {self.variable()}"
        if self.table.is_long or self.chance(0.7):
            skip = self.pick({f"SKIP {text}": text for text in ("PAST LAST ROW", "TO NEXT ROW")})
            return pattern, "" if skip == "PAST LAST ROW" and self.chance(0.6) else skip
        target = self.rng.choice(self.variables)
        if self.chance(0.85):  # most other targets are errors
            first, again = self.variable("S"), f"{self.variable(target)}{self.rng.choice(['', '+', '{1,2}'])}"
            pattern = f"{first} {again} ({pattern})" if self.chance(0.5) else f"{first} ({pattern}) {again}"
        if self.chance(0.25, "SKIP TO a subset"):
            self.subsets.append(f"T = ({target}, {self.rng.choice(self.variables)})")
            target = "T"
        kinds = {"SKIP TO FIRST": "TO FIRST", "SKIP TO LAST": "TO LAST", "SKIP TO a variable": "TO"}
        return pattern, f"{self.pick(kinds)} {target}"

    def ordering(self) -> tuple[str, str, bool]:
        """The PARTITION BY and the ORDER BY, and whether that begins with the time, as WITHIN needs."""
        keys = {"PARTITION BY two columns": "p, g", "PARTITION BY a column with nulls": "g", "one partition": ""}
        partition = "p" if self.table.is_long or self.chance(0.65, "PARTITION BY") else self.pick(keys)
        if self.table.is_long or self.chance(0.7):
            if not self.table.has_ties:
                return partition, "time", True
            if "p" not in partition:  # a stream's ties go by entity first
                return partition, "time, id", True
            self.features.add("ties in load order")
            return partition, either("time", "time, id"), True
        orders = {
            "ORDER BY two columns": "time, id",
            "ORDER BY DESC": "time DESC, id DESC",
            "ORDER BY NULLS FIRST": "x NULLS FIRST, id",
            "ORDER BY NULLS LAST": "s DESC NULLS LAST, id",
        }
        return partition, self.pick(orders), False

    def source(self) -> str:
        if self.chance(0.85):
            return self.table.name
        self.features.add("subquery")
        filters = ["id % 4 > 0", "p <> 'k'", "v IS NOT NULL", "time >= TIMESTAMP '2025-03-01 00:03:00'", "id < 0"]
        return f"(SELECT * FROM {self.table.name} WHERE {self.rng.choice(filters)})"

    def definitions(self, is_timed: bool) -> tuple[str, list[str]]:
        """WITHIN, if any, and the definitions. Trino gets the limit as a part of every condition."""
        is_local = self.chance(0.45)
        conditions = {name: self.condition(name, is_local) for name in self.variables if self.chance(0.8)}
        if self.table.is_long:
            conditions = {name: f"v < 4 AND {text}" for name, text in conditions.items()}
            conditions = {name: conditions.get(name, "v <> 2") for name in self.variables} | {"R": f"v = {RARE}"}
        conditions = conditions or {self.variables[0]: self.condition(self.variables[0], is_local)}
        definitions = ", ".join(f"{name} AS {text}" for name, text in conditions.items())
        if not (is_timed and self.chance(0.15, "WITHIN")):
            return "", [definitions]
        limit = f"INTERVAL '{self.rng.randint(1, 8)}' MINUTE"
        timed = (f"{n} AS ({conditions.get(n, 'true')}) AND time <= FIRST(time) + {limit}" for n in self.variables)
        return either(f"WITHIN {limit}", ""), [either(definitions, ", ".join(timed))]

    def case(self) -> Case:
        rng, rows = self.rng, self.rows_per_match()
        self.may_exclude = "UNMATCHED" not in rows
        pattern, skip = self.pattern_and_skip()
        if self.chance(0.3, "SUBSET"):
            members = rng.sample(self.variables, rng.randint(1, min(3, len(self.variables))))
            self.subsets.append(f"U = ({', '.join(members)})")
        subsets, self.subsets = self.subsets, [text[0] for text in self.subsets]
        partition, order, is_timed = self.ordering()
        within, definitions = self.definitions(is_timed)
        # These tell the matches and their labels apart, whatever else is drawn.
        measures = ["MATCH_NUMBER()", "CLASSIFIER()"] if "ALL" in rows else ["FIRST(id)", "array_agg(CLASSIFIER())"]
        measures = measures * self.chance(0.75) + [self.measure() for _ in range(rng.randint(1, 3))]
        if self.chance(0.04, "mistake"):
            pattern = f"({pattern}) A? B?"
            part, mistake = rng.choice([(part, text) for part, texts in MISTAKES.items() for text in texts])
            measures += [mistake] * (part == "measure")
            subsets += [mistake] * (part == "subset")
            definitions += {"definition": [mistake], "condition": [f"E AS {mistake}"]}.get(part, [])
            pattern += {"pattern": f" {mistake}", "condition": " E"}.get(part, "")
            skip = mistake if part == "skip" else skip
        elif not self.may_exclude and self.chance(0.02, "mistake"):
            pattern += " {- A -}"
        names = [f"m{number}" for number in range(len(measures))]
        columns = "*"
        # Trino's tie-break would move `id` among the columns.
        if ("ALL" in rows and "¦" in order) or self.chance(0.15, "only some columns"):
            columns = ", ".join(["id"] * ("ALL" in rows) + names[: rng.randint(2, 5)])
        outside = ""
        # A filter may spare the partition in which a skip would fail.
        if skip in ("", "PAST LAST ROW", "TO NEXT ROW") and self.chance(0.12, "filter on the result"):
            filters = ["m0 IS NOT NULL", *["p = 'j'"] * ("p" in partition), *["v > 1"] * ("ALL" in rows)]
            outside = f" AS found WHERE {rng.choice(filters)}"
        lines = [
            f"{f'PARTITION BY {partition} ' if partition else ''}ORDER BY {order}",
            "MEASURES " + ", ".join(f"{text} AS {name}" for text, name in zip(measures, names, strict=True)),
            f"{rows.strip()} {f'AFTER MATCH SKIP {skip}' if skip else ''}",
            f"PATTERN ({pattern}) {within} {'SUBSET ' * bool(subsets)}{', '.join(subsets)}",
            f"DEFINE {', '.join(definitions)}",
        ]
        clause = "".join(f"\n  {' '.join(line.split())}" for line in lines if line.strip())
        text = f"SELECT {columns} FROM {self.source()} MATCH_RECOGNIZE ({clause}){outside}"
        return Case(self.table, dialect(text, 1), dialect(text, 2), frozenset(self.features))


def dialect(text: str, side: int) -> str:
    while "«" in text:
        text = re.sub("«([^«»]*)¦([^«»]*)»", lambda found: found[side], text)
    return text


def cases(seed: int, count: int, tables: list[Table]) -> list[Case]:
    """Each has its own generator, so a larger count only adds cases."""
    generators = (random.Random(f"{seed} {number}") for number in range(count))
    return [Query(rng, rng.choice(tables)).case() for rng in generators]
