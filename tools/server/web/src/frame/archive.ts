// What the archive holds, as `GET /api/streams` describes it.
import { createContext } from "preact";
import { useContext } from "preact/hooks";

export interface Stream {
  name: string;
  kind: "markov" | "events" | "view";
  entities: number;
  bytes: number;
  segments: number;
  index_bytes?: number;
  first_time?: string | number | null;
  last_time?: string | number | null;
  /** Null if the times are integers. */
  zone?: string | null;

  states?: string[];
  groups?: Record<string, string[]>;
  runs?: number;
  steps?: number;
  /** Null unless the steps are evenly spaced. */
  step?: string | number | null;
  correlations?: string[];
  inference?: string | null;
  layout?: string;
  compressed?: boolean;
  approximate?: boolean;

  rows?: number;
  columns?: { name: string; type: string }[];
  entity_column?: string | null;
  time_column?: string | null;

  /** Of a model view: its stream, and the statement that made it. */
  source?: string;
  sql?: string;
}

export interface Archive {
  /** The path as it was typed. */
  archive: string;
  portal: boolean;
  streams: Stream[];
}

export const ArchiveContext = createContext<Archive>({ archive: "", portal: false, streams: [] });

/** Changes when the page takes up what has been written since, so that every query runs again. */
export const EditionContext = createContext(0);

export function useArchive(): Archive {
  return useContext(ArchiveContext);
}

/** The streams of some kinds, and the one with this name, or the first if no name is given. */
export function useStreams(kinds: readonly Stream["kind"][], name: string | null) {
  const streams = useArchive().streams.filter((stream) => kinds.includes(stream.kind));
  return { streams, stream: name ? streams.find((stream) => stream.name === name) : streams[0] };
}
