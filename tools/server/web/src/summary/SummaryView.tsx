// How long and how often an entity was in each state, and the whole distributions behind one state's figures.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { records, type Request } from "../frame/api";
import type { ViewProps } from "../frame/App";
import { useStreams, type Stream } from "../frame/archive";
import {
  SECOND,
  hasTimestamps,
  readLength,
  roundLengths,
  wall,
  wallText,
  writeLength,
  type Time,
} from "../frame/clock";
import { Editor } from "../frame/Editor";
import { EntityField } from "../frame/EntityField";
import { Field, StreamField, TextField, useDraft } from "../frame/fields";
import { count } from "../frame/format";
import { patternLanguage } from "../frame/patternLanguage";
import { href, setParams } from "../frame/route";
import { Empty, Notices, Result } from "../frame/states";
import { useQuery } from "../frame/useQuery";
import { Card, View } from "../frame/View";
import { PLAIN, type Unit } from "./bins";
import { Distribution } from "./Distribution";
import { Figures, type Figure } from "./Figures";
import { acrossEntities, boutOf, counts, lengths, stepIn } from "./requests";
import { useScope } from "./useScope";
import "./summary.css";

const MOST_ENTITIES = 30;
/** More states than this are ranked by their time. */
const FEW_STATES = 10;

/** Steps are shown as time if they all last as long. */
function stepUnit(stream: Stream): Unit {
  const size = stream.step == null ? undefined : readLength(String(stream.step));
  return size ? { size, isTimestamp: hasTimestamps(stream), suffix: "" } : { ...PLAIN, suffix: " steps" };
}

/** A round length that the state's longer bouts reach, as a pattern's repeat. */
function lasting({ mean_bout }: Figure, unit: Unit): string {
  if (!unit.isTimestamp) return "5";
  const fits = (length: number) =>
    length % unit.size === 0 && length <= Math.min((mean_bout ?? 0) * SECOND, 120 * unit.size);
  return writeLength(Math.max(2 * unit.size, roundLengths(true).findLast(fits) ?? 0), true);
}

function Summary({ stream, params, picker }: ViewProps & { stream: Stream; picker: ComponentChildren }) {
  const isTimestamp = hasTimestamps(stream);
  const unit = useMemo(() => stepUnit(stream), [stream]);
  const language = useMemo(() => patternLanguage(stream), [stream]);
  const { scope, lookup, extent, setSince } = useScope(stream, params);
  const { entity, since, until } = scope;
  const entities = useQuery(
    stream.entities > MOST_ENTITIES ? { endpoint: "entities", args: { stream: stream.name } } : null,
    { limit: MOST_ENTITIES },
  );

  const after = params.get("after") ?? "";
  const [afterDraft, setAfterDraft] = useDraft(after);
  const request: Request | null = extent ? { endpoint: "summary", args: { ...scope, after } } : null;
  const summary = useQuery(request);
  const figures = useMemo(() => {
    const all = summary.data ? records<Figure>(summary.data) : [];
    return all.length > FEW_STATES ? all.sort((a, b) => b.time - a.time) : all;
  }, [summary.data]);
  const longest = figures
    .filter(({ state }) => stream.states?.includes(state))
    .sort((a, b) => b.time - a.time)[0];
  const figure = figures.find(({ state }) => state === params.get("state")) ?? longest;
  const state = figure?.state ?? "";
  const step = stepIn(stream, state);
  const pattern = params.get("pattern") ?? (figure ? boutOf(step, lasting(figure, unit)) : "");
  const [draft, setDraft] = useDraft(pattern);

  const compared = entities.data?.rows.map(([entity]) => String(entity)) ?? [];
  const parts = figure && {
    Time: counts(scope, step),
    Bouts: counts(scope, boutOf(step)),
    "Lengths of bouts": lengths("bouts", scope, state),
    "Longest bout": lengths("longest_bout", scope, state),
    Matches: counts(scope, pattern),
    Entities:
      stream.entities > 1 && (entities.data || stream.entities <= MOST_ENTITIES)
        ? acrossEntities({ ...scope, after }, compared, state)
        : null,
  };
  const time = useQuery(parts?.Time ?? null);
  const bouts = useQuery(parts?.Bouts ?? null);
  const boutLengths = useQuery(parts?.["Lengths of bouts"] ?? null);
  const matches = useQuery(parts?.Matches ?? null);
  const across = useQuery(parts?.Entities ?? null);
  const longestBout = useQuery(parts?.["Longest bout"] ?? null);

  const edge = (time?: Time) => (time === undefined ? "" : wallText(wall(time), isTimestamp));
  const toolbar = (
    <>
      {picker}
      <EntityField stream={stream.name} value={entity} onChange={(entity) => setParams({ entity })} />

      <TextField
        label="Since"
        size={18}
        value={since}
        placeholder={edge(extent?.start)}
        onChange={setSince}
      />
      <TextField
        label="Until"
        size={18}
        value={until}
        placeholder="the end"
        onChange={(until) => setParams({ until })}
      />
      <Field label="After" grow>
        <Editor
          label="After"
          value={afterDraft}
          language={language}
          fault={afterDraft === after ? summary.error : undefined}
          placeholder="A pattern that starts the clock"
          onChange={setAfterDraft}
          onSubmit={(after) => setParams({ after: after.trim() })}
        />
      </Field>
      <a class="button quiet" href={href("timeline", { stream: stream.name, entity, since, until, pattern })}>
        See it on the timeline
      </a>
    </>
  );
  const commands = Object.entries({ States: request, ...parts }).map(
    ([label, request]) => request && { label, request },
  );
  // Only `summary` can start its clock at a match.
  const whole = after && "in the whole period";
  const nothing = extent ? (
    <Empty title="No steps here">This entity has none between these times.</Empty>
  ) : (
    <Empty title={`There is no entity “${entity}”`}>Choose one above.</Empty>
  );
  return (
    <View class="summary" toolbar={toolbar} commands={commands}>
      <Result query={request ? summary : lookup}>
        {({ notices }) =>
          !figure ? (
            summary.loading ? null : (
              nothing
            )
          ) : (
            <div class="halves">
              <div class="tables">
                <Card
                  title="States"
                  note={`expected over all paths${after && ", from the first match on"}, with 90% intervals`}
                >
                  <Figures
                    label="States"
                    by="state"
                    figures={figures}
                    isTimestamp={isTimestamp}
                    picked={state}
                    onPick={(state) => setParams({ state })}
                  />
                  <Notices notices={notices} />
                </Card>
                {parts?.Entities && (
                  <Card
                    title={`${state} by entity`}
                    note={compared.length > 0 && `the first ${MOST_ENTITIES} of ${count(stream.entities)}`}
                  >
                    <Result query={across}>
                      {(data) => (
                        <Figures
                          label="Entities"
                          by="entity"
                          figures={records<Figure>(data).filter((row) => row.state === state)}
                          isTimestamp={isTimestamp}
                          picked={entity}
                          onPick={(entity) => setParams({ entity, state })}
                        />
                      )}
                    </Result>
                  </Card>
                )}
              </div>
              <div class="distributions">
                <Distribution title={`Time in ${state}`} note={whole} query={time} unit={unit} />
                <Distribution
                  title="Number of bouts"
                  note={whole || (since && "that begin in these times")}
                  query={bouts}
                  unit={PLAIN}
                />
                <Distribution title="Lengths of bouts" note={whole} query={boutLengths} unit={unit} />
                <Distribution title="Longest bout" note={whole} query={longestBout} unit={unit} />
                <Distribution title="Number of matches" note={whole} query={matches} unit={PLAIN}>
                  <Editor
                    label="Pattern"
                    value={draft}
                    language={language}
                    fault={draft === pattern ? matches.error : undefined}
                    onChange={setDraft}
                    onSubmit={(pattern) => setParams({ pattern: pattern.trim() })}
                  />
                </Distribution>
              </div>
            </div>
          )
        }
      </Result>
    </View>
  );
}

export function SummaryView({ params }: ViewProps) {
  const name = params.get("stream");
  const { streams, stream } = useStreams(["markov"], name);
  const picker = streams.length > 0 && (
    <StreamField
      streams={streams}
      value={stream?.name ?? ""}
      onChange={(stream) => location.assign(href("summary", { stream }))}
    />
  );
  if (stream) return <Summary key={stream.name} stream={stream} params={params} picker={picker} />;
  return (
    <View toolbar={picker}>
      <Empty title={name ? `There is no Markov stream “${name}”` : "This archive has no Markov stream"}>
        A summary is of the probabilities that <code>markhive infer</code> or <code>markhive import</code>{" "}
        stores. For the counts in an event stream, see <a href={href("explore")}>Explore</a>.
      </Empty>
    </View>
  );
}
