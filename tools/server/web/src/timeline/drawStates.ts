// Draws the states' probabilities, and the best path.
import { heatRgb, type Theme } from "../frame/theme";
import type { Placed, Sheet } from "./Canvas";
import type { Bucket, Means, Stay } from "./layers";
import { splitter, type Series } from "./series";

const SHADES = 255;
/** Buckets at least this wide are parted by a line. */
const WIDE = 9;
const NUMBERED = 30;

const shadeTables = new WeakMap<Theme, Uint32Array>();

/** The square root spreads the small probabilities, where most of the doubt is. */
export const shadeOf = (p: number): number => Math.sqrt(Math.min(p, 1));

function shadesOf(theme: Theme): Uint32Array {
  let shades = shadeTables.get(theme);
  if (!shades) {
    const bytes = Array.from({ length: SHADES + 1 }, (_, shade) => [...heatRgb(theme, shade / SHADES), 255]);
    shades = new Uint32Array(Uint8Array.from(bytes.flat()).buffer);
    shadeTables.set(theme, shades);
  }
  return shades;
}

function partBuckets({ pen, height, unit, theme }: Sheet, placed: Placed<Bucket>[]): void {
  // A lone wide bucket is the overview's, standing in for what has yet to load.
  if (placed.slice(1, -1).some(({ left, right }) => right - left < WIDE * unit)) return;
  pen.fillStyle = theme.surface;
  for (const { left } of placed) if (left > 0) pen.fillRect(left, 0, Math.round(unit), height);
}

const stencil = document.createElement("canvas");

/** The heat map's colours alone. */
export function drawShades(sheet: Sheet, placed: Placed<Means>[], series: Series[]): void {
  const { pen, width, height, theme } = sheet;
  if (series.length === 0) return;
  // One pixel for each row, stretched to the rows' height.
  const image = new ImageData(width, series.length);
  const [pixels, shades, split] = [new Uint32Array(image.data.buffer), shadesOf(theme), splitter(series)];
  for (const { bucket, left, right } of placed) {
    const values = split(bucket);
    for (let row = 0; row < values.length; row++) {
      const shade = shades[Math.round(shadeOf(values[row] ?? 0) * SHADES)] ?? 0;
      for (let x = left; x < right; x++) pixels[row * width + x] = shade;
    }
  }
  if (stencil.width !== width || stencil.height !== image.height)
    [stencil.width, stencil.height] = [width, image.height];
  stencil.getContext("2d")?.putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(stencil, 0, 0, width, height);
}

export function drawHeat(sheet: Sheet, placed: Placed<Means>[], series: Series[]): void {
  const { pen, width, height, unit, theme } = sheet;
  drawShades(sheet, placed, series);
  const rowHeight = height / series.length;
  pen.fillStyle = theme.surface;
  for (let row = 1; row < series.length; row++)
    pen.fillRect(0, Math.round(row * rowHeight - unit), width, Math.round(unit));
  partBuckets(sheet, placed);

  if (rowHeight < 14 * unit) return;
  const split = splitter(series);
  pen.textAlign = "center";
  for (const { bucket, left, right } of placed.filter(({ left, right }) => right - left >= NUMBERED * unit)) {
    split(bucket).forEach((p, row) => {
      pen.fillStyle = shadeOf(p) > (theme.dark ? 0.53 : 0.6) ? theme.surface : theme.text;
      if (p >= 0.005) pen.fillText(p.toFixed(2), (left + right) / 2, (row + 0.5) * rowHeight);
    });
  }
}

/** The first series is at the top, as in the legend. */
export function drawStack(sheet: Sheet, placed: Placed<Means>[], series: Series[]): void {
  const split = splitter(series);
  const shapes = series.map(() => new Path2D());
  for (const { bucket, left, right } of placed) {
    let sum = 0;
    split(bucket).forEach((p, row) => {
      const top = Math.round(sum * sheet.height);
      sum += p;
      const size = Math.round(sum * sheet.height) - top;
      if (size > 0) shapes[row]?.rect(left, top, right - left, size);
    });
  }
  shapes.forEach((shape, row) => {
    sheet.pen.fillStyle = series[row]?.colour ?? "";
    sheet.pen.fill(shape);
  });
  partBuckets(sheet, placed);
}

/** Joins the neighbours that are in the same state. */
function staysOf(placed: Placed<Stay>[]): Placed<Stay>[] {
  const stays: Placed<Stay>[] = [];
  for (const next of placed) {
    const last = stays.at(-1);
    if (last?.bucket.state === next.bucket.state && next.left <= last.right) last.right = next.right;
    else stays.push({ ...next });
  }
  return stays;
}

/** Underlines the best path's cells of the heat map, which leaves their colours to be read. */
export function underlinePath(
  { pen, height, unit, theme }: Sheet,
  placed: Placed<Stay>[],
  series: Series[],
): void {
  const rowHeight = height / series.length;
  const thickness = 2 * Math.round(unit);

  for (const { bucket, left, right } of staysOf(placed)) {
    const row = series.findIndex(({ state }) => state === bucket.state);
    const bottom = Math.round((row < 0 ? series.length : row + 1) * rowHeight - unit);
    // A blank line sets it off from a cell that is as light as it is.
    pen.fillStyle = theme.surface;
    pen.fillRect(left, bottom - thickness, right - left, thickness);
    pen.fillStyle = theme.path;
    pen.fillRect(left, bottom - thickness / 2, right - left, thickness);
  }
}

/** The best path as a ribbon of named stays, in the stack's colours if there is one. */
export function drawPath(
  { pen, height, unit, theme }: Sheet,
  placed: Placed<Stay>[],
  stack?: Series[],
): void {
  for (const { bucket, left, right } of staysOf(placed)) {
    const width = right - left - (right - left > 3 * unit ? Math.round(unit) : 0);
    const colour = stack?.find(({ state }) => state === bucket.state)?.colour ?? theme.neutral;
    [pen.fillStyle, pen.globalAlpha] = [colour, 0.3];
    pen.fillRect(left, 0, width, height);
    [pen.fillStyle, pen.globalAlpha] = [stack ? colour : theme.path, 1];
    pen.fillRect(left, height - 2 * unit, width, 2 * unit);
    pen.fillStyle = theme.text;
    if (width > 16 * unit && pen.measureText(bucket.state).width + 8 * unit <= width) {
      pen.fillText(bucket.state, left + 4 * unit, height / 2 - unit);
    }
  }
}
