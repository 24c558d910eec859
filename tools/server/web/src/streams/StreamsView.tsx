// What the archive holds: a list of its streams, and one of them in detail.
import type { Request } from "../frame/api";
import type { ViewProps } from "../frame/App";
import { useArchive, type Stream } from "../frame/archive";
import { commandLine } from "../frame/command";
import { bytes, plural, roughCount } from "../frame/format";
import { sqlName } from "../frame/quote";
import { href } from "../frame/route";
import { Empty, Result } from "../frame/states";
import { Table } from "../frame/Table";
import { useQuery } from "../frame/useQuery";
import { Card, View } from "../frame/View";
import { Details, KINDS } from "./Details";
import "./streams.css";

const PREVIEW_ROWS = 100;

/** A model view is a function, with no rows of its own, so its preview is of the readings behind it. */
function previewOf({ name, source }: Stream): Request {
  return {
    endpoint: "sql",
    args: { query: `SELECT * FROM ${sqlName(source ?? name)} LIMIT ${PREVIEW_ROWS}` },
  };
}

function sizeOf({ kind, steps = 0, rows = 0, source = "" }: Stream): string {
  if (kind === "view") return `of ${source}`;
  const [size, unit] = kind === "markov" ? [steps, "step"] : [rows, "row"];
  return `${roughCount(size)} ${unit}${size === 1 ? "" : "s"}`;
}

function Preview({ stream }: { stream: Stream }) {
  const query = useQuery(previewOf(stream));
  const note =
    query.data &&
    `the first ${plural(query.data.rows.length, "row")}${stream.source ? ` of ${stream.source}` : ""}`;
  return (
    <Card title="Preview" note={note} class="preview">
      <Result query={query}>
        {(data) =>
          data.rows.length > 0 ? <Table label="Preview" data={data} /> : <Empty title="No rows yet" />
        }
      </Result>
    </Card>
  );
}

export function StreamsView({ params }: ViewProps) {
  const { archive, streams } = useArchive();
  const name = params.get("stream");
  const stream = name ? streams.find((each) => each.name === name) : streams[0];
  const commands = [
    { label: "Streams", request: commandLine("info", [archive]) },
    stream && { label: "Preview", request: previewOf(stream) },
  ];
  if (streams.length === 0) {
    return (
      <View commands={commands}>
        <Empty title="This archive has no streams">
          Add events with <code>markhive ingest</code>, or probabilities with <code>markhive import</code>,
          and reload this page.
        </Empty>
      </View>
    );
  }
  const total = streams.reduce((sum, each) => sum + each.bytes, 0);
  return (
    <View class="streams" commands={commands}>
      <Card title="Streams" note={`${streams.length} · ${bytes(total)}`} class="stream-list">
        <nav aria-label="Streams">
          {streams.map((each) => (
            <a
              key={each.name}
              href={href("streams", { stream: each.name })}
              aria-current={each === stream || undefined}
            >
              <strong>{each.name}</strong>
              <span>{bytes(each.bytes)}</span>
              <small>
                {KINDS[each.kind]} · {sizeOf(each)}
              </small>
            </a>
          ))}
        </nav>
      </Card>
      {stream ? (
        <div class="stream" key={stream.name}>
          <Details stream={stream} />
          <Preview stream={stream} />
        </div>
      ) : (
        <Empty title={`There is no stream “${name ?? ""}”`}>Choose one from the list.</Empty>
      )}
    </View>
  );
}
