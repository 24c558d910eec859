// An editor, and its query's rows as a table and a chart.
import { useMemo, useState } from "preact/hooks";
import { download, faultOf, type Fault, type Request, type Rows } from "../frame/api";
import type { ViewProps } from "../frame/App";
import { useArchive } from "../frame/archive";
import { Editor } from "../frame/Editor";
import { useDraft } from "../frame/fields";
import { plural, seconds } from "../frame/format";
import { Icon } from "../frame/Icon";
import { setParams } from "../frame/route";
import { Empty, ErrorState, Notices, Result } from "../frame/states";
import { Table } from "../frame/Table";
import { useQuery } from "../frame/useQuery";
import { Card, View } from "../frame/View";
import { Chart } from "./Chart";
import { drawingOf } from "./drawing";
import { examplesOf } from "./examples";
import { sqlLanguage } from "./language";
import "./sql.css";

const MOST_ROWS = 10_000;

/** An error about an unknown name has no place, so it gets that of the name's first use. */
function placed(fault: Fault | undefined, query: string): Fault | undefined {
  const name = fault && !fault.column ? /^there is no [\w ]+ `(\w+)`/.exec(fault.message)?.[1] : undefined;
  const at = name ? query.search(new RegExp(`\\b${name}\\b`, "i")) : -1;
  if (!fault || at < 0) return fault;
  const lines = query.slice(0, at).split("\n");
  return {
    ...fault,
    line: lines.length,
    column: Array.from(lines.at(-1) ?? "").length + 1,
    length: name?.length,
  };
}

function Answer({ request, data, params }: { request: Request; data: Rows; params: URLSearchParams }) {
  const [saving, setSaving] = useState(false);
  const [failure, setFailure] = useState<Fault>();
  const drawing = useMemo(() => drawingOf(data, params), [data, params]);
  const save = (format: "csv" | "parquet") => {
    setSaving(true);
    setFailure(undefined);
    download(request, format, "result")
      .catch((error: unknown) => setFailure(faultOf(error)))
      .finally(() => setSaving(false));
  };
  const button = (format: "csv" | "parquet", name: string) => (
    <button
      type="button"
      class="quiet"
      aria-label={`Download as ${name}`}
      aria-busy={saving}
      onClick={() => save(format)}
    >
      <Icon name="download" />
      {name}
    </button>
  );
  const size = `${data.truncated ? "the first " : ""}${plural(data.rows.length, "row")}`;
  return (
    <div class="answer">
      <Card
        title="Result"
        note={`${size} · ${seconds(data.seconds)}`}
        actions={
          <div>
            {button("csv", "CSV")}
            {button("parquet", "Parquet")}
          </div>
        }
      >
        {failure && <ErrorState error={failure} />}
        {data.rows.length > 0 ? (
          <Table label="Result" data={data} />
        ) : (
          <Empty title="No rows">The query ran, and nothing passed it.</Empty>
        )}
        <Notices notices={[...data.notices, ...(data.truncated ? ["A download has every row."] : [])]} />
      </Card>
      {drawing && <Chart data={data} drawing={drawing} />}
    </div>
  );
}

export function SqlView({ params }: ViewProps) {
  const { streams } = useArchive();
  const language = useMemo(() => sqlLanguage(streams), [streams]);
  const examples = useMemo(
    () =>
      streams
        .map((stream) => ({ stream: stream.name, own: examplesOf(stream) }))
        .filter(({ own }) => own.length > 0),
    [streams],
  );
  const first = examples.find(({ stream }) => stream === params.get("stream")) ?? examples[0];
  const text = params.get("query") ?? first?.own[0]?.query ?? "SHOW STREAMS";
  const [draft, setDraft] = useDraft(text);
  const [stopped, setStopped] = useState<string>();
  const request: Request = { endpoint: "sql", args: { query: text } };
  const query = useQuery(stopped === text ? null : request, { limit: MOST_ROWS });

  const fault = useMemo(() => placed(query.error, text), [query.error, text]);

  const run = (typed: string) => {
    if (typed.trim() === "") return;
    setStopped(undefined);
    setDraft(typed);
    if (typed === text) query.reload();
    setParams({ query: typed });
  };
  const actions = (
    <>
      <select
        aria-label="Examples"
        value=""
        disabled={examples.length === 0}
        onChange={({ currentTarget }) => {
          run(currentTarget.value);
          currentTarget.value = "";
        }}
      >
        <option value="" hidden>
          Examples
        </option>
        {examples.map(({ stream, own }) => (
          <optgroup key={stream} label={stream}>
            {own.map(({ title, query }) => (
              <option key={title} value={query}>
                {title}
              </option>
            ))}
          </optgroup>
        ))}
      </select>
      <button type="button" disabled={!query.loading} onClick={() => setStopped(text)}>
        Stop
      </button>
      <button type="button" class="primary" disabled={draft.trim() === ""} onClick={() => run(draft)}>
        Run
      </button>
    </>
  );
  return (
    <View class="sql" commands={[{ request }]}>
      <Card
        title="Query"
        note={draft === text ? "Ctrl-Enter runs it" : "Changed. Ctrl-Enter runs it"}
        actions={actions}
        class="query"
      >
        <Editor
          label="Query"
          multiline
          value={draft}
          language={language}
          fault={draft === text ? fault : undefined}
          onChange={setDraft}
          onSubmit={run}
        />
      </Card>
      <Result
        query={{ ...query, error: fault }}
        idle={<Empty title="Stopped">Change the query, or run it again.</Empty>}
      >
        {(data) => <Answer request={request} data={data} params={params} />}
      </Result>
    </View>
  );
}
