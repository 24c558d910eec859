// The events' clusters, and what sets each apart.
import { useMemo } from "preact/hooks";
import { records, type Cell, type Request, type Rows } from "../frame/api";
import type { Theme } from "../frame/theme";
import { useQuery, type Query } from "../frame/useQuery";
import { MOST_EVENTS, keyOf, type Exploration } from "./events";
import { exploring } from "./settings";

export interface Cluster {
  cluster: number;
  size: number;
  typical_entity: Cell;
  typical_start: Cell;
  features: string | null;
}

export interface Clustering {
  k: string;
  weights: string;
  requests?: { events: Request; described: Request };
  /** Each event's cluster, by the event's key. */
  assigned: Query<Map<string, number>>;
  described: Query<Rows>;
}

export const clusterColour = ({ categories, neutral }: Theme, cluster?: number): string =>
  categories[cluster ?? -1] ?? neutral;
export const clustersOf = (described: Rows): Cluster[] => records<Cluster>(described);

export function useClusters(exploration: Exploration | undefined, params: URLSearchParams): Clustering {
  const k = params.get("cluster") ?? String(Math.min(4, exploration?.events.length ?? 4));
  const weights = params.get("weights") ?? "";
  const flags = {
    cluster: k,
    missing: exploration?.hasNulls && "mean",
    scale: weights === "scale",
    tf_idf: weights === "tf-idf",
  };
  const requests = exploration && {
    events: exploring(exploration.stream, exploration.settings, flags),
    described: exploring(exploration.stream, exploration.settings, { ...flags, describe: true, top: 2 }),
  };
  const clustered = useQuery(requests?.events ?? null, { limit: MOST_EVENTS });
  const data = useMemo(() => {
    const column = clustered.data?.columns.findLastIndex(({ name }) => name === "cluster") ?? -1;
    return (
      clustered.data &&
      new Map(clustered.data.rows.map((row) => [keyOf(row[0], row[1]), Number(row[column])]))
    );
  }, [clustered.data]);
  return {
    k,
    weights,
    requests,
    assigned: { ...clustered, data },
    described: useQuery(requests?.described ?? null),
  };
}
