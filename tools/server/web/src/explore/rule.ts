// The rules file that makes `markhive watch` fire on the events of a series that pass a threshold.
import type { Stream } from "../frame/archive";
import {
  A_MONDAY,
  HOUR,
  SECOND,
  hasTimestamps,
  modulo,
  wall,
  wallText,
  writeInterval,
  writeLength,
  type Time,
} from "../frame/clock";
import { allOf, identifier, literal, timeColumn } from "../frame/sqlParts";
import { asExplored, narrowed, narrowedByCase } from "./measure";
import type { Series, Sliding, Tuples } from "./series";

export type Side = "above" | "below";

export interface Wish {
  stream: Stream;
  series: Series;
  /** Where the first window starts, if that is the same for every entity. */
  first?: Time;
  /** The aggregate, and the test of the rows that it takes. */
  measure: string;
  rows: string;
  side: Side;
  threshold: number;
}

export type Rule = { text: string } | { refusal: string; needsStart?: boolean };

/** `watch` reports a window at each of its steps, of which only one in so many is an event. */
const MOST_STEPS = 10_080;

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/** The rows that count. The end has a line of its own, since a rule that is to run live must lose it. */
function where(stream: Stream, series: Series, indent: string): string {
  const time = timeColumn(stream);
  const tests = [
    series.filter,
    series.start && `${time} >= ${series.start}`,
    series.end && `${time} < ${series.end}`,
  ];
  const all = allOf(tests, `\n${indent}  `);
  return (
    all &&
    `\n${indent}WHERE ${all}${series.end ? " -- the series ends here: take this out to watch on\n" : ""}`
  );
}

function file({ stream, side, threshold }: Wish, query: string, tests: string[]): Rule {
  const events = identifier(`${stream.name}_events`);
  const test = allOf([`measured ${side === "above" ? ">" : "<"} ${threshold}`, ...tests], "\n    ");
  const statement = `CREATE STREAM ${events} AS\n  ${query};`.replaceAll("\n\n", "\n");
  return {
    text: `${statement}\nCREATE RULE too_${side === "above" ? "high" : "low"} ON ${events}\n  IF ${test}\n  DO PRINT;\n`,
  };
}

/**
 * The windows of `watch` are counted from a Monday's midnight, and a series' from its own start. So the rule steps
 * often enough to meet every start, and fires only on the windows that are the series'.
 */
function ofSliding(wish: Wish, series: Sliding): Rule {
  const { stream, first, measure, rows } = wish;
  const { size, slide } = series;
  if (first === undefined) {
    return {
      refusal:
        "Each entity's windows begin at its own first row, but a rule has one set of windows for all. Give the series a STREAM START.",
      needsStart: true,
    };
  }
  const isTimestamp = hasTimestamps(stream);
  const clocksChange = isTimestamp && stream.zone !== "UTC";
  const length = (length: number) => writeLength(length, isTimestamp);
  const at = (time: number) => (isTimestamp ? literal(wallText(time)) : String(time));
  const bucket = (time: string, origin: number) =>
    `time_bucket(${isTimestamp ? literal(length(slide)) : slide}, ${time}, ${at(origin)})`;
  const origin = wall(first);
  if (!Number.isSafeInteger(origin))
    return { refusal: "These times have more digits than the page can reckon with." };
  let step = gcd(slide, modulo(origin - (isTimestamp ? A_MONDAY : 0), slide));
  // A short slide is elapsed time, which only a step that divides an hour keeps up with when the clocks change.
  if (clocksChange && slide <= HOUR) step = gcd(step, HOUR);
  // The series' windows keep their local hours, where those of so short a step would keep their length.
  const isGrouped = clocksChange && step <= HOUR && Math.min(size, slide) > HOUR;
  if (isGrouped) step = gcd(step, size);
  if (slide / step > MOST_STEPS || /\.\d{3}0*[1-9]/.test(String(first))) {
    return {
      refusal:
        "The windows begin at so odd a time that a rule would need thousands of steps for each. Give the series a round STREAM START.",
      needsStart: !series.start,
    };
  }
  if (isGrouped && size > slide) {
    return {
      refusal:
        "A rule cannot keep overlapping windows at this local time when the clocks change. Let them start at midnight, or at an even hour.",
    };
  }

  const time = timeColumn(stream);
  const entity = stream.entity_column ? [identifier(stream.entity_column)] : [];
  const items = [...entity, ...(isGrouped ? [`${bucket(time, origin)} AS event_start`] : [])];
  const keys = [...entity, ...(isGrouped ? ["event_start"] : [])];
  const value = `${asExplored(narrowed(measure, rows), measure)} AS measured`;
  const query =
    `SELECT RSTREAM(${[...items, value].join(isGrouped ? ",\n    " : ", ")})\n` +
    `  FROM ${identifier(stream.name)} [RANGE ${length(isGrouped ? size + HOUR : size)} SLIDE ${length(step)}]` +
    where(stream, { ...series, start: series.start && literal(first) }, "  ") +
    (keys.length > 0 ? `\n  GROUP BY ${keys.join(", ")}` : "");

  if (isGrouped) {
    const isLatest = `${bucket("window_end - INTERVAL '1 millisecond'", origin)} = event_start`;
    return file(wish, query, [`${bucket("window_end", origin + size)} = window_end`, isLatest]);
  }
  const isElapsed = clocksChange && slide <= HOUR;
  const isOnGrid = isElapsed
    ? `(extract(epoch FROM window_start) - ${Date.parse(String(first)) / SECOND}) % ${slide / SECOND} = 0`
    : `${bucket("window_start", origin)} = window_start`;
  const hasBegun = `window_start >= ${literal(first)}`;
  return file(wish, query, [...(step < slide ? [isOnGrid] : []), ...(size > slide ? [hasBegun] : [])]);
}

function ofTuples(wish: Wish, series: Tuples): Rule {
  const { stream, measure, rows } = wish;
  const value = narrowedByCase(measure, rows);
  if (!value)
    return {
      refusal:
        "Such windows are a row pattern in a rule, which cannot order or filter the rows of this measure. Try a count, sum, mean, median or extreme.",
    };
  const time = timeColumn(stream);
  const isTimestamp = hasTimestamps(stream);
  const [name, filter] = [identifier(stream.name), where(stream, series, "    ")];
  const lines = [
    `SELECT * FROM ${filter ? `(SELECT * FROM ${name}${filter}\n  )` : name} MATCH_RECOGNIZE (`,
    ...(stream.entity_column ? [`  PARTITION BY ${identifier(stream.entity_column)}`] : []),
    `  MEASURES FIRST(${time}) AS event_start, LAST(${time}) AS event_end,`,
    `    ${asExplored(value, measure)} AS measured`,
    ...(series.overlaps ? ["  AFTER MATCH SKIP TO NEXT ROW"] : []),
    `  PATTERN (opening middle*${series.takesLast ? "" : "?"} closing) WITHIN ${writeLength(series.within, isTimestamp)}`,
    `  DEFINE opening AS ${series.opens},`,
    `    closing AS ${allOf([series.closes, `${time} < opening.${time} + ${writeInterval(series.within, isTimestamp)}`])}`,
    ")",
  ];
  return file(wish, lines.join("\n  "), []);
}

export function writeRule(wish: Wish): Rule {
  const rule = wish.series.kind === "sliding" ? ofSliding(wish, wish.series) : ofTuples(wish, wish.series);
  if ("text" in rule && /\bnow\s*\(|\bcurrent_(date|time|timestamp)\b/i.test(rule.text)) {
    return {
      refusal:
        "A rule cannot read the present time, since a replay must give the same results. Write the time out.",
    };
  }
  return rule;
}
