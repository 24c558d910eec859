// The rule for a threshold on one feature, given only once the server has shown that it measures the same rows.
import { useMemo } from "preact/hooks";
import { useQuery } from "../frame/useQuery";
import { rowsOf } from "./conditions";
import { MOST_EVENTS, TOTAL, numbersOf, type Exploration, type Track } from "./events";
import { narrowed } from "./measure";
import { writeRule, type Rule, type Side } from "./rule";
import { exploring } from "./settings";

const NO_STATES =
  "`markhive watch` reads rows as they come, and expected times in states are known only once a stream has been inferred. To hear of a pattern in live readings, write a CREATE ALERT.";
const NO_SERIES = "The page cannot write this series as a rule. Give its lengths as in 9h or 500ms.";
const NO_TEST =
  "A rule picks rows by their columns, and the rows of this feature or slice cannot be picked so, as with elapsed time or ranges with gaps. Try another feature.";

const isClose = (a: number | null, b: number | null | undefined) =>
  a === b || (a !== null && b != null && Math.abs(a - b) <= 1e-9 * Math.max(Math.abs(a), Math.abs(b)));

/** Where every entity's windows start, if that is one time. */
function commonStart({ events, series, truncated, stream }: Exploration) {
  const starts = new Set(
    events.filter(({ entity }, i) => entity !== events[i - 1]?.entity).map(({ start }) => start),
  );
  return series?.start || (starts.size === 1 && !(truncated && stream.entities > 1))
    ? events[0]?.start
    : undefined;
}

/** `rule` is undefined while it is being checked. `isEmpty` tells the events in which a rule sees no row. */
export function useRule(
  exploration: Exploration,
  track: Track,
  side: Side,
  threshold: number,
): { rule?: Rule; isEmpty: boolean[] } {
  const { stream, settings, series, hierarchies, events } = exploration;
  const measure = settings.measure || "count(*)";
  const rows = stream.kind === "events" ? rowsOf(track.nodes, settings, hierarchies, stream) : undefined;
  const again = rows
    ? exploring(stream, { series: settings.series, measure: narrowed(measure, rows) })
    : null;
  const { data, error, loading } = useQuery(again, { limit: MOST_EVENTS });
  const { agrees, isEmpty } = useMemo(() => {
    if (!data) return { agrees: true, isEmpty: events.map(({ rows }) => rows === 0) };
    const totals = numbersOf(data, TOTAL);
    return {
      agrees: track.values.every((value, i) => isClose(value, totals[i])),
      isEmpty: numbersOf(data, TOTAL - 1).map((rows) => rows === 0),
    };
  }, [data, events, track]);

  const refused = (refusal: string) => ({ rule: { refusal }, isEmpty });
  if (stream.kind !== "events") return refused(NO_STATES);
  if (!series) return refused(NO_SERIES);
  if (loading) return { isEmpty };
  if (error) return refused(`It could not be checked: ${error.message}`);
  if (rows === undefined || !agrees) return refused(NO_TEST);
  return {
    rule: writeRule({ stream, series, first: commonStart(exploration), measure, rows, side, threshold }),
    isEmpty,
  };
}
