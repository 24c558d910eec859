// Draws a pattern's p, its episodes, and what its plan skipped.
import type { Placed, Sheet } from "./Canvas";
import type { Episode, Peak } from "./layers";

/** The top of the scale of p. Rare patterns would be lost on a scale up to 1. */
export function ceilingOf(peaks: Peak[]): number {
  const highest = Math.max(0, ...peaks.map(({ p }) => p));
  return highest === 0
    ? 1
    : ([0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((ceiling) => highest <= ceiling) ?? 1);
}

export function drawPeaks(
  { pen, width, height, unit, theme }: Sheet,
  placed: Placed<Peak>[],
  ceiling: number,
): void {
  const line = Math.round(unit);
  pen.fillStyle = theme.line;
  for (const share of [0, 0.5, 1]) pen.fillRect(0, Math.round(share * (height - line)), width, line);
  pen.fillStyle = theme.highlight;
  for (const { bucket, left, right } of placed) {
    const size = bucket.p > 0 ? Math.max(line, Math.round((bucket.p / ceiling) * height)) : 0;
    const wide = right - left > 5 * unit;
    pen.fillRect(
      left,
      height - size,
      wide ? right - left - line : Math.max(right - left, Math.round(1.5 * unit)),
      size,
    );
  }
}

/** The likelier an episode, the stronger its colour. */
export function drawEpisodes({ pen, width, height, unit, theme }: Sheet, placed: Placed<Episode>[]): void {
  pen.fillStyle = theme.line;
  pen.fillRect(0, Math.floor(height / 2), width, Math.round(unit));
  pen.fillStyle = theme.highlight;
  for (const { bucket, left, right } of placed) {
    const length = Math.max(right - left, 3 * unit);
    pen.globalAlpha = 0.22 + 0.78 * bucket.p_any;
    pen.beginPath();
    pen.roundRect((left + right - length) / 2, 0, length, height, 2 * unit);
    pen.fill();
    pen.globalAlpha = 1;
    const text = `p_any ${bucket.p_any.toFixed(2)}${left === 0 || right === width ? " in sight" : ""}`;
    if (length < pen.measureText(text).width + 12 * unit) continue;
    pen.fillStyle = bucket.p_any > 0.7 ? theme.surface : theme.text;
    pen.fillText(text, left + 6 * unit, height / 2);
    pen.fillStyle = theme.highlight;
  }
}

/** Hatches the share of each point that the plan skipped. */
export function drawPlan({ pen, width, height, unit, theme }: Sheet, placed: Placed<Peak>[]): void {
  const skipped = new Path2D();
  for (const { bucket, left, right } of placed) {
    const size = Math.floor(bucket.skipped * height);
    skipped.rect(left, height - size, right - left, size);
  }
  pen.fillStyle = theme.line;
  pen.fillRect(0, height - Math.round(unit), width, Math.round(unit));
  pen.fill(skipped);
  pen.clip(skipped);
  pen.beginPath();
  for (let x = -height; x < width; x += 5 * unit) {
    pen.moveTo(x, height);
    pen.lineTo(x + height, 0);
  }
  [pen.strokeStyle, pen.lineWidth, pen.globalAlpha] = [theme.muted, unit, 0.55];
  pen.stroke();
}
