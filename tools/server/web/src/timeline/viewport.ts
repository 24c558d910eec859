// The stretch of time in sight, and how it moves.
import { floorTo, type Clock } from "./clock";

/** From `since` up to, but not including, `until`. */
export interface Range {
  since: bigint;
  until: bigint;
}

/** It begins `lead`, which is under 1, after `start`. So it moves smoothly over small integers, and exactly over large ones. */
export interface Viewport {
  start: bigint;
  lead: number;
  span: number;
}

export const viewportOf = ({ since, until }: Range): Viewport => ({
  start: since,
  lead: 0,
  span: Number(until - since),
});

/** Where a time lies: 0 at the left edge, and 1 at the right. */
export const shareAt = (view: Viewport, time: bigint): number =>
  (Number(time - view.start) - view.lead) / view.span;

export const timeAt = (view: Viewport, share: number): bigint =>
  view.start + BigInt(Math.floor(view.lead + share * view.span));

/** The part of a viewport, or of what lies around it, that begins at a share of it and is `size` times as long. */
export function part(view: Viewport, from: number, size: number): Viewport {
  const lead = view.lead + from * view.span;
  return { start: timeAt(view, from), lead: lead - Math.floor(lead), span: view.span * size };
}

/** Scales the span by `factor`, and keeps the time at the share `anchor` in its place. */
export const zoomed = (view: Viewport, factor: number, anchor: number): Viewport =>
  part(view, anchor * (1 - factor), factor);

export function confined(view: Viewport, extent: Range): Viewport {
  const whole = viewportOf(extent);
  if (view.span >= whole.span) return whole;
  if (view.start < extent.since) return { ...whole, span: view.span };
  const overhang = 1 - shareAt(view, extent.until);
  return overhang > 0 ? part(view, -overhang, 1) : view;
}

/** A stage of the way between two viewports. The span changes at an even rate, about the one time that stays put. */
export function between(from: Viewport, to: Viewport, progress: number): Viewport {
  const ratio = from.span / to.span;
  const size = ratio ** (1 - progress);
  const remaining = Math.abs(ratio - 1) < 1e-6 ? 1 - progress : (size - 1) / (ratio - 1);
  return part(to, (shareAt(to, from.start) + from.lead / to.span) * remaining, size);
}

/** The viewport in round times, to within about a thousandth. */
export function roundRange(view: Viewport, clock: Clock): Range {
  const grain = clock.grain(view.span / 500);
  if (grain === 1n)
    return { since: view.start, until: view.start + BigInt(Math.ceil(view.lead + view.span)) };
  const nearest = (time: bigint) => floorTo(time + grain / 2n, grain);
  return { since: nearest(view.start), until: nearest(timeAt(view, 1)) };
}
