// What stands above and below the lanes: how they are drawn, and the time in sight.
import { Checkbox, Segmented, useDraft } from "../frame/fields";
import { cssPercent } from "../frame/format";
import { IconButton } from "../frame/Icon";
import { setParams } from "../frame/route";
import { useShortcuts } from "../frame/Shortcuts";
import { heatColour, useTheme } from "../frame/theme";
import type { Clock } from "./clock";
import { shadeOf } from "./drawStates";
import { zoom, type Navigation } from "./navigation";
import { STATE_LIMITS, type Settings } from "./settings";
import { viewportOf } from "./viewport";

export function Appearance({
  settings: { stack, hasPaths, bestPath, limit },
  states,
}: {
  settings: Settings;
  states: number;
}) {
  const draw = (as: string) => setParams({ as });
  const showPath = (shown: boolean) => setParams({ path: shown ? "on" : "off" });
  useShortcuts({ s: () => draw(stack ? "" : "stack"), b: () => showPath(!bestPath) });
  const limits = STATE_LIMITS.filter((_, i) => states > (STATE_LIMITS[i - 1] ?? 0));
  return (
    <>
      {hasPaths && <Checkbox label="Best path" value={bestPath} onChange={showPath} />}
      {!stack && limits.length > 1 && (
        <select
          aria-label="States shown"
          value={Math.min(limit, limits.at(-1) ?? limit)}
          onChange={(event) => setParams({ top: event.currentTarget.value })}
        >
          {limits.map((most) => (
            <option key={most} value={most}>
              {most < states ? `Top ${most} states` : "All states"}
            </option>
          ))}
        </select>
      )}
      <Segmented
        label="Draw as"
        value={stack ? "stack" : ""}
        options={[
          ["", "Heat map"],
          ["stack", "Stack"],
        ]}
        onChange={draw}
      />
    </>
  );
}

function TimeInput({
  label,
  name,
  time,
  clock,
}: {
  label: string;
  name: string;
  time: bigint;
  clock: Clock;
}) {
  const [draft, setDraft] = useDraft(clock.show(time));
  const typed = clock.parse(draft.trim());
  return (
    <input
      type="text"
      aria-label={label}
      aria-invalid={typed === undefined}
      title={clock.zone ? `A time in ${clock.zone}, such as 2025-03-01 22:00` : "An integer"}
      style={{ width: `${Math.max(draft.length, 4) + 2}ch` }}
      spellcheck={false}
      value={draft}
      onInput={(event) => setDraft(event.currentTarget.value)}
      onChange={() => typed !== undefined && setParams({ [name]: clock.write(typed) })}
    />
  );
}

function HeatLegend() {
  const theme = useTheme();
  const stops = theme.ramp.map((_, i) => heatColour(theme, i / (theme.ramp.length - 1)));
  return (
    <div
      class="heat-legend"
      role="img"
      aria-label="The colours of probabilities from 0 to 1"
      style={{ "--stops": stops.join() }}
    >
      {[0, 0.1, 0.5, 1].map((p) => (
        <span key={p} style={{ left: cssPercent(shadeOf(p)) }}>
          {p}
        </span>
      ))}
    </div>
  );
}

export function Period({
  clock,
  navigation,
  legend,
}: {
  clock: Clock;
  navigation: Navigation;
  legend: boolean;
}) {
  const { since, until } = navigation.range ?? navigation.extent;
  const closer = () => zoom(navigation, 0.5);
  const further = () => zoom(navigation, 2);
  const whole = () => navigation.move(() => viewportOf(navigation.extent));
  useShortcuts({ "+": closer, "=": closer, "-": further, "0": whole });
  return (
    <footer class="period">
      <div class="legend-space">{legend && <HeatLegend />}</div>
      <TimeInput label="From" name="since" time={since} clock={clock} />
      <span class="muted">to</span>
      <TimeInput label="To" name="until" time={until} clock={clock} />
      <span class="muted length">a span of {clock.showLength(until - since)}</span>
      <IconButton icon="minus" label="Zoom out" disabled={!navigation.range} onClick={further} />
      <IconButton icon="plus" label="Zoom in" onClick={closer} />
      <IconButton icon="fit" label="Show everything" disabled={!navigation.range} onClick={whole} />
    </footer>
  );
}
