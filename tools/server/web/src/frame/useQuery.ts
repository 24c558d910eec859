// Loading, as a hook. A request that is no longer wanted is aborted, which stops it on the server.
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { faultOf, fetchRows, type Fault, type Request, type Rows } from "./api";
import { EditionContext } from "./archive";

export interface Query<T> {
  /** The latest answer. It stays while the next one loads. */
  data?: T;
  error?: Fault;
  loading: boolean;
  reload: () => void;
}

interface Outcome<T> {
  attempt: string;
  data?: T;
  error?: Fault;
}

/** Calls `load` whenever `key` has changed and then held for `delay` ms. A null key loads nothing. */
export function useLoad<T>(
  key: string | null,
  load: (signal: AbortSignal) => Promise<T>,
  delay = 0,
): Query<T> {
  const [outcome, setOutcome] = useState<Outcome<T>>();
  const [reloads, setReloads] = useState(0);
  const edition = useContext(EditionContext);
  const attempt = key === null ? null : `${edition} ${reloads} ${key}`;
  const latest = useRef(load);
  latest.current = load;

  useLayoutEffect(() => {
    if (attempt === null) {
      setOutcome(undefined);
      return;
    }
    const wanted = new AbortController();
    const settle = (result: Omit<Outcome<T>, "attempt">) => {
      if (!wanted.signal.aborted) setOutcome({ attempt, ...result });
    };
    const timer = setTimeout(() => {
      latest.current(wanted.signal).then(
        (data) => settle({ data }),
        (error: unknown) => settle({ error: faultOf(error) }),
      );
    }, delay);
    return () => {
      clearTimeout(timer);
      wanted.abort();
    };
  }, [attempt, delay]);

  const reload = () => setReloads((count) => count + 1);
  if (attempt === null) return { loading: false, reload };
  const loading = outcome?.attempt !== attempt;
  return { data: outcome?.data, error: loading ? undefined : outcome.error, loading, reload };
}

/** A request's rows, or its first `limit`. */
export function useQuery(
  request: Request | null,
  { limit, delay }: { limit?: number; delay?: number } = {},
): Query<Rows> {
  const key = request && JSON.stringify([request, limit]);
  return useLoad(key, (signal) => fetchRows(request as Request, limit, signal), delay);
}
