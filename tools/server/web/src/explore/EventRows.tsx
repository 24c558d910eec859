// One event's rows, or its steps.
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { Cell, Column, Request, Rows } from "../frame/api";
import { cssPercent, plural, probability, rough } from "../frame/format";
import { IconButton } from "../frame/Icon";
import { href } from "../frame/route";
import { allOf, identifier, literal, timeColumn } from "../frame/sqlParts";
import { Empty, Notices, Result } from "../frame/states";
import { Table } from "../frame/Table";
import { useQuery } from "../frame/useQuery";
import { Card } from "../frame/View";
import { rowsOf } from "./conditions";
import { titleOf, type Event, type Exploration } from "./events";

const MOST_ROWS = 2000;

export function rowsRequest(
  { stream, series, settings, hierarchies }: Exploration,
  { entity, start, end }: Event,
): Request {
  const [isMarkov, time] = [stream.kind === "markov", timeColumn(stream)];
  const entityColumn = isMarkov ? "entity" : stream.entity_column;
  const tests = [
    entityColumn ? `${identifier(entityColumn)} = ${literal(entity)}` : undefined,
    `${time} >= ${literal(start)}`,
    `${time} ${series?.kind === "tuples" ? "<=" : "<"} ${literal(end)}`,
    series?.end && `${time} < ${series.end}`,
    series?.filter,
    !isMarkov && rowsOf([], settings, hierarchies, stream),
  ];
  const source = isMarkov ? `marginals(${literal(stream.name)})` : identifier(stream.name);
  return {
    endpoint: "sql",
    args: {
      query: `SELECT *${entityColumn ? ` EXCEPT (${identifier(entityColumn)})` : ""} FROM ${source} WHERE ${allOf(tests)}`,
    },
  };
}

/** The time, and then the states from the likeliest down, since only a few fit in sight. */
function byLikelihood({ columns, rows }: Rows): Pick<Rows, "columns" | "rows"> {
  const sums = columns.map((_, i) =>
    i === 0 ? Infinity : rows.reduce((sum, row) => sum + Number(row[i]), 0),
  );
  const order = columns.map((_, i) => i).sort((a, b) => (sums[b] ?? 0) - (sums[a] ?? 0));
  return {
    columns: order.flatMap((i) => columns[i] ?? []),
    rows: rows.map((row) => order.map((i) => row[i] ?? null)),
  };
}

function Steps({ data }: { data: Rows }) {
  const ordered = useMemo(() => byLikelihood(data), [data]);
  return <Table label="Rows of the event" data={ordered} cell={stepCell} />;
}

/** Steps read as a heat map of their own. */
function stepCell(cell: Cell, { type }: Column) {
  if (type === "timestamp")
    return String(cell)
      .replace(/^\d+-|(Z|[+-]\d\d:\d\d)$/g, "")
      .replace("T", " ");
  if (type !== "float" || typeof cell !== "number") return undefined;
  return (
    <span class={cell < 0.0005 ? "shaded muted" : "shaded"} style={{ "--share": cssPercent(cell / 2) }}>
      {cell === 0 ? "0" : probability(cell)}
    </span>
  );
}

export function EventRows(props: {
  exploration: Exploration;
  event: Event;
  cluster?: number;
  onClose: () => void;
}) {
  const { exploration, event, cluster, onClose } = props;
  const { stream, events, total } = exploration;
  const request = rowsRequest(exploration, event);
  const query = useQuery(request, { limit: MOST_ROWS });
  const close = useRef(onClose);
  close.current = onClose;
  useEffect(() => {
    const onKeyDown = ({ key, defaultPrevented }: KeyboardEvent) =>
      key === "Escape" && !defaultPrevented && close.current();
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);

  const value = total.values[events.indexOf(event)] ?? null;
  const facts = [
    plural(event.rows, stream.kind === "markov" ? "step" : "row"),
    value !== null && `total ${rough(value)}`,
    cluster !== undefined && `cluster ${cluster}`,
  ];
  const scope = { stream: stream.name, entity: String(event.entity), since: event.start, until: event.end };
  return (
    <Card
      title={titleOf(event, stream)}
      class="event-rows"
      actions={<IconButton icon="close" label="Close the event" onClick={onClose} />}
    >
      <p>
        <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
        {stream.kind === "markov" && <a href={href("timeline", scope)}>Timeline</a>}
        <a href={href("sql", { query: String(request.args.query) })}>SQL</a>
      </p>
      <Result query={query}>
        {(data) => (
          <>
            {data.rows.length === 0 ? (
              <Empty title="This event has no rows" />
            ) : stream.kind === "markov" ? (
              <Steps data={data} />
            ) : (
              <Table label="Rows of the event" data={data} />
            )}
            {data.truncated && <Notices notices={[`The first ${plural(MOST_ROWS, "row")}.`]} />}
            {!data.truncated && !query.loading && data.rows.length > event.rows && (
              <Notices notices={["Some of these rows are of the event's times, but not counted in it."]} />
            )}
          </>
        )}
      </Result>
    </Card>
  );
}
