// A portal's nodes: when each last called, what it still holds, and what it has lost.
import { useEffect, useState } from "preact/hooks";
import { getJson, type Cell, type Column } from "../frame/api";
import type { ViewProps } from "../frame/App";
import { useArchive } from "../frame/archive";
import { MINUTE, SECOND, showLength } from "../frame/clock";
import { commandLine } from "../frame/command";
import { bytes, count, plural } from "../frame/format";
import { href, setParams } from "../frame/route";
import { Empty, Result } from "../frame/states";
import { Table } from "../frame/Table";
import { useLoad } from "../frame/useQuery";
import { Card, View } from "../frame/View";
import "./nodes.css";

interface Tally {
  name: string;
  received: number;
  backlog_rows: number;
  backlog_bytes: number;
  evicted: number;
  late: number;
}

interface Node extends Tally {
  revoked: boolean;
  last_contact: string | null;
  up_to_date: boolean;
  buffers: (Tally & { error: string | null })[];
}

interface Status {
  nodes: Node[];
  queries: { name: string; priority: number; weight: number; text: string }[];
}

const REFRESH = 5 * SECOND;

const text = (name: string): Column => ({ name, type: "text" });
const TALLY_COLUMNS = ["Received", "Backlog", "Backlog size", "Evicted", "Late"].map((name): Column => ({
  name,
  type: "integer",
}));
const tallyCells = (own: Tally): Cell[] => [
  own.received,
  own.backlog_rows,
  own.backlog_bytes,
  own.evicted,
  own.late,
];

function condition(node: Node): string {
  if (node.revoked) return "Revoked";
  if (node.last_contact === null) return "Not seen yet";
  if (node.buffers.some(({ error }) => error)) return "A query fails";
  return node.up_to_date ? "Up to date" : "Lacks a query";
}

function ago(time: string): string {
  const since = Math.max(0, Date.now() - Date.parse(time));
  const unit = since < MINUTE ? SECOND : MINUTE;
  return since < SECOND ? "just now" : `${showLength(since - (since % unit), true)} ago`;
}

function drawCell(cell: Cell, { name }: Column) {
  if (name === "Status")
    return (
      <span class="condition" data-condition={cell}>
        {cell}
      </span>
    );
  if (name === "Last contact")
    return typeof cell === "string" ? (
      <time dateTime={cell} title={cell}>
        {ago(cell)}
      </time>
    ) : (
      <span class="muted">never</span>
    );
  if (typeof cell !== "number") return undefined;
  const isLoss = name === "Evicted" || name === "Late";
  return (
    <span class={cell === 0 ? "muted" : isLoss ? "loss" : undefined}>
      {name === "Backlog size" ? bytes(cell) : count(cell)}
    </span>
  );
}

function Totals({ nodes }: { nodes: Node[] }) {
  const sum = (key: Exclude<keyof Tally, "name">) => nodes.reduce((sum, node) => sum + node[key], 0);
  const totals = [
    [
      "Nodes",
      count(nodes.length),
      `${count(nodes.filter(({ last_contact }) => last_contact).length)} have called`,
    ],
    ["Received", count(sum("received")), "rows stored here"],
    ["Backlog", count(sum("backlog_rows")), `rows at last contact, ${bytes(sum("backlog_bytes"))}`],
    [
      "Lost",
      count(sum("evicted") + sum("late")),
      `${count(sum("evicted"))} evicted, ${count(sum("late"))} late`,
    ],
  ];
  return (
    <dl class="totals">
      {totals.map(([name, value, note]) => (
        <div key={name} class="card">
          <dt>{name}</dt>
          <dd>
            <strong>{value}</strong> {note}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Buffers({ node }: { node: Node }) {
  const data = {
    columns: [text("Buffer"), ...TALLY_COLUMNS],
    rows: node.buffers.map((buffer) => [buffer.name, ...tallyCells(buffer)]),
  };
  return (
    <Card title={`Buffers of ${node.name}`}>
      {node.buffers.map(
        ({ name, error }) =>
          error && (
            <div key={name} class="failure" role="alert">
              <pre>{`${name}: ${error}`}</pre>
            </div>
          ),
      )}
      {data.rows.length > 0 ? (
        <Table label="Buffers" data={data} cell={drawCell} />
      ) : (
        <Empty title="No buffers yet">
          A node reports them when it runs <code>markhive ship</code>.
        </Empty>
      )}
    </Card>
  );
}

function Queries({ queries }: Pick<Status, "queries">) {
  const { streams } = useArchive();
  return (
    <Card title="Queries" note="highest priority first">
      {queries.length === 0 && (
        <Empty title="No queries yet">
          Say what the nodes should send with <code>markhive portal add-query</code>.
        </Empty>
      )}
      <ul class="queries">
        {queries
          .toSorted((a, b) => b.priority - a.priority)
          .map(({ name, priority, weight, text }) => (
            <li key={name}>
              <strong>
                {streams.some((stream) => stream.name === name) ? (
                  <a href={href("streams", { stream: name })}>{name}</a>
                ) : (
                  name
                )}
              </strong>{" "}
              <span class="muted">
                priority {priority} · weight {weight}
              </span>
              <pre>{text}</pre>
            </li>
          ))}
      </ul>
    </Card>
  );
}

export function NodesView({ params }: ViewProps) {
  const { archive } = useArchive();
  const [round, setRound] = useState(0);
  const status = useLoad(`nodes ${round}`, (signal) => getJson<Status>("nodes", signal));
  // The next request waits for the last answer, so a slow one is never abandoned.
  useEffect(() => {
    if (status.loading) return;
    const timer = setTimeout(() => setRound((round) => round + 1), REFRESH);
    return () => clearTimeout(timer);
  }, [status.loading]);
  const commands = [
    { label: "Nodes", request: commandLine("portal nodes", [archive]) },
    { label: "Buffers", request: commandLine("portal nodes", [archive], ["--buffers"]) },
    { label: "Queries", request: commandLine("portal queries", [archive]) },
  ];
  return (
    <View class="nodes" commands={commands}>
      <Result query={{ ...status, loading: status.loading && !status.data }}>
        {({ nodes, queries }) => {
          const node = nodes.find(({ name }) => name === params.get("node")) ?? nodes[0];
          const columns = [text("Node"), text("Status"), text("Last contact"), ...TALLY_COLUMNS];
          const rows = nodes.map((own) => [own.name, condition(own), own.last_contact, ...tallyCells(own)]);
          return (
            <>
              {node && <Totals nodes={nodes} />}
              <Card
                title="Nodes"
                note={`renewed every ${plural(REFRESH / SECOND, "second")}`}
                class="node-list"
              >
                {node ? (
                  <Table
                    label="Nodes"
                    data={{ columns, rows }}
                    cell={drawCell}
                    picked={nodes.indexOf(node)}
                    onPick={(row) => setParams({ node: nodes[row]?.name })}
                  />
                ) : (
                  <Empty title="No nodes yet">
                    Give one a token with <code>{commandLine("portal add-node", [archive, "NAME"])}</code>.
                  </Empty>
                )}
              </Card>
              <div class="node-details">
                {node && <Buffers node={node} />}
                <Queries queries={queries} />
              </div>
            </>
          );
        }}
      </Result>
    </View>
  );
}
