// Queries to start from, written for the archive's own streams.
import type { Stream } from "../frame/archive";
import { bucketStart, hasTimestamps, lastStretch, roundUp, wallText, writeLength } from "../frame/clock";
import { patternName } from "../frame/quote";
import { identifier, literal, timeColumn } from "../frame/sqlParts";

export interface Example {
  title: string;
  query: string;
}

/** An example should answer at once, so it reads only the end of a larger stream. */
const MOST_STEPS = 1_000_000;
const BUCKETS = 200;

export function examplesOf(stream: Stream): Example[] {
  if (stream.kind === "view") return [];
  const [name, time, isTimestamp] = [identifier(stream.name), timeColumn(stream), hasTimestamps(stream)];
  const firstRows = { title: "First rows", query: `SELECT *\nFROM ${name}\nLIMIT 100` };
  if (stream.first_time == null) return [firstRows];

  const { from, to, isWhole } = lastStretch(stream, MOST_STEPS);
  const width = roundUp((to - from) / Math.min(BUCKETS, stream.rows ?? BUCKETS), isTimestamp);
  const spelled = (text: string) => (isTimestamp ? literal(text) : text);
  const since = spelled(wallText(bucketStart(from, width, isTimestamp), isTimestamp));
  const recent = isWhole ? "" : `\nWHERE ${time} >= ${since}`;
  const bucket = `time_bucket(${spelled(writeLength(width, isTimestamp))}, ${time}) AS start`;
  const overTime = (items: string, source: string) =>
    `SELECT ${bucket}, ${items}\nFROM ${source}${recent}\nGROUP BY 1 ORDER BY 1`;

  if (stream.kind === "markov") {
    const states = (stream.states ?? []).slice(0, 5);
    const means = states.map((state) => `avg(${identifier(state)}) AS ${identifier(state)}`).join(", ");
    const state = patternName(states[0] ?? "");
    const options = `${literal(`[^${state}] ${state}`)}${isWhole ? "" : `, since => ${since}`}`;
    return [
      {
        title: "Steps in each state",
        query: `SELECT state, sum(p) AS expected_steps\nFROM ${name}${recent}\nGROUP BY state ORDER BY expected_steps DESC`,
      },
      { title: "States over time", query: overTime(means, `marginals(${literal(stream.name)})`) },
      {
        title: "Matches of a pattern",
        query: `SELECT entity, sum(p) AS expected_matches\nFROM matches(${literal(stream.name)}, ${options})\nGROUP BY entity ORDER BY expected_matches DESC`,
      },
    ];
  }
  const others = (stream.columns ?? []).filter(
    ({ name }) => name !== stream.time_column && name !== stream.entity_column,
  );
  const [kind, number] = ["text", "float"].map((wanted) => others.find(({ type }) => type === wanted)?.name);
  const key = kind ?? stream.entity_column;
  return [
    { title: "Rows over time", query: overTime("count(*) AS n", name) },
    ...(number
      ? [{ title: `Mean ${number} over time`, query: overTime(`avg(${identifier(number)}) AS mean`, name) }]
      : []),
    ...(key
      ? [
          {
            title: `Rows by ${key}`,
            query: `SELECT ${identifier(key)}, count(*) AS n\nFROM ${name}${recent}\nGROUP BY 1 ORDER BY n DESC LIMIT 100`,
          },
        ]
      : []),
    firstRows,
  ];
}
