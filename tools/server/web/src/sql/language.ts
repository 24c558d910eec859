// Colours and completions for SQL, which know the archive's streams and their columns.
import { completeFromList } from "@codemirror/autocomplete";
import { SQLDialect, sql } from "@codemirror/lang-sql";
import type { Extension } from "@codemirror/state";
import type { Stream } from "../frame/archive";
import { identifier } from "../frame/sqlParts";

// The standard's list has `time`, `state` and `start`, which are columns here.
const dialect = SQLDialect.define({
  keywords:
    `all and as asc asof between by case cast cross define desc describe distinct else end except exists explain
    filter from full group having ilike in inner intersect interval is join left like limit match_recognize measures not
    offset on or order over partition pattern right select show then union using when where with within`.replace(
      /\s+/g,
      " ",
    ),
  doubleDollarQuotedStrings: true,
});

const FUNCTIONS =
  `avg count date_trunc max median min round sum text_match time_bucket best_path bouts entropy episodes
  explore first_matches longest_bout marginals match_counts matches moves sample_paths summary unpivot`.split(
    /\s+/,
  );

const columnsOf = ({ kind, columns = [] }: Stream) =>
  kind === "markov" ? ["entity", "time", "state", "p"] : columns.map(({ name }) => name);

export function sqlLanguage(streams: Stream[]): Extension {
  const schema = Object.fromEntries(streams.map((stream) => [stream.name, columnsOf(stream)]));
  const columns = [...new Set(streams.flatMap(columnsOf))];
  const autocomplete = completeFromList([
    ...columns.map((label) => ({ label, apply: identifier(label), detail: "column", boost: 1 })),
    ...FUNCTIONS.map((label) => ({ label, detail: "function" })),
  ]);
  return [sql({ dialect, schema, upperCaseKeywords: true }), dialect.language.data.of({ autocomplete })];
}
