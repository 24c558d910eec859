import { Canvas, type Sheet } from "./Canvas";
import type { Clock } from "./clock";
import { ticksOf } from "./ticks";
import { shareAt, timeAt, type Viewport } from "./viewport";

function drawAxis({ pen, width, height, unit, theme, view }: Sheet, clock: Clock): void {
  const range = { since: view.start, until: timeAt(view, 1) };
  const ticksFor = (room: number) => ticksOf(clock, range, (view.span * room) / width);
  const usual = ticksFor(72 * unit);
  const room = Math.max(0, ...usual.map(({ label }) => pen.measureText(label).width)) + 20 * unit;
  const plain = pen.font;
  for (const { time, label, major } of room > 72 * unit ? ticksFor(room) : usual) {
    const x = Math.round(shareAt(view, time) * width);
    pen.font = major ? `600 ${plain}` : plain;
    if (x < 0 || x + 5 * unit + pen.measureText(label).width > width) continue;
    pen.fillStyle = theme.neutral;
    pen.fillRect(x, 0, Math.round(unit), height - 4 * unit);
    pen.fillStyle = major ? theme.text : theme.muted;
    pen.fillText(label, x + 5 * unit, height / 2);
  }
}

export function Axis({ clock, view }: { clock: Clock; view: Viewport }) {
  return <Canvas label="Time axis" view={view} draw={(sheet) => drawAxis(sheet, clock)} />;
}
