// Events by features. A click on a feature's name picks it, and one on a cell opens its event.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { rough } from "../frame/format";
import { heatColour, useTheme } from "../frame/theme";
import { useSize } from "../frame/useSize";
import { drawRows, heat, scaleOf, type Paint, type Scale } from "./drawHeat";
import { titleOf, type Event, type Exploration, type Track } from "./events";
import { axisOf } from "./heatAxis";
import { countsPattern, holds, label } from "./hierarchy";
import { clusterColour } from "./useClusters";

interface Props {
  exploration: Exploration;
  clusters?: Map<string, number>;
  byCluster: boolean;
  /** Whether each row has a scale of its own. */
  perRow: boolean;
  picked: Track;
  /** For each event, whether it passes the threshold. */
  passes: boolean[];
  opened?: Event;
  onPick: (track: Track) => void;
  onOpen: (event: Event) => void;
}

function Cells({
  rows,
  order,
  height,
  width,
}: {
  rows: Paint[];
  order: number[];
  height: number;
  width: number;
}) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    if (canvas.current) drawRows(canvas.current, rows, order);
  }, [rows, order, height, width]);
  return <canvas ref={canvas} style={{ height: `${rows.length * height}px` }} />;
}

function Legend({ scale, measure, perRow }: { scale: Scale; measure: string; perRow: boolean }) {
  const theme = useTheme();
  const stops = [0, 0.25, 0.5, 0.75, 1].map((share) => heatColour(theme, share));
  return (
    <span class="heat-scale">
      <code>{measure}</code>
      <span style={{ backgroundImage: `linear-gradient(to right, ${stops.join()})` }}>
        {(perRow ? ["least", "most"] : [0, 0.5, 1].map((share) => rough(scale.value(share)))).map(
          (text, i) => (
            <small key={i}>{text}</small>
          ),
        )}
      </span>
    </span>
  );
}

export function HeatMap(props: Props) {
  const { exploration, clusters, byCluster, perRow, picked, passes, opened, onPick, onOpen } = props;
  const { events, total, tracks, tree, stream, settings } = exploration;
  const theme = useTheme();
  const { ref, width } = useSize();
  const [cursor, setCursor] = useState<{ column: number; row: number }>();
  const all = useMemo(() => [total, ...tracks], [total, tracks]);
  const scale = useMemo(
    () => scaleOf(tracks.length > 0 ? tracks.filter((track) => !countsPattern(track)) : [total]),
    [total, tracks],
  );
  const rows = useMemo(
    () =>
      all.map((track) =>
        heat(track, perRow || track === total || countsPattern(track) ? scaleOf([track]) : scale, theme),
      ),
    [all, total, perRow, scale, theme],
  );
  const order = useMemo(() => {
    const rank = (event: number) => (byCluster ? (clusters?.get(events[event]?.key ?? "") ?? 0) : 0);
    return events.map((_, i) => i).sort((a, b) => rank(a) - rank(b));
  }, [events, clusters, byCluster]);
  const strips = useMemo(
    (): Paint[] => [
      (event) => (passes[event] ? [theme.highlight, 1] : undefined),
      (event) => [clusterColour(theme, clusters?.get(events[event]?.key ?? "")), 1],
    ],
    [events, passes, clusters, theme],
  );
  const names = useMemo(
    () =>
      all.map(({ name, nodes }) => {
        const above = (node: (typeof nodes)[number]) =>
          tree.inner.filter((other) => node.hierarchy.kind !== "hour" && holds(other, node)).reverse();
        return nodes.length > 0
          ? nodes.map((node) => ({
              above: node.hierarchy.kind === "patterns" ? "pattern" : above(node).map(label).join(" › "),
              own: label(node),
              name: node.name,
            }))
          : [{ above: "", own: name, name }];
      }),
    [all, tree],
  );

  const height = Math.max(14, Math.min(28, Math.floor(380 / all.length)));
  const percent = (columns: number) => `${(100 * columns) / order.length}%`;
  const eventAt = (column: number) => events[order[column] ?? -1];
  const within = (place: number, count: number) => Math.max(0, Math.min(count - 1, Math.floor(place)));
  const under = ({ clientX, clientY, currentTarget }: MouseEvent) => {
    const box = (currentTarget as HTMLElement).getBoundingClientRect();
    return {
      column: within(((clientX - box.left) / box.width) * order.length, order.length),
      row: within((clientY - box.top) / height, all.length),
    };
  };
  const open = (column: number) => {
    const event = eventAt(column);
    if (event) onOpen(event);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const { column, row } = cursor ?? { column: 0, row: 0 };
    const moves: Partial<Record<string, [number, number]>> = {
      ArrowLeft: [-1, 0],
      ArrowRight: [1, 0],
      ArrowUp: [0, -1],
      ArrowDown: [0, 1],
      Home: [-Infinity, 0],
      End: [Infinity, 0],
    };
    const move = moves[event.key];
    if (move)
      setCursor({
        column: within(column + move[0] * (event.shiftKey ? 10 : 1), order.length),
        row: within(row + move[1], all.length),
      });
    else if (event.key === "Enter" || event.key === " ") open(column);
    else return;
    event.preventDefault();
  };
  const [hovered, track] = [cursor && eventAt(cursor.column), all[cursor?.row ?? -1]];
  const value = track?.values[order[cursor?.column ?? -1] ?? -1] ?? null;
  const openedAt = order.findIndex((event) => events[event] === opened);
  const branchOf = (row: number) => (names[row]?.length === 1 ? names[row][0]?.above : names[row]?.[0]?.name);
  const isNewBranch = (row: number) => row === 1 || (row > 1 && branchOf(row) !== branchOf(row - 1));
  const { ticks, seams } = axisOf(
    order.flatMap((event) => events[event] ?? []),
    stream,
    width,
    byCluster ? clusters : undefined,
  );

  return (
    <>
      <div class="heat" style={{ "--row": `${height}px`, "--levels": names.at(-1)?.length ?? 1 }}>
        <div class="heat-top" aria-hidden="true">
          <small>
            past the threshold
            <br />
            cluster
          </small>
          <div ref={ref}>
            <div class="heat-axis">
              {ticks.map(({ text, column, span }) => (
                <span key={column} style={{ left: percent(column), width: percent(span) }}>
                  {text}
                </span>
              ))}
            </div>
            <Cells rows={strips} order={order} height={11} width={width} />
          </div>
        </div>
        <div class="heat-names" role="radiogroup" aria-label="Features">
          {all.map((track, row) => (
            <label key={track.name} title={track.name} data-hovered={row === cursor?.row}>
              <input
                type="radio"
                name="feature"
                aria-label={track.name}
                checked={track === picked}
                onChange={() => onPick(track)}
              />
              {names[row]?.map(({ above, own, name }, level) => {
                const before = names[row - 1]?.[level];
                return (
                  <span key={level} data-repeats={before?.name === name}>
                    {above && <em data-repeats={before?.above === above}>{above} › </em>}
                    {own}
                  </span>
                );
              })}
            </label>
          ))}
        </div>
        <div
          class="heat-cells"
          role="application"
          aria-label="Events by features. The arrows move, and Enter opens an event"
          tabIndex={0}
          onPointerMove={(event) => setCursor(under(event))}
          onPointerLeave={() => setCursor(undefined)}
          onClick={(event) => open(under(event).column)}
          onFocus={() => setCursor((cursor) => cursor ?? { column: Math.max(0, openedAt), row: 0 })}
          onBlur={() => setCursor(undefined)}
          onKeyDown={onKeyDown}
        >
          <Cells rows={rows} order={order} height={height} width={width} />
          {seams.map((column) => (
            <hr key={column} style={{ left: percent(column) }} />
          ))}
          {names.map(
            (_, row) =>
              isNewBranch(row) && (
                <hr key={`row ${row}`} class="across" style={{ top: `${row * height}px` }} />
              ),
          )}
          {openedAt >= 0 && <b style={{ left: percent(openedAt), width: percent(1) }} />}
          {cursor && (
            <i
              ref={(mark) =>
                mark?.parentElement?.matches(":focus-visible")
                  ? mark.scrollIntoView({ block: "nearest" })
                  : undefined
              }
              style={{ left: percent(cursor.column), width: percent(1), top: `${cursor.row * height}px` }}
            />
          )}
        </div>
      </div>
      <footer class="heat-foot">
        <p aria-live="polite" data-testid="readout">
          {hovered && track ? (
            <>
              {titleOf(hovered, stream)} · {track.name}{" "}
              <strong>{value === null ? "null" : rough(value)}</strong>
            </>
          ) : (
            "Click a cell for its event's rows."
          )}
        </p>
        <Legend scale={scale} measure={settings.measure} perRow={perRow} />
      </footer>
    </>
  );
}
