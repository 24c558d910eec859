// A stream cut into events: their features, their clusters, a threshold, and one event's rows.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { fetchRows } from "../frame/api";
import type { ViewProps } from "../frame/App";
import { useStreams, type Stream } from "../frame/archive";
import { Segmented, StreamField } from "../frame/fields";
import { count, plural } from "../frame/format";
import { href, setParams, type Params } from "../frame/route";
import { Empty, Loading, Notices, Result } from "../frame/states";
import { useLoad, useQuery } from "../frame/useQuery";
import { Card, View } from "../frame/View";
import { Clusters } from "./Clusters";
import { Controls, Trail } from "./Controls";
import { EventRows, rowsRequest } from "./EventRows";
import { MOST_EVENTS, readExploration, type Event, type Exploration } from "./events";
import { HeatMap } from "./HeatMap";
import { MoveBar } from "./MoveBar";
import { exploring, readSettings, sampleOf, suggest, type Settings, type Suggestions } from "./settings";
import { Threshold } from "./Threshold";
import { useClusters } from "./useClusters";
import { usePicks } from "./usePicks";
import "./explore.css";

type Props = ViewProps & { stream: Stream; picker: ComponentChildren };

function sizeOf({ events, tracks, tree, truncated }: Exploration): string {
  const features =
    tracks.length < tree.leaves.length
      ? `the ${tracks.length} features of ${count(tree.leaves.length)} that vary most`
      : plural(tracks.length, "feature");
  return `${truncated ? "the first " : ""}${plural(events.length, "event")} · ${features}`;
}

function Explorer({ stream, params, picker, suggestions }: Props & { suggestions: Suggestions }) {
  const settings = readSettings(params) ?? suggestions.defaults;
  const request = exploring(stream, settings);
  const query = useLoad(JSON.stringify(request), async (signal) =>
    readExploration(stream, settings, await fetchRows(request, MOST_EVENTS, signal)),
  );
  const exploration = query.data?.events.length ? query.data : undefined;
  const clustering = useClusters(exploration, params);
  const { track, opened, drag, ...limit } = usePicks(exploration, params);
  const [clusters, byCluster, perRow] = [
    clustering.assigned.data,
    params.get("order") === "cluster",
    params.get("shade") === "row",
  ];

  // Defaults follow the stream as it grows, so a change to what is explored writes them all into the URL.
  const set = (changes: Params) => setParams({ stream: stream.name, ...settings, ...changes });
  const change = (changes: Partial<Settings>) => set({ ...changes, threshold: null });
  const open = ({ key }: Event) => set({ event: key });

  const commands = [
    { label: "Features", request },
    clustering.requests && { label: "Clusters", request: clustering.requests.events },
    clustering.requests && { label: "What sets them apart", request: clustering.requests.described },
    track && {
      label: "Threshold",
      request: exploring(stream, settings, { thresholds: track.name, at: limit.threshold }),
    },
    exploration && opened && { label: "Rows of the event", request: rowsRequest(exploration, opened) },
  ];
  const toolbar = (
    <>
      {picker}
      <Controls stream={stream} settings={settings} suggestions={suggestions} change={change} />
      <Trail settings={settings} change={change} />
    </>
  );
  const layout = (
    <>
      <Segmented
        label="Order"
        value={byCluster ? "cluster" : ""}
        options={[
          ["", "By time"],
          ["cluster", "By cluster"],
        ]}
        onChange={(order) => setParams({ order })}
      />
      <Segmented
        label="Shading"
        value={perRow ? "row" : ""}
        options={[
          ["", "One scale"],
          ["row", "Each row's"],
        ]}
        onChange={(shade) => setParams({ shade })}
      />
    </>
  );
  return (
    <View class="explore" toolbar={toolbar} commands={commands}>
      <Result query={query}>
        {() =>
          !exploration || !track ? (
            <Empty title="This series has no events">
              No row passes its filter within its times, or no window closes. Loosen it, or choose other
              events.
            </Empty>
          ) : (
            <>
              <div class="findings">
                <Card title="Features" note={sizeOf(exploration)} actions={layout} class="features">
                  <MoveBar
                    exploration={exploration}
                    picked={track}
                    categories={suggestions.categories}
                    change={(shape) => set({ ...shape, feature: track.name, threshold: null })}
                  />
                  <HeatMap
                    exploration={exploration}
                    clusters={clusters}
                    byCluster={byCluster}
                    perRow={perRow}
                    picked={track}
                    passes={limit.passes}
                    opened={opened}
                    onPick={({ name }) => set({ feature: name, threshold: null })}
                    onOpen={open}
                  />
                  <Notices notices={exploration.notices} />
                </Card>
                <Clusters exploration={exploration} clustering={clustering} opened={opened} onOpen={open} />
                <Threshold exploration={exploration} track={track} {...limit} onDrag={drag} change={change} />
              </div>
              {opened && (
                <EventRows
                  exploration={exploration}
                  event={opened}
                  cluster={clusters?.get(opened.key)}
                  onClose={() => setParams({ event: null })}
                />
              )}
            </>
          )
        }
      </Result>
    </View>
  );
}

/** Waits for a sample of the rows, from which the defaults are drawn. */
function Sampler(props: Props) {
  const { data, loading } = useQuery(sampleOf(props.stream));
  const suggestions = useMemo(() => suggest(props.stream, data), [props.stream, data]);
  if (!loading) return <Explorer {...props} suggestions={suggestions} />;
  return (
    <View toolbar={props.picker}>
      <Loading />
    </View>
  );
}

export function ExploreView({ params }: ViewProps) {
  const name = params.get("stream");
  const streams = useStreams(["markov", "events"], null).streams.filter(
    ({ first_time }) => first_time != null,
  );
  const stream = name ? streams.find((own) => own.name === name) : streams[0];
  const picker = streams.length > 0 && (
    <StreamField
      streams={streams}
      value={stream?.name ?? ""}
      onChange={(stream) => location.assign(href("explore", { stream }))}
    />
  );
  if (stream) return <Sampler key={stream.name} stream={stream} params={params} picker={picker} />;
  return (
    <View toolbar={picker}>
      <Empty title={name ? `There is no stream “${name}” with times` : "There is nothing to explore yet"}>
        Events are cut from a stream's rows by their times. Add some with <code>markhive ingest</code>.
      </Empty>
    </View>
  );
}
