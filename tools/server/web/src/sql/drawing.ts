// What to draw of a result: the URL's choices, or else what its columns suggest.
import type { Cell, Column, Rows } from "../frame/api";
import { wall } from "../frame/clock";

export type Mark = "line" | "bars" | "points";

/** Columns, by their places. */
export interface Drawing {
  mark: Mark;
  x: number;
  y: number[];
  /** The column whose values each get a colour. */
  split?: number;
}

export const MOST_COLOURS = 8;

export const isNumber = ({ type }: Column): boolean => type === "integer" || type === "float";
export const isTime = ({ type }: Column): boolean => type === "timestamp" || type === "date";
export const isCategory = (column: Column): boolean => !isNumber(column) && !isTime(column);

export function numberOf(cell: Cell | undefined): number | null {
  const value = cell == null ? NaN : Number(cell);
  return Number.isFinite(value) ? value : null;
}

/** Undefined if the result has no numbers to set against another column. */
export function drawingOf({ columns, rows }: Rows, params: URLSearchParams): Drawing | undefined {
  const where = (test: (column: Column) => boolean) =>
    columns.flatMap((column, i) => (test(column) ? [i] : []));
  const named = (key: string) => where(({ name }) => name === params.get(key));
  const distinct = (i: number) => new Set(rows.map((row) => row[i])).size;
  const [times, categories, numbers] = [where(isTime), where(isCategory), where(isNumber)];
  const clocks = [...times, ...where((column) => isNumber(column) && /^(time|start)$/i.test(column.name))];
  const candidates = [...clocks, ...categories, ...numbers];
  const x = named("x")[0] ?? candidates.find((i) => distinct(i) > 1) ?? candidates[0];
  const column = columns[x ?? -1];
  const others = numbers.filter((i) => i !== x);
  if (x === undefined || !column || others.length === 0 || rows.length === 0) return undefined;

  const asked = (["line", "bars", "points"] as const).find((mark) => mark === params.get("chart"));
  const repeats = distinct(x) < rows.length;
  const split = repeats ? categories.find((i) => i !== x && distinct(i) > 1) : undefined;
  const isLine = clocks.includes(x) ? !repeats || split !== undefined : !repeats;
  const mark = isCategory(column) ? "bars" : (asked ?? (isLine ? "line" : "points"));
  const chosen = named("y").filter((i) => others.includes(i));
  const isSingle = mark === "bars" || split !== undefined;
  const y = (chosen.length > 0 ? chosen : others).slice(0, isSingle ? 1 : MOST_COLOURS);
  return { mark, x, y, split: mark === "bars" ? undefined : split };
}

export interface Lines {
  xs: number[];
  lines: { name: string; values: (number | null | undefined)[] }[];
  /** How many values of the split have no colour left. */
  leftOut: number;
}

export function linesOf({ columns, rows }: Rows, { x, y, split }: Drawing): Lines {
  const keys = split === undefined ? [] : [...new Set(rows.map((row) => row[split]))];
  const lines: Lines["lines"] = (
    split === undefined ? y.map((i) => columns[i]?.name) : keys.slice(0, MOST_COLOURS)
  ).map((name) => ({ name: String(name), values: [] }));
  const place = (cell: Cell | undefined) =>
    typeof cell === "string" ? numberOf(wall(cell)) : numberOf(cell);
  const placed = rows.flatMap((row) => {
    const at = place(row[x]);
    return at === null ? [] : [{ at, row }];
  });
  const xs: number[] = [];
  for (const { at, row } of placed.sort((a, b) => a.at - b.at)) {
    const own = split === undefined ? lines : lines.filter((_, i) => keys[i] === row[split]);
    // Rows of different lines share a place, so that the legend shows them together.
    if (xs.at(-1) !== at || own.some(({ values }) => values.length === xs.length)) xs.push(at);
    own.forEach(({ values }, i) => (values[xs.length - 1] = numberOf(row[y[i] ?? -1])));
  }
  const filled = lines.map(({ name, values }) => ({ name, values: xs.map((_, i) => values[i]) }));
  return { xs, lines: filled, leftOut: Math.max(0, keys.length - MOST_COLOURS) };
}
