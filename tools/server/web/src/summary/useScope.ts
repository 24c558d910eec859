// Whose steps are summed up, and which of them.
import { records } from "../frame/api";
import type { Stream } from "../frame/archive";
import { bucketStart, hasTimestamps, roundUp, wall, wallText, type Time } from "../frame/clock";
import { setParams } from "../frame/route";
import { useQuery } from "../frame/useQuery";
import type { Scope } from "./requests";

interface Extent {
  entity: string;
  start: Time;
  end: Time;
  steps: number;
}

/** Unless asked for more, the view takes about so many of an entity's last steps, and so answers at once. */
const MOST_STEPS = 50_000;

function defaultSince({ start, end, steps }: Extent, isTimestamp: boolean): string {
  if (steps <= MOST_STEPS) return "";
  const length = ((wall(end) - wall(start)) * MOST_STEPS) / steps;
  return wallText(
    bucketStart(wall(end) - length, roundUp(length / 10, isTimestamp), isTimestamp),
    isTimestamp,
  );
}

/** `extent` is undefined until `lookup` has found the entity. */
export function useScope(stream: Stream, params: URLSearchParams) {
  const [named, until, isTimestamp] = [
    params.get("entity"),
    params.get("until") ?? "",
    hasTimestamps(stream),
  ];
  const lookup = useQuery(
    { endpoint: "entities", args: { stream: stream.name, containing: named } },
    { limit: 1 },
  );
  const [found] = lookup.data ? records<Extent>(lookup.data) : [];
  const extent = found && (lookup.loading || named === null || found.entity === named) ? found : undefined;
  const fallback = extent && !until ? defaultSince(extent, isTimestamp) : "";
  const scope: Scope = {
    stream: stream.name,
    entity: extent?.entity ?? named ?? "",
    since: params.get("since") ?? fallback,
    until,
  };
  // An empty field would bring the default back, so it stands for the stream's start.
  const setSince = (text: string) =>
    setParams({ since: text || (fallback && wallText(wall(stream.first_time ?? 0), isTimestamp)) });
  return { scope, lookup, extent, setSince };
}
