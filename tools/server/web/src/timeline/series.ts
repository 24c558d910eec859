// Which states are drawn, in what order and in which colours.
import type { Theme } from "../frame/theme";
import { weightIn, type Layer, type Means } from "./layers";

/** One state, or with a null `state` the sum of all that have no series of their own. */
export interface Series {
  state: string | null;
  /** Only in a stack. */
  colour?: string;
  /** Its mean probability over the time in sight. */
  share: number;
}

function sharesOf({ buckets, range }: Layer<Means>): Map<string | null, number> {
  const shares = new Map<string | null, number>();
  const total = buckets.reduce((sum, bucket) => sum + weightIn(bucket, range), 0);
  for (const bucket of buckets) {
    const weight = total && weightIn(bucket, range) / total;
    bucket.p.forEach((p, state) => shares.set(state, (shares.get(state) ?? 0) + p * weight));
  }
  return shares;
}

function likeliest(shares: Map<string | null, number>, count: number): string[] {
  const ranked = [...shares].sort((a, b) => b[1] - a[1]).map(([state]) => state);
  return ranked.filter((state) => state !== null).slice(0, count);
}

/** Every state if they are at most `most`, and otherwise the likeliest in `layer`, in the stream's order. */
export function heatSeries(states: string[], layer: Layer<Means>, most: number): Series[] {
  const shares = sharesOf(layer);
  const leading = new Set(states.length <= most ? states : likeliest(shares, most));
  const series: Series[] = states
    .filter((state) => leading.has(state))
    .map((state) => ({ state, share: shares.get(state) ?? 0 }));
  const rest = [...shares].reduce(
    (sum, [state, share]) => (state !== null && leading.has(state) ? sum : sum + share),
    0,
  );
  return series.length < states.length ? [...series, { state: null, share: rest }] : series;
}

/** The entity's likeliest states keep their colours at every zoom. Others borrow those of states out of sight. */
export function stackSeries(
  states: string[],
  layer: Layer<Means>,
  overview: Layer<Means>,
  theme: Theme,
): Series[] {
  const { categories, neutral } = theme;
  const owners =
    states.length <= categories.length ? states : likeliest(sharesOf(overview), categories.length);
  const series = heatSeries(states, layer, categories.length);
  const free = categories.filter((_, i) => !series.some(({ state }) => state === owners[i]));
  return series.map(({ state, share }) => ({
    state,
    share,
    colour: state === null ? neutral : (categories[owners.indexOf(state)] ?? free.shift()),
  }));
}

type Splitter = (bucket: Means) => number[];
const splitters = new WeakMap<Series[], Splitter>();

/** Gives a bucket's probability for each series. It remembers, since every frame of a zoom asks again. */
export function splitter(series: Series[]): Splitter {
  const known = splitters.get(series);
  if (known) return known;
  const rowOf = new Map(series.map(({ state }, row) => [state, row]));
  const answers = new Map<Means, number[]>();
  const split = (bucket: Means) => {
    const answer = answers.get(bucket);
    if (answer) return answer;
    const values = series.map(() => 0);
    bucket.p.forEach((p, state) => {
      const row = rowOf.get(state) ?? series.length - 1;
      values[row] = (values[row] ?? 0) + p;
    });
    answers.set(bucket, values);
    return values;
  };
  splitters.set(series, split);
  return split;
}
