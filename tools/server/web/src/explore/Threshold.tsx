// The picked feature's values, a threshold to drag across them, and the rule that it makes.
import { useMemo } from "preact/hooks";
import { useArchive } from "../frame/archive";
import { DAY, bucketStart, hasTimestamps, roundLengths, wall, wallText } from "../frame/clock";
import { commandLine } from "../frame/command";
import { CopyButton, Segmented, TextField } from "../frame/fields";
import { count, float, plural, rough, roughPercent } from "../frame/format";
import { Histogram, MARGINS, type Bars } from "../frame/Histogram";
import { setParams } from "../frame/route";
import { literal } from "../frame/sqlParts";
import { Empty, Loading } from "../frame/states";
import { useTheme } from "../frame/theme";
import { Card } from "../frame/View";
import type { Exploration, Track } from "./events";
import type { Side } from "./rule";
import type { Settings } from "./settings";
import { axisOf, isPast, tidy } from "./thresholds";
import { useRule } from "./useRule";

interface Props {
  exploration: Exploration;
  track: Track;
  side: Side;
  threshold: number;
  /** For each event, whether it passes the threshold. */
  passes: boolean[];
  onDrag: (threshold: number) => void;
  change: (changes: Partial<Settings>) => void;
}

const HEIGHT = 132;

function Slider({ values, side, threshold, onDrag }: Props & { values: number[] }) {
  const { highlight } = useTheme();
  const axis = useMemo(() => axisOf(values), [values]);
  const bars = useMemo((): Bars => {
    const { first, width, bars, isWhole } = axis;
    const [strong, weak] = [Array<number>(bars).fill(0), Array<number>(bars).fill(0)];
    for (const value of values) {
      const [part, bar] = [
        isPast(value, side, threshold) ? strong : weak,
        Math.min(bars - 1, Math.floor(tidy((value - first) / width))),
      ];
      part[bar] = (part[bar] ?? 0) + 1;
    }
    const showY = (events: number) => (Number.isInteger(events) ? count(events) : "");
    return {
      first: isWhole ? first - 0.5 : first,
      width,
      strong,
      weak,
      steps: isWhole ? roundLengths(false) : undefined,
      showX: (x) => (Math.abs(x) < 1e6 ? float(x) : rough(x)),
      showY,
    };
  }, [axis, values, side, threshold]);
  // Between whole numbers, the line stands where the bars change colour.
  const offset = axis.isWhole ? (side === "above" ? 0.5 : -0.5) : 0;
  const [min, max] = [bars.first, bars.first + axis.bars * axis.width].map((edge) => tidy(edge - offset)) as [
    number,
    number,
  ];
  const share = Math.max(0, Math.min(1, (threshold - min) / (max - min)));
  return (
    <div class="threshold-slider" style={{ "--left": `${MARGINS.left}px`, "--right": `${MARGINS.right}px` }}>
      <Histogram
        label="The number of events with each value"
        bars={bars}
        height={HEIGHT}
        colour={highlight}
      />
      <div>
        <input
          type="range"
          aria-label="Threshold"
          min={min}
          max={max}
          step={axis.step}
          value={threshold}
          onInput={({ currentTarget }) => onDrag(currentTarget.valueAsNumber)}
          onChange={({ currentTarget }) =>
            setParams({ threshold: currentTarget.valueAsNumber }, { replace: true })
          }
        />
        <i style={{ left: `${100 * share}%` }}>
          <b>{float(threshold)}</b>
        </i>
      </div>
    </div>
  );
}

/** The series, from the start of its first event's day, or of its window if that is shorter. */
function withStart({ stream, settings, series, events }: Exploration): string {
  const isTimestamp = hasTimestamps(stream);
  const width = Math.min(series?.kind === "sliding" ? series.slide : 1, isTimestamp ? DAY : Infinity);
  const start = wallText(
    bucketStart(Math.min(...events.map(({ start }) => wall(start))), width, isTimestamp),
    isTimestamp,
  );
  return `${settings.series} STREAM START ${isTimestamp ? literal(start) : start}`;
}

function RuleText({ exploration, track, side, threshold, passes, change }: Props) {
  const { archive } = useArchive();
  const { rule, isEmpty } = useRule(exploration, track, side, threshold);
  if (!rule) return <Loading />;
  if ("refusal" in rule) {
    return (
      <div class="rule no-rule" role="note">
        <h3>There is no rule for this</h3>
        <p>{rule.refusal.split("`").map((part, i) => (i % 2 ? <code key={i}>{part}</code> : part))}</p>
        {rule.needsStart && (
          <button type="button" onClick={() => change({ series: withStart(exploration) })}>
            Give it a start
          </button>
        )}
      </div>
    );
  }
  const missed = passes.filter((passes, i) => passes && isEmpty[i]).length;
  const fired = passes.filter(Boolean).length - missed;
  return (
    <div class="rule">
      <header>
        <h3>Rule</h3>
        <span class="muted" data-testid="fires">
          fires on {plural(fired, "event")}
          {missed > 0 && `. It misses ${count(missed)} with no rows, since watch reports no empty window`}
        </span>
        <CopyButton text={rule.text} label="Copy rule" />
      </header>
      <pre data-testid="rule" tabIndex={0}>
        {rule.text}
      </pre>
      <p>
        Save it as <code>rule.sql</code>, and try it with{" "}
        <code data-testid="replay">
          {commandLine("watch", ["rule.sql"], ["--archive", archive, "--replay"])}
        </code>
      </p>
    </div>
  );
}

export function Threshold(props: Props) {
  const { exploration, track, side, threshold, passes } = props;
  const values = useMemo(() => track.values.filter((value) => value !== null), [track]);
  const passed = passes.filter(Boolean).length;
  const actions = (
    <>
      <Segmented
        label="Side"
        value={side}
        options={[
          ["above", "Above"],
          ["below", "Below"],
        ]}
        onChange={(side) => setParams({ side: side === "below" && side })}
      />
      <TextField
        label="At"
        size={6}
        value={String(threshold)}
        onChange={(text) => setParams({ threshold: text })}
      />
    </>
  );
  return (
    <Card title="Threshold" note={track.name} actions={actions} class="inline-fields">
      {values.length === 0 ? (
        <Empty title="This feature has no numbers">
          A threshold needs a measure that is a number, and rows to measure.
        </Empty>
      ) : (
        <>
          <p class="headline" data-testid="passing">
            <strong>{count(passed)}</strong> of {exploration.truncated && "the first "}
            {plural(passes.length, "event")} {passed === 1 ? "is" : "are"} {side} {float(threshold)} ·{" "}
            {roughPercent(passed / passes.length)}
          </p>
          <Slider {...props} values={values} />
          <RuleText {...props} />
        </>
      )}
    </Card>
  );
}
