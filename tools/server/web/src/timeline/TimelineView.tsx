// One entity's probabilities over time, with a pattern's matches and the best path.
import { useMemo } from "preact/hooks";
import type { ViewProps } from "../frame/App";
import { useStreams, type Stream } from "../frame/archive";
import { EntityField } from "../frame/EntityField";
import { ListField, StreamField, TextField } from "../frame/fields";
import { href, setParams } from "../frame/route";
import type { Shortcut } from "../frame/Shortcuts";
import { Empty, ErrorState, Loading, Notices } from "../frame/states";
import { useQuery } from "../frame/useQuery";
import { useSize } from "../frame/useSize";
import { Card, View } from "../frame/View";
import { Appearance, Period } from "./Controls";
import { Lanes } from "./Lanes";
import { Matches } from "./Matches";
import { PatternField } from "./PatternField";
import { settingsOf } from "./settings";
import "./timeline.css";
import { useTimeline, USUAL_MIN_P } from "./useTimeline";

export const timelineShortcuts: Shortcut[] = [
  ["/", "Type a pattern"],
  ["+ - 0", "Zoom in, out, and to everything"],
  ["n p", "Go to the next or the previous match"],
  ["s", "Switch between heat map and stack"],
  ["b", "Show or hide the best path"],
  ["← → Home End", "On the plot: pan, further with Shift"],
  ["↑ ↓", "On the plot: zoom"],
  [", .", "On the plot: read the values, point by point"],
];

const openStream = (stream: string) => location.assign(href("timeline", { stream }));

function StreamTimeline({ streams, stream, params }: ViewProps & { streams: Stream[]; stream: Stream }) {
  const settings = settingsOf(params, stream);
  const named = params.get("entity");
  const first = useQuery(named === null ? { endpoint: "entities", args: { stream: stream.name } } : null, {
    limit: 1,
  });
  const entity = named ?? first.data?.rows[0]?.[0]?.toString();
  const ruler = useSize();
  const timeline = useTimeline(stream, entity, settings, ruler.width);
  const { clock, navigation, overview, means, peaks, episodes, path, matches } = timeline;
  const states = stream.states ?? [];
  const hasLongNames = useMemo(() => stream.states?.some((state) => state.length > 14), [stream]);
  const picked = matches.data?.buckets.find(
    (match) => match.entity === entity && match.start === clock.parse(settings.match),
  );

  const failed = [first, overview].find(({ error }) => error);
  const unread = [settings.since, settings.until].filter((time) => time && clock.parse(time) === undefined);
  const [since, until] = [clock.parse(settings.since), clock.parse(settings.until)];
  const backwards = since !== undefined && until !== undefined && since >= until;
  const notices = [
    ...(backwards ? ["The end is not after the start, so everything is shown."] : []),
    ...unread.map((time) => `“${time}” is not a time of this stream, and was left out.`),
    ...new Set([means, peaks, path].flatMap(({ data }) => data?.notices ?? [])),
  ];
  const parts = {
    Matches: matches,
    Probabilities: means,
    "Pattern’s p": peaks,
    Episodes: episodes,
    "Best path": path,
  };
  const commands = Object.entries(parts).map(([label, { request }]) => request && { label, request });

  const toolbar = (
    <>
      <StreamField streams={streams} value={stream.name} onChange={openStream} />
      <EntityField
        stream={stream.name}
        value={entity ?? ""}
        onChange={(entity) => setParams({ entity, since: null, until: null, match: null })}
      />
      <PatternField stream={stream} pattern={params.get("pattern") ?? ""} fault={matches.error} />
      <TextField
        label="Least p"
        size={5}
        placeholder={String(USUAL_MIN_P)}
        value={String(settings.minP)}
        onChange={(min_p) => setParams({ min_p, match: null })}
      />
      <ListField
        label="Groups"
        size={12}
        placeholder="name=a,b; …"
        value={settings.groups}
        onChange={(group) => setParams({ group })}
      />
    </>
  );
  return (
    <View class="timeline" toolbar={toolbar} commands={commands}>
      <Card
        title={entity ?? stream.name}
        note="each state’s probability"
        class={hasLongNames ? "chart long-names" : "chart"}
        actions={<Appearance settings={settings} states={states.length} />}
      >
        <div class="ruler" ref={ruler.ref} />
        {failed?.error ? (
          <ErrorState error={failed.error} retry={failed.reload} />
        ) : navigation && overview.data ? (
          <>
            <Lanes
              states={states}
              timeline={timeline}
              navigation={navigation}
              overview={overview.data}
              settings={settings}
              picked={picked}
            />
            <Notices notices={notices} />
            <Period clock={clock} navigation={navigation} legend={!settings.stack} />
          </>
        ) : stream.steps ? (
          <Loading />
        ) : (
          <Empty title="This stream has no steps yet" />
        )}
      </Card>
      <Matches states={states} timeline={timeline} settings={settings} picked={picked} />
    </View>
  );
}

export function TimelineView({ params }: ViewProps) {
  const { streams, stream } = useStreams(["markov"], params.get("stream"));
  if (stream) return <StreamTimeline key={stream.name} streams={streams} stream={stream} params={params} />;
  return streams.length > 0 ? (
    <View toolbar={<StreamField streams={streams} value="" onChange={openStream} />}>
      <Empty title={`There is no Markov stream “${params.get("stream") ?? ""}”`}>Choose one above.</Empty>
    </View>
  ) : (
    <View>
      <Empty title="This archive has no Markov streams">
        A timeline shows states’ probabilities. Store some with <code>markhive import</code>, or get them from
        readings with <code>markhive infer</code>.
      </Empty>
    </View>
  );
}
