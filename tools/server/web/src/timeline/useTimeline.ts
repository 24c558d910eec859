// What the timeline asks the server for, and when.
import type { Table } from "@uwdata/flechette";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { fetchArrow, type Request } from "../frame/api";
import type { Stream } from "../frame/archive";
import { useLoad, type Query } from "../frame/useQuery";
import { Clock } from "./clock";
import {
  episodesOf,
  meansOf,
  rowsOf,
  stepsOf,
  type Bucket,
  type Episode,
  type Layer,
  type Peak,
  type Stay,
} from "./layers";
import { useNavigation } from "./navigation";
import type { Settings } from "./settings";
import type { Range } from "./viewport";

/** A gesture asks for new data at most so often. */
const REQUEST_GAP_MS = 100;
/** The overlays can cost far more than the probabilities, so they let those go first. */
const OVERLAY_DELAY_MS = 60;
const FEWEST_STEPS_IN_SIGHT = 8;
export const LISTED_MATCHES = 200;
export const USUAL_MIN_P = 0.01;

export type LayerQuery<T extends Bucket> = Query<Layer<T>> & { request: Request | null };

/** An answer stays while the next loads, unless that is for another `subject`. */
function useLayer<T extends Bucket>(
  request: Request | null,
  subject: unknown[],
  range: Range | null,
  read: (table: Table) => T[],
  delay = 0,
): LayerQuery<T> {
  const about = JSON.stringify(subject);
  const load = async (signal: AbortSignal) => {
    const table = await fetchArrow(request as Request, signal);
    const { metadata } = table.schema;
    const notices = JSON.parse(metadata?.get("notices") ?? "[]") as string[];
    return {
      about,
      range,
      buckets: table.numRows > 0 ? read(table) : [],
      notices,
      plan: metadata?.get("plan") ?? "",
    };
  };
  const query = useLoad(request && JSON.stringify(request), load, delay);
  return { ...query, data: query.data?.about === about ? query.data : undefined, request };
}

/** `value`, but when its `key` changes again and again, only now and then, and at the end. */
function useThrottled<T>(value: T, key: string): T {
  const held = useRef({ value, key, since: -Infinity });
  const [, wake] = useState({});
  const wait = held.current.since + REQUEST_GAP_MS - performance.now();
  if (key !== held.current.key && wait <= 0) held.current = { value, key, since: performance.now() };
  useLayoutEffect(() => {
    const timer = key === held.current.key ? undefined : setTimeout(() => wake({}), wait + 1);
    return () => clearTimeout(timer);
  });
  return held.current.value;
}

/** `pixels` is the width of the plot, and so the most points that are asked for. */
export function useTimeline(stream: Stream, entity: string | undefined, settings: Settings, pixels: number) {
  const { pattern, minP, groups, top, hasPaths } = settings;
  const clock = useMemo(() => new Clock(stream.zone ?? null), [stream]);
  const points = pixels - (pixels % 20);
  const ready = entity !== undefined && points > 0;
  const whose = { stream: stream.name, entity };
  const timeline = (args: Request["args"]): Request => ({
    endpoint: "timeline",
    args: { ...whose, ...args, points },
  });

  const overview = useLayer(ready ? timeline({ top }) : null, [entity], null, meansOf);
  const [first, last] = [overview.data?.buckets[0], overview.data?.buckets.at(-1)];
  const extent = first && last && { since: first.start, until: last.end };

  const evenStep = stream.step == null ? undefined : clock.readLength(stream.step);
  const step =
    evenStep ?? (Number(extent ? extent.until - extent.since : 1) * stream.entities) / (stream.steps ?? 1);
  // Uneven steps may be far closer than their mean, which only a closer look can show.
  const finest = useRef(Infinity);
  const shortest = FEWEST_STEPS_IN_SIGHT * (evenStep ?? Math.min(step, finest.current));
  const navigation = useNavigation(clock, extent, shortest, settings.since, settings.until);

  const wanted = navigation?.range ?? null;
  const keyOf = (range: Range | null) => (range ? `${range.since} ${range.until}` : "all");
  const range = useThrottled(wanted, keyOf(wanted));
  const periodOf = (range: Range | null) =>
    range && { since: clock.write(range.since), until: clock.write(range.until) };
  const period = periodOf(range);
  const located = ready && !!navigation && (!!range || !wanted);

  const close = useLayer(located && range ? timeline({ ...period, top }) : null, [entity], range, meansOf);
  const means = range ? close : overview;
  finest.current = useMemo(() => {
    const lengths = (means.data?.buckets ?? []).map(({ start, end }) => Number(end - start));
    return Math.min(finest.current, ...lengths);
  }, [means.data]);

  const search = { pattern, min_p: minP, group: groups };
  const sought = [entity, search];
  const match = (args: Request["args"]): Request => ({
    endpoint: "match",
    args: { stream: stream.name, ...search, ...args },
  });
  const peaks = useLayer(
    located && pattern ? timeline({ ...period, ...search }) : null,
    sought,
    range,
    rowsOf<Peak>,
    OVERLAY_DELAY_MS,
  );
  // Unlike `timeline`, `match` leaves out the step that is under way at the left edge, so it starts where the means do.
  const drawn = means.data ? means.data.range : range;
  const start = means.data?.buckets[0]?.start;
  const stretch = drawn && start !== undefined && start < drawn.since ? { ...drawn, since: start } : drawn;
  const episodes = useLayer(
    located && pattern && hasPaths
      ? match({ episodes: true, entity: [entity], ...periodOf(stretch), top: points })
      : null,
    sought,
    drawn,
    episodesOf,
    OVERLAY_DELAY_MS,
  );
  const path = useLayer(
    located && settings.bestPath ? timeline({ ...period, best_path: true }) : null,
    [entity],
    range,
    rowsOf<Stay>,
    OVERLAY_DELAY_MS,
  );
  const among = settings.everyEntity || entity === undefined ? [] : [entity];
  const list = ready && pattern && { entity: among, top: LISTED_MATCHES };
  const bestEpisodes = useLayer(
    list && hasPaths ? match({ episodes: true, ...list }) : null,
    [among, search],
    null,
    rowsOf<Episode>,
    OVERLAY_DELAY_MS,
  );
  // Some patterns are too large for an episode's p_any, but not for a step's p.
  const listsSteps = !hasPaths || bestEpisodes.error?.kind === "limit";
  const bestSteps = useLayer(
    list && listsSteps ? match({ ...list, min_p: minP === "" ? USUAL_MIN_P : minP }) : null,
    [among, search],
    null,
    stepsOf,
  );
  const matches = listsSteps ? bestSteps : bestEpisodes;

  /** Whether the probabilities at hand are those of the target. */
  const settled = !!navigation && !means.loading && keyOf(range) === keyOf(wanted);
  return { clock, step, navigation, settled, overview, means, peaks, episodes, path, matches, listsSteps };
}

export type Timeline = ReturnType<typeof useTimeline>;
