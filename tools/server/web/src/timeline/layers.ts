// The server's answers, as lists of buckets in order of time.
import type { Table } from "@uwdata/flechette";
import type { Range } from "./viewport";

export interface Bucket {
  start: bigint;
  end: bigint;
}

export interface Means extends Bucket {
  /** Null stands for all the states that are not named. */
  p: Map<string | null, number>;
}

export interface Peak extends Bucket {
  time: bigint | null;
  p: number;
  skipped: number;
}

export interface Stay extends Bucket {
  state: string;
}

export interface Episode extends Bucket {
  entity: string;
  p_any: number;
}

export interface Layer<T extends Bucket> {
  /** What was asked for, or null for everything. */
  range: Range | null;
  buckets: T[];
  notices: string[];
  plan: string;
}

export const rowsOf = <T extends Bucket>(table: Table): T[] => table.toArray() as T[];

export const episodesOf = (table: Table): Episode[] =>
  rowsOf<Episode>(table).sort((a, b) => Number(a.start - b.start));

/** Takes each of `match`'s steps for an episode of its own. */
export function stepsOf(table: Table): Episode[] {
  const rows = table.toArray() as { entity: string; time: bigint; p: number }[];
  return rows.map(({ entity, time, p }) => ({ entity, start: time, end: time + 1n, p_any: p }));
}

export function meansOf(table: Table): Means[] {
  const column = <T>(name: string) => table.getChild(name).toArray() as ArrayLike<T>;
  const [starts, ends, states, p] = [
    column<bigint>("start"),
    column<bigint>("end"),
    column<string | null>("state"),
    column<number>("p"),
  ];
  const buckets: Means[] = [];
  for (let row = 0; row < table.numRows; row++) {
    const start = starts[row] ?? 0n;
    if (buckets.at(-1)?.start !== start) buckets.push({ start, end: ends[row] ?? start, p: new Map() });
    buckets.at(-1)?.p.set(states[row] ?? null, p[row] ?? 0);
  }
  return buckets;
}

export function bucketAt<T extends Bucket>(layer: Layer<T> | undefined, time: bigint): T | undefined {
  return layer?.buckets.find(({ start, end }) => start <= time && time < end);
}

/** The mean of a bucket's value, over the time that the buckets cover in `range`. */
export function meanOver<T extends Bucket>(
  buckets: T[],
  range: Range | null,
  value: (bucket: T) => number,
): number {
  let [sum, total] = [0, 0];
  for (const bucket of buckets) {
    const weight = weightIn(bucket, range);
    sum += weight * value(bucket);
    total += weight;
  }
  return total && sum / total;
}

export function weightIn({ start, end }: Bucket, range: Range | null): number {
  const { since = start, until = end } = range ?? {};
  return Math.max(0, Number((end < until ? end : until) - (start > since ? start : since)));
}
