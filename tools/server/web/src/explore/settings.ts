// What is explored: the URL's settings or, at first, some that suit the stream.
import type { Cell, Request, Rows } from "../frame/api";
import type { Stream } from "../frame/archive";
import {
  DAY,
  HOUR,
  MINUTE,
  bucketStart,
  hasTimestamps,
  lastStretch,
  roundUp,
  wallText,
  writeLength,
} from "../frame/clock";
import { identifier, literal } from "../frame/sqlParts";
import type { Shape } from "./moves";

/** Named as `explore`'s arguments and flags are. */
export interface Settings extends Shape {
  series: string;
  measure: string;
  group: string[];
  pattern: string[];
}

/** Values that a field offers, each with what it is called. */
export type Offers = (readonly [value: string, title: string])[];

export interface Suggestions {
  defaults: Settings;
  series: Offers;
  measures: string[];
  hierarchies: string[];
  /** The columns with few values. */
  categories: string[];
}

export const NO_MOVES = { roll_up: [], drill_down: [], slice: [], dice: [] };

/** The first look takes the end of a larger stream. */
const MOST_STEPS = 5_000_000;
const ENOUGH_EVENTS = 160;
const MOST_DAYS = 364;
const MOST_VALUES = 40;
const MOST_LEAVES = 32;

export function readSettings(params: URLSearchParams): Settings | undefined {
  const [series, all] = [params.get("series"), (name: string) => params.getAll(name)];
  if (series === null) return undefined;
  const moves = {
    roll_up: all("roll_up"),
    drill_down: all("drill_down"),
    slice: all("slice"),
    dice: all("dice"),
  };
  return {
    series,
    by: all("by"),
    measure: params.get("measure") ?? "",
    group: all("group"),
    pattern: all("pattern"),
    ...moves,
  };
}

export function exploring(stream: Stream, settings: Partial<Settings>, more: Request["args"] = {}): Request {
  return { endpoint: "explore", args: { stream: stream.name, ...settings, ...more } };
}

/** Some of an event stream's rows, which show what its columns hold. */
export function sampleOf({ kind, name, columns = [], time_column, entity_column }: Stream): Request | null {
  const own = columns.filter(({ name }) => name !== time_column && name !== entity_column).slice(0, 40);
  if (kind !== "events" || own.length === 0) return null;
  const query = `SELECT ${own.map(({ name }) => identifier(name)).join(", ")} FROM ${identifier(name)} LIMIT 2000`;
  return { endpoint: "sql", args: { query } };
}

interface Sampled {
  name: string;
  type: string;
  cells: Cell[];
  distinct: number;
}

/** Whether each value of `fine` goes with one value of `coarse`, as a fixture does with its room. */
function liesWithin(fine: Sampled, coarse: Sampled): boolean {
  const pairs = new Set(fine.cells.map((cell, row) => JSON.stringify([cell, coarse.cells[row]])));
  return coarse.distinct < fine.distinct && pairs.size === fine.distinct;
}

/** Ranges that part a number's sample into about equal quarters. */
function quarters({ name, cells }: Sampled): string[] {
  const sorted = cells.filter((cell) => typeof cell === "number").sort((a, b) => a - b);
  const edges = [
    ...new Set([1, 2, 3].map((n) => Number(sorted[Math.floor((n * sorted.length) / 4)]?.toPrecision(2)))),
  ];
  const ranges = ["", ...edges].map((low, i) => `${low}:${edges[i] ?? ""}`);
  return edges.some(Number.isNaN) ? [] : [`${name}={${ranges.join(",")}}`];
}

/** Groups of the states that are named alike, as `hall1` and `hall2`, or `office_ada` and `office_ben`, are. */
function namesakes({ states = [], groups = {} }: Stream): string[] {
  if (Object.keys(groups).length > 0 || states.length > MOST_VALUES) return [];
  const stemOf = (state: string) => /^([a-z]{2,})(\d+|_\w+)$/i.exec(state)?.[1];
  return [...new Set(states.map(stemOf))].flatMap((stem) => {
    const members = states.filter((state) => stemOf(state) === stem);
    return stem && members.length > 2 && members.length < states.length ? [`${stem}=${members.join()}`] : [];
  });
}

/** Days if there are enough, and otherwise windows that are few enough to see and long enough to hold something. */
function windows(stream: Stream): { size: number; from: number } {
  const [{ from, to }, isTimestamp] = [lastStretch(stream, MOST_STEPS), hasTimestamps(stream)];
  const [entities, rows] = [
    Math.max(1, stream.entities),
    Math.min(MOST_STEPS, stream.steps ?? stream.rows ?? 1),
  ];
  const each = Math.max(4, Math.min(ENOUGH_EVENTS, rows) / entities);
  const size = roundUp(
    (to - from) / Math.min(100, Math.max(each, rows / entities > 100 ? 12 : 0)),
    isTimestamp,
  );
  if (!isTimestamp || to - from < 7 * DAY) return { size, from };
  const perDay = rows / entities / ((to - from) / DAY);
  if (perDay < 0.1) return { size, from };
  // A day of daily figures would hold only one.
  const period = perDay <= 1.2 && to % DAY === 0 ? 7 * DAY : DAY;
  const periods = Math.max(28, Math.min(MOST_DAYS, Math.floor(1000 / entities)));
  return { size: period, from: Math.max(from, to - periods * period) };
}

export function suggest(stream: Stream, sample?: Rows): Suggestions {
  const [isTimestamp, isMarkov] = [hasTimestamps(stream), stream.kind === "markov"];
  const columns = (sample?.columns ?? []).map(({ name, type }, i): Sampled => {
    const cells = sample?.rows.map((row) => row[i] ?? null) ?? [];
    return { name, type, cells, distinct: new Set(cells).size };
  });
  const isFew = ({ type, distinct }: Sampled) =>
    ["text", "boolean"].includes(type) ? distinct <= MOST_VALUES : type === "integer" && distinct <= 8;
  const categories = columns.filter((column) => column.distinct > 1 && isFew(column));
  const numbers = columns.filter(
    (column) => column.type === "float" || (column.type === "integer" && !isFew(column)),
  );
  const nested = categories.flatMap((coarse) =>
    categories
      .filter((fine) => liesWithin(fine, coarse))
      .map((fine) => ({ name: `${coarse.name}/${fine.name}`, distinct: fine.distinct })),
  );
  const kind =
    nested[0] ??
    categories.find(({ type }) => type === "text") ??
    (numbers.length > 0 ? undefined : categories[0]);

  const { size, from } = windows(stream);
  const length = (length: number) => writeLength(length, isTimestamp);
  const start = (width: number, later = 0) => {
    const text = wallText(bucketStart(from - later, width, isTimestamp) + later, isTimestamp);
    return `STREAM START ${isTimestamp ? literal(text) : text}`;
  };
  const tiles = (size: number) => `SIZE ${length(size)} ${start(size)}`;
  const calendar: Offers = [
    [tiles(HOUR), "Hours"],
    [tiles(DAY), "Days"],
    [`SIZE 9h SLIDE 1d ${start(DAY, 22 * HOUR)}`, "Nights"],
    [tiles(7 * DAY), "Weeks"],
  ];
  const series: Offers = isTimestamp ? calendar : [];
  if (!series.some(([text]) => text === tiles(size))) series.unshift([tiles(size), `Every ${length(size)}`]);
  const [first] = categories;
  const ends = [...new Set(first?.cells)].flatMap((cell) =>
    first && cell !== null ? [`${identifier(first.name)} = ${literal(cell)}`] : [],
  );
  if (ends[0] && ends[1])
    series.push([
      `W-START ${ends[0]} W-END ${ends[1]} WITHIN ${length(isTimestamp ? Math.min(size, 4 * HOUR) : size)}`,
      "From row to row",
    ]);

  const leaves = isMarkov ? (stream.states?.length ?? 0) : (kind?.distinct ?? 1);
  const parts = `elapsed=0:${length(size)}/${length(roundUp(size / 8, isTimestamp))}`;
  const clock =
    isTimestamp && size >= DAY
      ? [size > DAY ? "weekday" : leaves > 1 ? "hour=0:24/6" : "hour=0:24/2"]
      : leaves > 1
        ? []
        : [parts];
  const by = [...(kind ? [kind.name] : []), ...(leaves * 4 <= MOST_LEAVES ? clock : [])];
  const aggregates = numbers.flatMap(({ name }) =>
    ["sum", "avg", "max"].map((call) => `${call}(${identifier(name)})`),
  );
  const measures = isMarkov
    ? [...(isTimestamp ? ["seconds", "minutes", "hours"] : []), "steps"]
    : ["count(*)", ...aggregates];
  const unit = !isTimestamp ? "steps" : size < 10 * MINUTE ? "seconds" : "minutes";
  const reading = kind ? undefined : numbers.find(({ distinct }) => distinct > MOST_VALUES);
  const measure = isMarkov ? unit : reading ? `avg(${identifier(reading.name)})` : "count(*)";
  const times = isTimestamp ? ["hour=0:24/6", "hour", "weekday", parts] : [parts];
  return {
    defaults: { series: tiles(size), by, measure, group: namesakes(stream), pattern: [], ...NO_MOVES },
    series,
    measures,
    hierarchies: [
      ...[...nested, ...categories].map(({ name }) => name),
      ...times,
      ...numbers.flatMap(quarters),
    ],
    categories: categories.map(({ name }) => name),
  };
}
