// A table of rows, which makes elements only for those in sight.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Cell, Column, Rows } from "./api";
import { float, timestamp } from "./format";
import { useSize } from "./useSize";

/** As in the style sheet. */
const ROW_HEIGHT = 28;
const SPARE_ROWS = 30;

export function cellText(cell: Cell, { type }: Column): string {
  if (typeof cell === "number" && type === "float") return float(cell);
  if (typeof cell === "string" && type === "timestamp") return timestamp(cell);
  return typeof cell === "object" ? JSON.stringify(cell) : String(cell);
}

const decimalsOf = (text: string) => Math.min(/\.(\d+)$/.exec(text)?.[1]?.length ?? 0, 6);

/** Pads a float to its column's decimals, so that the points line up. */
function alignedText(cell: Cell, column: Column, decimals: number): string {
  const text = cellText(cell, column);
  const plain = typeof cell === "number" && column.type === "float" && !text.includes("e");
  return plain ? cell.toFixed(Math.max(decimals, decimalsOf(text))) : text;
}

const alignment = ({ type }: Column) => (type === "integer" || type === "float" ? "number" : undefined);

interface Props {
  label: string;
  data: Pick<Rows, "columns" | "rows">;
  /** Makes rows clickable, and reachable by Tab and the arrows. */
  onPick?: (row: number) => void;
  picked?: number;
  /** Draws a cell in its own way, unless it returns `undefined`. */
  cell?: (cell: Cell, column: Column, row: number) => ComponentChildren;
}

export function Table({ label, data: { columns, rows }, onPick, picked, cell }: Props) {
  const { ref, height } = useSize();
  const [top, setTop] = useState(0);
  const inSight = Math.ceil(height / ROW_HEIGHT);
  const first = Math.max(0, Math.min(top, rows.length - inSight) - SPARE_ROWS);
  const last = Math.min(rows.length, first + inSight + 2 * SPARE_ROWS);
  const tabStop = picked !== undefined && picked >= first && picked < last ? picked : Math.min(top, last - 1);

  // Widths that do not depend on the rows in sight keep the columns still while it scrolls.
  const layouts = useMemo(() => {
    const sample = [...rows.slice(0, 100), ...rows.slice(-100)];
    return columns.map((column, i) => {
      const cells = sample.map((row) => row[i] ?? null);
      const decimals = Math.max(0, ...cells.map((value) => decimalsOf(cellText(value, column))));
      const width = Math.max(0, ...cells.map((value) => alignedText(value, column, decimals).length));
      return { decimals, width: `${Math.min(width, 40)}ch` };
    });
  }, [columns, rows]);

  const onKeyDown = (event: KeyboardEvent, row: number) => {
    const { nextElementSibling, previousElementSibling } = event.currentTarget as HTMLElement;
    if (event.key === "Enter" || event.key === " ") onPick?.(row);
    else if (event.key === "ArrowDown") (nextElementSibling as HTMLElement | null)?.focus();
    else if (event.key === "ArrowUp") (previousElementSibling as HTMLElement | null)?.focus();
    else return;
    event.preventDefault();
  };
  const spacer = (count: number) =>
    count > 0 && <tr aria-hidden="true" style={{ height: `${count * ROW_HEIGHT}px` }} />;

  return (
    <div
      class="table"
      ref={ref}
      onScroll={(event) => setTop(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
    >
      <table aria-label={label} aria-rowcount={rows.length + 1}>
        <thead>
          <tr aria-rowindex={1}>
            {columns.map((column, i) => (
              <th
                key={i}
                scope="col"
                class={alignment(column)}
                title={column.type}
                style={{ minWidth: cell ? undefined : layouts[i]?.width }}
              >
                {column.name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {spacer(first)}
          {rows.slice(first, last).map((values, offset) => {
            const row = first + offset;
            const picking = onPick && {
              tabIndex: row === tabStop ? 0 : -1,
              onClick: () => onPick(row),
              onKeyDown: (event: KeyboardEvent) => onKeyDown(event, row),
            };
            return (
              <tr key={row} aria-rowindex={row + 2} aria-current={row === picked || undefined} {...picking}>
                {columns.map((column, i) => {
                  const value = values[i] ?? null;
                  const text = alignedText(value, column, layouts[i]?.decimals ?? 0);
                  return (
                    <td key={i} class={alignment(column)} title={text.length > 40 ? text : undefined}>
                      {cell?.(value, column, row) ?? (value === null ? <span class="null">null</span> : text)}
                    </td>
                  );
                })}
              </tr>
            );
          })}
          {spacer(rows.length - last)}
        </tbody>
      </table>
    </div>
  );
}
