import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Facts, type Fact } from "../frame/Facts";
import type { Stream } from "../frame/archive";
import { bytes, count, plural, timestamp } from "../frame/format";
import { sqlName } from "../frame/quote";
import { href } from "../frame/route";
import { Card } from "../frame/View";

export const KINDS = { markov: "Markov stream", events: "Event stream", view: "Model view" };

const FIRST_CHIPS = 30;
const MORE_CHIPS = 500;

function Chips({ items }: { items: ComponentChildren[] }) {
  const [shown, setShown] = useState(FIRST_CHIPS);
  return (
    <ul class="chips">
      {items.slice(0, shown).map((item, i) => (
        <li key={i} class="chip">
          {item}
        </li>
      ))}
      {items.length > shown && (
        <li>
          <button type="button" class="quiet" onClick={() => setShown(shown + MORE_CHIPS)}>
            {count(items.length - shown)} more
          </button>
        </li>
      )}
    </ul>
  );
}

function figuresOf(stream: Stream): Fact[] {
  const counted = (value?: number) => value !== undefined && count(value);
  return [
    ["Entities", counted(stream.entities)],
    ["Steps", counted(stream.steps)],
    ["Rows", counted(stream.rows)],
    ["Runs", counted(stream.runs)],
    ["States", stream.kind === "markov" && counted(stream.states?.length)],
    ["Columns", stream.kind === "events" && counted(stream.columns?.length)],
    ["Size", bytes(stream.bytes)],
  ];
}

function factsOf(stream: Stream): Fact[] {
  const { first_time: first, last_time: last, zone, step, states = [], groups = {}, columns = [] } = stream;
  const listed = (...parts: (string | false | null | undefined)[]) => parts.filter(Boolean).join(" · ");
  const role = (name: string) =>
    name === stream.entity_column ? "entity" : name === stream.time_column && "time";
  const columnChips = columns.map(({ name, type }) => (
    <>
      {name} <span class="muted">{listed(type, role(name) !== name && role(name))}</span>
    </>
  ));
  return [
    [
      "Time",
      first != null &&
        listed(
          `${timestamp(String(first))} to ${timestamp(String(last))}`,
          zone ?? "integer times",
          step != null && `a step every ${step}`,
        ),
    ],
    [
      "Correlations",
      listed(stream.correlations?.join(", "), stream.inference, stream.approximate && "approximate"),
    ],
    [
      "Storage",
      listed(
        plural(stream.segments, "segment"),
        stream.layout,
        stream.compressed && "compressed",
        !!stream.index_bytes && `${bytes(stream.index_bytes)} of indexes`,
      ),
    ],
    ["States", states.length > 0 && <Chips items={states} />],
    ...Object.entries(groups).map(([name, members]): Fact => [`@${name}`, <Chips items={members} />]),
    ["Columns", columns.length > 0 && <Chips items={columnChips} />],
    ["Definition", stream.sql && <pre>{stream.sql}</pre>],
  ];
}

export function Details({ stream }: { stream: Stream }) {
  const { name, kind } = stream;
  const link = (view: string, text: string, primary = false) => (
    <a
      class={primary ? "button primary" : "button"}
      href={href(
        view,
        view === "sql" ? { query: `SELECT * FROM ${sqlName(name)} LIMIT 1000` } : { stream: name },
      )}
    >
      {text}
    </a>
  );
  const actions = kind !== "view" && (
    <>
      {link("sql", "Query")}
      {link("explore", "Explore")}
      {kind === "markov" && link("summary", "Summarize")}
      {kind === "markov" && link("timeline", "Open timeline", true)}
    </>
  );
  return (
    <Card title={name} note={KINDS[kind]} actions={actions} class="details">
      <Facts class="figures" facts={figuresOf(stream)} />
      <Facts class="facts" facts={factsOf(stream)} />
    </Card>
  );
}
