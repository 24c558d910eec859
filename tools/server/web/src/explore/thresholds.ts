// A feature's values, laid out for choosing a threshold.
import { roundUp } from "../frame/clock";
import type { Side } from "./rule";

/** Bars from `first` on, and how finely a threshold moves among them. */
export interface Axis {
  first: number;
  width: number;
  bars: number;
  step: number;
  /** Whether the values are whole numbers, each with a bar of its own around it. */
  isWhole: boolean;
}

const MOST_BARS = 40;
/** Round lengths are whole numbers, so fractions are rounded at this scale. */
const FINE = 1e9;

/** Drops the error that steps of a tenth leave. */
export const tidy = (value: number): number => Number(value.toPrecision(12));

export function axisOf(values: number[]): Axis {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const areWhole = values.every(Number.isInteger);
  if (areWhole && most - least < MOST_BARS)
    return { first: least, width: 1, bars: Math.max(6, most - least + 1), step: 1, isWhole: true };
  const width = roundUp(((most - least || Math.abs(most)) / MOST_BARS) * FINE, false) / FINE;
  const first = tidy(Math.floor(least / width) * width);
  return {
    first,
    width,
    bars: Math.floor((most - first) / width) + 1,
    step: areWhole ? Math.max(1, width / 10) : width / 10,
    isWhole: false,
  };
}

export const isPast = (value: number | null, side: Side, threshold: number): boolean =>
  value !== null && (side === "above" ? value > threshold : value < threshold);

/** A round value that about one event in twenty passes, and at least one if the values differ. */
export function firstThreshold(values: number[], side: Side): number {
  if (values.length === 0) return 0;
  const [{ step }, sign] = [axisOf(values), side === "above" ? 1 : -1];
  const falling = values.map((value) => sign * value).sort((a, b) => b - a);
  const edge =
    falling.slice(Math.floor(values.length / 20)).find((value) => value < (falling[0] ?? 0)) ??
    falling[0] ??
    0;
  return tidy(sign * Math.floor(edge / step) * step) || 0;
}
