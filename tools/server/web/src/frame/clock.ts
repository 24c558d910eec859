// Times and lengths on a stream's own clock. The server writes times in the stream's zone, so their digits suffice.
// A length is in milliseconds, or in the unit of integer times.
import type { Stream } from "./archive";
import { rough } from "./format";

/** ISO 8601, or an integer. */
export type Time = string | number;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
/** Where buckets and windows are counted from. */
export const A_MONDAY = 4 * DAY;

const UNITS = [
  { size: 7 * DAY, short: "w", long: "week", spelled: /^w/ },
  { size: DAY, short: "d", long: "day", spelled: /^d/ },
  { size: HOUR, short: "h", long: "hour", spelled: /^h/ },
  { size: MINUTE, short: "m", long: "minute", spelled: /^m($|in)/ },
  { size: SECOND, short: "s", long: "second", spelled: /^s/ },
  { size: 1, short: "ms", long: "millisecond", spelled: /^m(s|illi)/ },
  { size: 1e-3, short: "us", long: "microsecond", spelled: /^([uµ]s|micro)/ },
  { size: 1e-6, short: "ns", long: "nanosecond", spelled: /^n/ },
] as const;

const ROUND_NUMBERS = Array.from({ length: 57 }, (_, i) => ([1, 2, 5][i % 3] ?? 1) * 10 ** Math.floor(i / 3));
const ROUND_DURATIONS = [
  ...ROUND_NUMBERS.slice(0, 9),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 30].map((count) => count * unit)),
  ...[1, 2, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 28, 91, 364, 3640, 36_400].map((count) => count * DAY),
];

export const hasTimestamps = (stream: Stream): boolean => Boolean(stream.zone);

/** The lengths that people count in, from the least. */
export const roundLengths = (isTimestamp: boolean): number[] =>
  isTimestamp ? ROUND_DURATIONS : ROUND_NUMBERS;

/** The first of them that is at least `length`. */
export function roundUp(length: number, isTimestamp: boolean): number {
  return roundLengths(isTimestamp).find((round) => round >= length) ?? Math.ceil(length);
}

/** The remainder that is never negative. */
export const modulo = (value: number, step: number): number => ((value % step) + step) % step;

/** The start of the bucket of this width that holds a `wall` time. */
export function bucketStart(time: number, width: number, isTimestamp: boolean): number {
  return time - modulo(time - (isTimestamp ? A_MONDAY : 0), width);
}

/** Milliseconds on a clock that shows the same digits in UTC, or the integer itself. */
export function wall(time: Time): number {
  if (typeof time === "number" || /^-?\d+$/.test(time)) return Number(time);
  return Date.parse(time.includes("T") ? time.replace(/(Z|[+-]\d\d:\d\d(:\d\d)?)?$/, "Z") : time);
}

/** The reverse of `wall`, without seconds that are zero: `2026-03-01 22:00`. */
export function wallText(time: number, isTimestamp = true): string {
  if (!isTimestamp) return String(time);
  return new Date(time)
    .toISOString()
    .replace("T", " ")
    .replace(/(:00)?\.000Z$|Z$/, "");
}

/** Reads `90m`, `1m30s` or `INTERVAL '2 hours'`. Anything else is NaN. */
export function lengthOf(text: string): number {
  let total = 0;
  const add = (_: string, count: string, unit: string) => {
    total += Number(count) * (unit ? (UNITS.find(({ spelled }) => spelled.test(unit))?.size ?? NaN) : 1);
    return "";
  };
  const rest = text
    .toLowerCase()
    .replace(/^interval|'/g, "")
    .replace(/([\d.]+)\s*([a-zµ]*)/g, add);
  return rest.trim() === "" ? total : NaN;
}

/** Undefined for text that is no whole length. */
export function readLength(text: string): number | undefined {
  const length = lengthOf(text);
  return Math.abs(length - Math.round(length)) < 5e-7 ? Math.round(length) : undefined;
}

const unitOf = (length: number) => UNITS.slice(1, 5).find(({ size }) => length % size === 0) ?? UNITS[5];

/** As the command line takes it: `90m`. */
export function writeLength(length: number, isTimestamp: boolean): string {
  const { size, short } = unitOf(length);
  return isTimestamp ? `${length / size}${short}` : String(length);
}

/** As SQL adds it to a time. Days are written in hours, which are elapsed time. */
export function writeInterval(length: number, isTimestamp: boolean): string {
  const { size, long } = length % HOUR === 0 ? UNITS[2] : unitOf(length);
  return isTimestamp ? `INTERVAL '${length / size} ${long}${length === size ? "" : "s"}'` : String(length);
}

/** In its two largest units: `1h 23m`, `9m 18s`, `2.5s`. */
export function showLength(length: number, isTimestamp: boolean): string {
  if (!isTimestamp || length === 0) return rough(length);
  if (length < 59.95 * SECOND) {
    const { size, short } = UNITS.slice(4).find(({ size }) => size <= length) ?? UNITS[7];
    return `${rough(length / size)}${short}`;
  }
  if (length >= 730 * DAY) return `${(length / DAY / 365.25).toFixed(1)} years`;
  if (length >= 100 * DAY) return `${Math.round(length / DAY)}d`;
  const [large, small] =
    length < HOUR ? [UNITS[3], UNITS[4]] : length < DAY ? [UNITS[2], UNITS[3]] : [UNITS[1], UNITS[2]];
  const [count, each] = [Math.round(length / small.size), large.size / small.size];
  return `${Math.floor(count / each)}${large.short}${count % each ? ` ${count % each}${small.short}` : ""}`;
}

/** The `wall` times of a stream's end, and of the start of as much before it as has about `most` steps or rows. */
export function lastStretch(stream: Stream, most: number): { from: number; to: number; isWhole: boolean } {
  const [first, to] = [wall(stream.first_time ?? 0), wall(stream.last_time ?? 0)];
  const share = Math.min(1, most / (stream.steps ?? stream.rows ?? 1));
  return { from: to - (to - first) * share, to, isWhole: share === 1 };
}
