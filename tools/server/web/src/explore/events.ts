// The rows of `explore`, as the view's parts need them.
import type { Cell, Rows } from "../frame/api";
import type { Stream } from "../frame/archive";
import { DAY, hasTimestamps, modulo, wall, wallText, type Time } from "../frame/clock";
import { readHierarchies, readTree, type Feature, type Hierarchy, type Tree } from "./hierarchy";
import { readSeries, type Series } from "./series";
import type { Settings } from "./settings";

export interface Event {
  /** Tells it from the other events, in the URL too. */
  key: string;
  entity: NonNullable<Cell>;
  start: Time;
  end: Time;
  rows: number;
}

/** A feature, with its value in each event. */
export interface Track extends Feature {
  values: (number | null)[];
}

export interface Exploration {
  stream: Stream;
  settings: Settings;
  series?: Series;
  hierarchies: Hierarchy[];
  tree: Tree;
  events: Event[];
  total: Track;
  /** The leaf features, or those of them that vary most. */
  tracks: Track[];
  /** Whether some feature of some event, shown or not, may have no value. */
  hasNulls: boolean;
  truncated: boolean;
  notices: string[];
}

export const MOST_EVENTS = 3000;
const MOST_TRACKS = 200;
/** The place of `total`, which the features follow. */
export const TOTAL = 4;

export const keyOf = (entity: Cell | undefined, start: Cell | undefined): string =>
  `${String(entity)} ${String(start)}`;

export const numbersOf = ({ rows }: Rows, column: number): (number | null)[] =>
  rows.map((row) => (typeof row[column] === "number" ? row[column] : null));

export function spread({ values }: Track): number {
  const known = values.filter((value) => value !== null);
  const mean = known.reduce((sum, value) => sum + value, 0) / known.length;
  return known.reduce((sum, value) => sum + (value - mean) ** 2, 0);
}

export function readExploration(stream: Stream, settings: Settings, data: Rows): Exploration {
  const hierarchies = readHierarchies(stream, settings.by, settings.group);
  const tree = readTree(
    data.columns.slice(TOTAL + 1).map(({ name }) => name),
    hierarchies,
  );
  const all = tree.leaves.map((feature, i) => ({ ...feature, values: numbersOf(data, TOTAL + 1 + i) }));
  const ranked = all.map((track) => ({ track, spread: spread(track) })).sort((a, b) => b.spread - a.spread);
  const kept = new Set(ranked.slice(0, MOST_TRACKS).map(({ track }) => track));
  const events = data.rows.map(([entity, start, end, rows]) => ({
    key: keyOf(entity, start),
    entity: entity ?? "",
    start: start as Time,
    end: end as Time,
    rows: Number(rows),
  }));
  const total = { name: "total", nodes: [], values: numbersOf(data, TOTAL) };
  const { truncated, notices } = data;
  return {
    stream,
    settings,
    series: readSeries(settings.series),
    hierarchies,
    tree,
    events,
    total,
    tracks: all.filter((track) => kept.has(track)),
    hasNulls: truncated || data.rows.some((row) => row.includes(null)),
    truncated,
    notices,
  };
}

/** Its entity, if there are several, and its times: `ada · 2026-03-02 09:00 – 09:30`. */
export function titleOf({ entity, start, end }: Event, stream: Stream): string {
  const isTimestamp = hasTimestamps(stream);
  const [from, to] = [wallText(wall(start), isTimestamp), wallText(wall(end), isTimestamp)];
  const isDay = isTimestamp && modulo(wall(start), DAY) === 0 && wall(end) - wall(start) === DAY;
  const times = isDay
    ? from.slice(0, 10)
    : `${from} – ${isTimestamp && to.startsWith(from.slice(0, 11)) ? to.slice(11) : to}`;
  return stream.entities > 1 ? `${String(entity)} · ${times}` : times;
}
