// Keeps the viewport and the URL's `since` and `until` in step.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { setParams } from "../frame/route";
import type { Clock } from "./clock";
import { between, confined, roundRange, viewportOf, zoomed, type Range, type Viewport } from "./viewport";

const GLIDE_MS = 160;
/** Browsers limit how often a page may change its URL. */
const URL_DELAY_MS = 200;
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export interface Navigation {
  extent: Range;
  target: Viewport;
  /** Whether to glide to the target, or to jump as under a dragging finger. */
  glide: boolean;
  /** The target in round times, or null if it is the whole extent. */
  range: Range | null;
  move: (change: (view: Viewport) => Viewport, glide?: boolean) => void;
}

/** `shortest` is the least span, and `since` and `until` are the URL's. */
export function useNavigation(
  clock: Clock,
  extent: Range | undefined,
  shortest: number,
  since: string,
  until: string,
): Navigation | undefined {
  const place = (from: string, to: string) => [extent?.since, extent?.until, from, to].join(" ");
  const here = place(since, until);
  // A gesture runs ahead of the URL. It holds until the URL names a place that it has not led to.
  const gesture = useRef<{ places: string[]; target: Viewport; glide: boolean }>(null);
  const [moves, setMoves] = useState(0);
  if (gesture.current) {
    const reached = gesture.current.places.indexOf(here);
    gesture.current =
      reached < 0 ? null : { ...gesture.current, places: gesture.current.places.slice(reached) };
  }

  const rangeOf = (view: Viewport) =>
    extent && view.span < viewportOf(extent).span ? roundRange(view, clock) : null;
  const writeUrl = useRef<() => void>(null);
  writeUrl.current = () => {
    if (!gesture.current) return;
    const range = rangeOf(gesture.current.target);
    const [from, to] = range ? [clock.write(range.since), clock.write(range.until)] : ["", ""];
    gesture.current.places = [here, place(from, to)];
    setParams({ since: from, until: to }, { replace: true });
  };
  useEffect(() => {
    const timer = setTimeout(() => writeUrl.current?.(), URL_DELAY_MS);
    return () => clearTimeout(timer);
  }, [moves]);

  if (!extent) return undefined;
  const named = { since: clock.parse(since) ?? extent.since, until: clock.parse(until) ?? extent.until };
  const current = () =>
    gesture.current?.target ?? confined(viewportOf(named.since < named.until ? named : extent), extent);
  const move: Navigation["move"] = (change, glide = true) => {
    const old = current();
    let target = change(old);
    const least = Math.min(shortest, old.span);
    if (target.span < least)
      target = between(old, target, Math.log(old.span / least) / Math.log(old.span / target.span));
    gesture.current = { places: gesture.current?.places ?? [here], target: confined(target, extent), glide };
    setMoves((count) => count + 1);
  };
  return {
    extent,
    target: current(),
    glide: gesture.current?.glide ?? true,
    range: rangeOf(current()),
    move,
  };
}

export const zoom = ({ move }: Navigation, factor: number, anchor = 0.5): void =>
  move((view) => zoomed(view, factor, anchor));

/** The viewport to draw now, on its way to the target. */
export function useGlide({ target: { start, lead, span }, glide }: Navigation): Viewport {
  const [shown, setShown] = useState({ start, lead, span });
  const latest = useRef(shown);
  const jump = !glide || reducedMotion.matches;
  latest.current = jump ? { start, lead, span } : shown;
  useLayoutEffect(() => {
    const [from, to, began] = [latest.current, { start, lead, span }, performance.now()];
    if (from.start === start && from.lead === lead && from.span === span) {
      setShown(to);
      return;
    }
    let frame = requestAnimationFrame(function advance() {
      const progress = (performance.now() - began) / GLIDE_MS;
      setShown(progress < 1 ? between(from, to, 1 - (1 - progress) ** 3) : to);
      if (progress < 1) frame = requestAnimationFrame(advance);
    });
    return () => cancelAnimationFrame(frame);
  }, [start, lead, span]);
  return latest.current;
}
