// What is written above the heat map: the names of its entities or clusters, or else its times.
import type { Stream } from "../frame/archive";
import { DAY, hasTimestamps, wall, wallText } from "../frame/clock";
import type { Event } from "./events";

/** A label over `span` columns. */
interface Tick {
  text: string;
  column: number;
  span: number;
}

/** The pixels that each needs. */
const ROOM = { seam: 12, name: 30, time: 96 };

function runsOf(texts: string[]): Tick[] {
  const starts = texts.flatMap((text, column) => (text === texts[column - 1] ? [] : [{ text, column }]));
  return starts.map((start, i) => ({
    ...start,
    span: (starts[i + 1]?.column ?? texts.length) - start.column,
  }));
}

/** Every so many, each with room for its text. */
function thinned(runs: Tick[], span: number, columns: number): Tick[] {
  const kept: Tick[] = [];
  for (const run of runs) {
    const isClear = run.column - (kept.at(-1)?.column ?? -Infinity) >= span;
    if (isClear && run.column + span <= columns) kept.push({ ...run, span });
  }
  return kept;
}

/** `events` are in the order of the columns. `seams` are the columns at which another entity or cluster begins. */
export function axisOf(
  events: Event[],
  stream: Stream,
  width: number,
  clusters?: Map<string, number>,
): { ticks: Tick[]; seams: number[] } {
  const each = width / events.length;
  const groups = runsOf(
    events.map(({ key, entity }) => (clusters ? String(clusters.get(key) ?? "") : String(entity))),
  );
  const sparse = (runs: Tick[]) => thinned(runs, Math.ceil(ROOM.time / each), events.length);
  if (clusters || groups.length > 1) {
    const room = width / groups.length;
    if (clusters)
      for (const group of groups) if (group.span * each >= ROOM.time) group.text = `cluster ${group.text}`;
    return {
      ticks: room >= ROOM.name ? groups : sparse(groups),
      seams: room >= ROOM.seam ? groups.slice(1).map(({ column }) => column) : [],
    };
  }
  const isTimestamp = hasTimestamps(stream);
  const isLong = wall(events.at(-1)?.start ?? 0) - wall(events[0]?.start ?? 0) > 10 * DAY;
  const short = (text: string) => (!isTimestamp ? text : isLong ? text.slice(0, 10) : text.slice(5));
  return {
    ticks: sparse(runsOf(events.map(({ start }) => short(wallText(wall(start), isTimestamp))))),
    seams: [],
  };
}
