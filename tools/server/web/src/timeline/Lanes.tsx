// The lanes of the timeline, which share one axis.
import type { ComponentChildren } from "preact";
import { useCallback, useMemo, useRef } from "preact/hooks";
import type { Fault } from "../frame/api";
import { count, cssPercent, roughPercent } from "../frame/format";
import { useTheme } from "../frame/theme";
import { Axis } from "./Axis";
import { Canvas, place, type Sheet } from "./Canvas";
import { ceilingOf, drawEpisodes, drawPeaks, drawPlan } from "./drawMatches";
import { drawHeat, drawPath, drawStack, underlinePath } from "./drawStates";
import { meanOver, type Episode, type Layer, type Means } from "./layers";
import { useGlide, type Navigation } from "./navigation";
import { Overview } from "./Overview";
import { Readout } from "./Readout";
import { heatSeries, stackSeries, type Series } from "./series";
import type { Settings } from "./settings";
import { Surface } from "./Surface";
import type { Timeline } from "./useTimeline";
import { shareAt, type Viewport } from "./viewport";

function Lane(props: {
  name: string;
  title: string;
  note?: string;
  query?: { loading: boolean; error?: Fault };
  children: ComponentChildren;
}) {
  const { loading, error } = props.query ?? {};
  return (
    <div class={`lane ${props.name}`} aria-busy={loading}>
      <div class="label">
        <span>{props.title}</span>
        <small>{props.note}</small>
      </div>
      <div class="track">
        {props.children}
        {error && (
          <p role="alert" title={error.message}>
            <span>{error.message.split("\n")[0]}</span>
          </p>
        )}
      </div>
    </div>
  );
}

/** A long name is cut in the middle, since names that share a start differ at their ends. */
function Name({ name }: { name: string }) {
  const letters = Array.from(name);
  const cut = letters.length > 16 ? letters.length - 7 : letters.length;
  return (
    <span class="name">
      <span>{letters.slice(0, cut).join("")}</span>
      {letters.slice(cut).join("")}
    </span>
  );
}

function StateLabels({ series, total, stack }: { series: Series[]; total: number; stack: boolean }) {
  return (
    <ul aria-label="States">
      {series.map(({ state, colour, share }) => (
        <li key={state} class={share < 0.005 ? "label faint" : "label"} title={state ?? undefined}>
          {stack && <span class="swatch" style={{ background: colour }} />}
          {state === null ? <i>{count(total - series.length + 1)} others</i> : <Name name={state} />}
          <small>{share > 0 && roughPercent(share)}</small>
        </li>
      ))}
    </ul>
  );
}

function PatternLanes({ timeline: { peaks, episodes }, view }: { timeline: Timeline; view: Viewport }) {
  const buckets = peaks.data?.buckets ?? [];
  const ceiling = ceilingOf(buckets);
  const skipped = peaks.data && meanOver(buckets, peaks.data.range, (peak) => peak.skipped);
  const found = episodes.data?.buckets.length;
  const more = found === episodes.request?.args.top ? "+" : "";
  return (
    <>
      <Lane name="peaks" title="Pattern’s p" note={String(ceiling)} query={peaks}>
        <Canvas
          label="The pattern's p"
          view={view}
          draw={(sheet) => drawPeaks(sheet, place(sheet, peaks.data), ceiling)}
        />
      </Lane>
      {episodes.request && (
        <Lane
          name="episodes"
          title="Episodes"
          note={found === undefined ? "" : count(found) + more}
          query={peaks.error ? undefined : episodes}
        >
          <Canvas
            label="Episodes"
            view={view}
            draw={(sheet) => drawEpisodes(sheet, place(sheet, episodes.data))}
          />
        </Lane>
      )}
      <Lane
        name="plan"
        title="Plan skipped"
        note={skipped === undefined ? "" : roughPercent(skipped)}
        query={{ loading: peaks.loading }}
      >
        <Canvas
          label="What the plan skipped"
          view={view}
          draw={(sheet) => drawPlan(sheet, place(sheet, peaks.data))}
        />
      </Lane>
    </>
  );
}

function Picked({ episode, view }: { episode: Episode; view: Viewport }) {
  const edges = [episode.start, episode.end].map((time) => shareAt(view, time));
  return edges.map(
    (edge, i) => edge >= 0 && edge <= 1 && <div key={i} class="picked" style={{ left: cssPercent(edge) }} />,
  );
}

interface Props {
  states: string[];
  timeline: Timeline;
  navigation: Navigation;
  overview: Layer<Means>;
  settings: Settings;
  picked?: Episode;
}

export function Lanes({ states, timeline, navigation, overview, settings, picked }: Props) {
  const { clock, means, path } = timeline;
  const { stack, limit } = settings;
  const theme = useTheme();
  const view = useGlide(navigation);
  // In a gap, the overview's states keep their rows.
  const layer = useMemo(
    () => (means.data?.buckets.length ? means.data : { ...overview, range: means.data?.range ?? null }),
    [means.data, overview],
  );
  const seriesIn = useCallback(
    (layer: Layer<Means>) =>
      stack ? stackSeries(states, layer, overview, theme) : heatSeries(states, layer, limit),
    [stack, states, overview, theme, limit],
  );
  const overall = useMemo(() => seriesIn(overview), [seriesIn, overview]);
  const rows = useMemo(() => seriesIn(layer), [seriesIn, layer]);
  const colours = stack ? rows : undefined;
  const labels = useMemo(
    () => <StateLabels series={rows} total={states.length} stack={stack} />,
    [rows, states, stack],
  );

  const track = useRef<HTMLDivElement>(null);
  const rowAt = (y?: number) => {
    const box = track.current?.getBoundingClientRect();
    return box && y !== undefined && !stack
      ? rows[Math.floor(((y - box.top) / box.height) * rows.length)]
      : undefined;
  };
  const drawStates = (sheet: Sheet) => {
    (stack ? drawStack : drawHeat)(sheet, place(sheet, means.data, overview), rows);
    if (!stack) underlinePath(sheet, place(sheet, path.data), rows);
  };
  const zoneNote = clock.zone?.split("/").at(-1)?.replaceAll("_", " ");

  return (
    <div class="lanes" data-testid="lanes" aria-busy={!timeline.settled}>
      <div class="aligned">
        {settings.pattern && <PatternLanes timeline={timeline} view={view} />}
        {settings.bestPath && (
          <Lane name="path" title="Best path" query={path}>
            <Canvas
              label="Best path"
              view={view}
              draw={(sheet) => drawPath(sheet, place(sheet, path.data), colours)}
            />
          </Lane>
        )}
        <div class={stack ? "lane states stack" : "lane states"} style={{ "--rows": rows.length }}>
          {labels}
          <div class="track" ref={track}>
            <Canvas
              label={stack ? "Stack of probabilities" : "Heat map of probabilities"}
              view={view}
              draw={drawStates}
            />
            {means.error && <p role="alert">{means.error.message}</p>}
          </div>
        </div>
        <div class="over">
          {picked && <Picked episode={picked} view={view} />}
          <Surface
            view={view}
            navigation={navigation}
            buckets={layer.buckets}
            readout={(time, y) => (
              <Readout timeline={timeline} time={time} colours={colours} pointed={rowAt(y)?.state} />
            )}
          />
        </div>
      </div>
      <Lane name="axis" title={clock.zone ? clock.show(view.start).slice(0, 10) : "Time"} note={zoneNote}>
        <Axis clock={clock} view={view} />
      </Lane>
      <Lane
        name="whole"
        title="Overview"
        note={clock.showLength(navigation.extent.until - navigation.extent.since)}
      >
        <Overview layer={overview} series={overall} stack={stack} view={view} navigation={navigation} />
      </Lane>
    </div>
  );
}
