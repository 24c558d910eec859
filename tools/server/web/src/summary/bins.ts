// Turns the exact distribution of a whole number into as many bars as can be seen.
import { roundLengths, roundUp, showLength } from "../frame/clock";
import { count, rough } from "../frame/format";
import type { Bars } from "../frame/Histogram";

/** Values in rising order, each with its probability or its expected number. */
export type Weights = (readonly [value: number, weight: number])[];

/** What the values count: `size` is the length of one. */
export interface Unit {
  size: number;
  isTimestamp: boolean;
  /** Follows a figure that does not name its own unit. */
  suffix: string;
}

export interface Binned extends Bars {
  /** The values that a bar holds. */
  span: (bar: number) => string;
}

export const PLAIN: Unit = { size: 1, isTimestamp: false, suffix: "" };

const FEWEST_BARS = 9;
const MOST_BARS = 48;

export const show = (value: number, unit: Unit): string =>
  showLength(value * unit.size, unit.isTimestamp) + unit.suffix;
export const total = (weights: Weights): number => weights.reduce((sum, [, weight]) => sum + weight, 0);
export const mean = (weights: Weights): number =>
  weights.reduce((sum, [value, weight]) => sum + value * weight, 0) / total(weights);

export function quantile(weights: Weights, share: number): number {
  let left = share * total(weights);
  return (weights.find(([, weight]) => (left -= weight) <= 0) ?? weights.at(-1))?.[0] ?? 0;
}

function between(low: number, high: number, unit: Unit): string {
  const one = (value: number) => (unit.isTimestamp ? show(value, unit) : count(value * unit.size));
  return (low === high ? one(low) : `${one(low)} to ${one(high)}`) + unit.suffix;
}

/** Bars of one width. Those of the middle 90% stand out, and the far tails, which could not be seen, are left off. */
export function evenBins(weights: Weights, unit: Unit): Binned {
  const [least = 0, low = 0, high = 0, most = 0] = [0.0002, 0.05, 0.95, 0.9998].map((share) =>
    quantile(weights, share),
  );
  const each = Math.ceil((most - least + 1) / MOST_BARS);
  const bars = Math.max(FEWEST_BARS, Math.ceil((most - least + 1) / each));
  const first = Math.max(0, least - Math.floor((bars * each - (most - least + 1)) / 2));
  const [strong, weak] = [Array<number>(bars).fill(0), Array<number>(bars).fill(0)];
  for (const [value, weight] of weights) {
    const [part, bar] = [value >= low && value <= high ? strong : weak, Math.floor((value - first) / each)];
    if (bar >= 0 && bar < bars) part[bar] = (part[bar] ?? 0) + weight;
  }
  // Labels of many hours show no seconds, so their ticks must not either.
  const finest = Math.max(unit.size, unit.isTimestamp && most * unit.size >= 3_600_000 ? 60_000 : 0);
  return {
    first: (first - 0.5) * unit.size,
    width: each * unit.size,
    strong,
    weak,
    steps: roundLengths(unit.isTimestamp).filter((step) => step >= finest),
    showX: (x) => showLength(x, unit.isTimestamp),
    showY: (p) => `${rough(100 * p)}%`,
    span: (bar) => between(first + bar * each, first + (bar + 1) * each - 1, unit),
  };
}

/** Bars that widen from one round length to the next, for lengths that run from one step to thousands. */
export function growingBins(weights: Weights, unit: Unit): Binned {
  const [most, round] = [quantile(weights, 0.9998) * unit.size, roundLengths(unit.isTimestamp)];
  const edges = [
    unit.size,
    ...round.filter((edge) => edge >= 2 * unit.size && edge <= roundUp(most + 1, unit.isTimestamp)),
  ];
  const strong = Array<number>(Math.max(1, edges.length - 1)).fill(0);
  for (const [value, weight] of weights) {
    const bar = edges.findLastIndex((edge) => edge <= value * unit.size);
    if (bar >= 0 && bar < strong.length) strong[bar] = (strong[bar] ?? 0) + weight;
  }
  const firstOf = (bar: number) => Math.ceil((edges[bar] ?? 2 * unit.size) / unit.size);
  return {
    first: 0,
    width: 1,
    strong,
    weak: [],
    steps: [1, 2, 3, 5, 10],
    showX: (edge) => showLength(edges[edge] ?? 2 * unit.size, unit.isTimestamp),
    showY: rough,
    span: (bar) => between(firstOf(bar), firstOf(bar + 1) - 1, unit),
  };
}
