// The feature, the threshold and the event that the view's parts share.
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { spread, type Exploration, type Track } from "./events";
import { holds, readFeature } from "./hierarchy";
import type { Side } from "./rule";
import { firstThreshold, isPast } from "./thresholds";

/** After a roll-up or a drill-down, a feature gives way to the one above it, or to the first beneath it. */
function pickedTrack({ total, tracks, hierarchies, stream }: Exploration, name: string | null): Track {
  const { nodes } = readFeature(name ?? "", hierarchies);
  const isKin = (track: Track) =>
    nodes.length > 0 &&
    nodes.every((node) =>
      track.nodes.some((own) => own.name === node.name || holds(own, node) || holds(node, own)),
    );
  const named = [total, ...tracks].find((track) => track.name === name) ?? tracks.find(isKin);
  // A Markov stream's total is only the length of its windows.
  return (
    named ??
    (stream.kind === "markov" ? tracks.toSorted((a, b) => spread(b) - spread(a))[0] : undefined) ??
    total
  );
}

export function usePicks(exploration: Exploration | undefined, params: URLSearchParams) {
  const [feature, written] = [params.get("feature"), params.get("threshold")];
  const side: Side = params.get("side") === "below" ? "below" : "above";
  const track = useMemo(() => exploration && pickedTrack(exploration, feature), [exploration, feature]);
  // The URL gets a threshold only at the end of a drag, since browsers limit how often it may change.
  const [dragged, drag] = useState<number>();
  useLayoutEffect(() => drag(undefined), [written, track, side]);
  const settled = useMemo(() => {
    const known = track?.values.filter((value) => value !== null) ?? [];
    return written !== null && Number.isFinite(Number(written))
      ? Number(written)
      : firstThreshold(known, side);
  }, [track, written, side]);
  const threshold = dragged ?? settled;
  const passes = useMemo(
    () => track?.values.map((value) => isPast(value, side, threshold)) ?? [],
    [track, side, threshold],
  );
  const opened = exploration?.events.find(({ key }) => key === params.get("event"));
  return { track, side, threshold, passes, drag, opened };
}
