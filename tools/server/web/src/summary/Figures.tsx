// The rows of `summary`, with each expected time drawn as a bar, and its interval as a line across the bar's end.
import { useMemo } from "preact/hooks";
import type { Cell, Column } from "../frame/api";
import { SECOND, showLength } from "../frame/clock";
import { count, rough } from "../frame/format";
import { Table } from "../frame/Table";

export interface Figure {
  entity: string;
  state: string;
  time: number;
  time_low: number | null;
  time_high: number | null;
  bouts: number;
  bouts_low: number | null;
  bouts_high: number | null;
  mean_bout: number | null;
  p_arrival: number;
  arrival: number | null;
}

interface Props {
  label: string;
  /** Which field names a row. */
  by: "state" | "entity";
  figures: Figure[];
  isTimestamp: boolean;
  picked?: string;
  onPick: (name: string) => void;
}

export function Figures({ label, by, figures, isTimestamp, picked, onPick }: Props) {
  const data = useMemo(() => {
    const numbers = ["Time", "", "Bouts", "Mean bout", "First after"].map((name): Column => ({
      name,
      type: "float",
    }));
    const columns: Column[] = [{ name: by === "state" ? "State" : "Entity", type: "text" }, ...numbers];
    return {
      columns,
      rows: figures.map((row) => [row[by], row.time, row.time, row.bouts, row.mean_bout, row.arrival]),
    };
  }, [figures, by]);
  const most = figures.reduce((most, { time, time_high }) => Math.max(most, time, time_high ?? 0), 0) || 1;
  const percent = (time: number) => `${(100 * time) / most}%`;
  const length = (value: number | null) =>
    value === null ? "–" : showLength(value * (isTimestamp ? SECOND : 1), isTimestamp);

  const cell = (_: Cell, { name }: Column, index: number) => {
    const row = figures[index];
    if (!row) return undefined;
    const { time, time_low: low, time_high: high, bouts_low, bouts_high } = row;
    const interval =
      low === null || high === null
        ? undefined
        : { low, high, text: `90% from ${length(low)} to ${length(high)}` };
    switch (name) {
      case "Time":
        return length(time);
      case "":
        return (
          <span
            class="interval"
            role="img"
            aria-label={interval?.text ?? "No interval"}
            title={interval?.text}
          >
            <i style={{ width: percent(time) }} />
            {interval && (
              <b style={{ left: percent(interval.low), width: percent(interval.high - interval.low) }} />
            )}
          </span>
        );
      case "Bouts":
        return (
          <>
            {row.bouts.toFixed(1)}
            <small>
              {bouts_low === null || bouts_high === null ? "" : `${count(bouts_low)}–${count(bouts_high)}`}
            </small>
          </>
        );
      case "Mean bout":
        return length(row.mean_bout);
      case "First after":
        return (
          <span title={`if it happens, which has probability ${rough(row.p_arrival)}`}>
            {length(row.arrival)}
          </span>
        );
      default:
        return undefined;
    }
  };
  const pick = (index: number) => onPick(figures[index]?.[by] ?? "");
  return (
    <Table
      label={label}
      data={data}
      cell={cell}
      picked={figures.findIndex((row) => row[by] === picked)}
      onPick={pick}
    />
  );
}
