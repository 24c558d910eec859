// What stands in for a result: nothing yet, nothing at all, or an error.
import type { ComponentChildren } from "preact";
import type { Fault } from "./api";
import { Icon } from "./Icon";
import type { Query } from "./useQuery";

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="state" role="status">
      <Icon name="empty" />
      <h3>{title}</h3>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loading() {
  return (
    <div class="state loading" role="status">
      <span class="spinner" />
      <p>Loading…</p>
    </div>
  );
}

/** The kinds of error that the same request would only meet again. */
const LASTING = ["invalid", "forbidden"];

export function ErrorState({ error, retry }: { error: Fault; retry?: () => void }) {
  return (
    <div class="failure" role="alert">
      <Icon name="alert" />
      <pre>{error.message}</pre>
      {retry && !error.column && !LASTING.includes(error.kind) && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Notices({ notices }: { notices: readonly string[] }) {
  if (notices.length === 0) return null;
  return (
    <ul class="notices" aria-label="Notices">
      {notices.map((notice) => (
        <li key={notice}>{notice}</li>
      ))}
    </ul>
  );
}

/** A query's error, or its answer, which fades while the next one loads. `idle` is for when nothing is asked. */
export function Result<T>(props: {
  query: Query<T>;
  idle?: ComponentChildren;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error, loading, reload } = props.query;
  if (error) return <ErrorState error={error} retry={reload} />;
  if (data === undefined) return loading ? <Loading /> : <>{props.idle}</>;
  return (
    <div class="result" aria-busy={loading}>
      {props.children(data)}
    </div>
  );
}
