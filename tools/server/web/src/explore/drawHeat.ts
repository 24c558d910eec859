// The heat map's cells: a row for each feature, and a column for each event.
import { heatColour, type Theme } from "../frame/theme";
import type { Track } from "./events";

export interface Scale {
  least: number;
  most: number;
  /** From a value to its place on the ramp, and back. */
  share: (value: number) => number;
  value: (share: number) => number;
}

/** Counts and sums have long tails, so a scale from zero goes by square roots. */
export function scaleOf(tracks: Track[]): Scale {
  let [least, most] = [Infinity, -Infinity];
  for (const { values } of tracks) {
    for (const value of values)
      if (value !== null) [least, most] = [Math.min(least, value), Math.max(most, value)];
  }
  if (least > most) [least, most] = [0, 0];
  // Values that are all alike would otherwise be the boldest thing in sight.
  if (most > 0 && most - least < 1e-6 * most) return { least, most, share: () => 0.3, value: () => most };
  if (least > 0 && least < most / 100) least = 0;
  const power = least === 0 ? 2 : 1;
  return {
    least,
    most,
    share: (value) => ((value - least) / (most - least || 1)) ** (1 / power),
    value: (share) => least + share ** power * (most - least),
  };
}

/** A row's colour for an event, and how much that matters where several events share a pixel. */
export type Paint = (event: number) => readonly [colour: string, weight: number] | undefined;

export function heat({ values }: Track, scale: Scale, theme: Theme): Paint {
  return (event) => {
    const value = values[event] ?? null;
    return value === null ? undefined : [heatColour(theme, scale.share(value)), value];
  };
}

/** `order` lists the events from left to right. */
export function drawRows(canvas: HTMLCanvasElement, rows: Paint[], order: number[]): void {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
    Math.round(size * devicePixelRatio),
  ) as [number, number];
  Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const line = Math.round(devicePixelRatio);
  const gap = width / order.length >= 6 * line ? line : 0;
  const edge = (column: number) => Math.round((column * width) / order.length);
  rows.forEach((paint, row) => {
    const [top, bottom] = [row, row + 1].map((edge) => Math.round((edge * height) / rows.length)) as [
      number,
      number,
    ];
    let strongest: ReturnType<Paint>;
    order.forEach((event, column) => {
      const own = paint(event);
      if (own && (!strongest || own[1] > strongest[1])) strongest = own;
      if (!strongest || edge(column) === edge(column + 1)) return;
      pen.fillStyle = strongest[0];
      pen.fillRect(edge(column), top, edge(column + 1) - edge(column) - gap, bottom - top - line);
      strongest = undefined;
    });
  });
}
