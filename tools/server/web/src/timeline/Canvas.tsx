import { useLayoutEffect } from "preact/hooks";
import { CANVAS_FONT, useTheme, type Theme } from "../frame/theme";
import { useSize } from "../frame/useSize";
import type { Bucket, Layer } from "./layers";
import { shareAt, type Viewport } from "./viewport";

/** Lengths are in the device's pixels, of which `unit` make one of CSS. */
export interface Sheet {
  pen: CanvasRenderingContext2D;
  width: number;
  height: number;
  unit: number;
  theme: Theme;
  view: Viewport;
}

/** A bucket's whole pixels. It has at least one. */
export interface Placed<T> {
  bucket: T;
  left: number;
  right: number;
}

/** Places the buckets that are in sight. `behind` fills in where `layer` does not reach. */
export function place<T extends Bucket>(
  sheet: Sheet,
  layer: Layer<T> | undefined,
  behind?: Layer<T>,
): Placed<T>[] {
  const { view, width } = sheet;
  const x = (time: bigint) => shareAt(view, time) * width;
  const within = (buckets: T[] = [], from: number, to: number) => {
    const placed: Placed<T>[] = [];
    for (const bucket of buckets) {
      const [start, end] = [Math.max(x(bucket.start), from, 0), Math.min(x(bucket.end), to, width)];
      const left = Math.min(Math.round(start), width - 1);
      if (start < end) placed.push({ bucket, left, right: Math.max(Math.round(end), left + 1) });
    }
    return placed;
  };
  if (!layer) return within(behind?.buckets, 0, width);
  if (!layer.range || !behind) return within(layer.buckets, 0, width);
  const [since, until] = [x(layer.range.since), x(layer.range.until)];
  return [
    ...within(behind.buckets, 0, since),
    ...within(layer.buckets, since, until),
    ...within(behind.buckets, until, width),
  ];
}

/** A canvas that fills its parent, and is drawn anew at each render. */
export function Canvas({
  label,
  view,
  draw,
}: {
  label: string;
  view: Viewport;
  draw: (sheet: Sheet) => void;
}) {
  const theme = useTheme();
  const { ref, ...size } = useSize<HTMLCanvasElement>();
  const unit = devicePixelRatio;
  const [width, height] = [Math.round(size.width * unit), Math.round(size.height * unit)];
  useLayoutEffect(() => {
    const pen = ref.current?.getContext("2d");
    if (!pen || width === 0 || height === 0) return;
    pen.clearRect(0, 0, width, height);
    pen.save();
    pen.font = CANVAS_FONT.replace(/^\d+/, (points) => String(Number(points) * unit));
    pen.textBaseline = "middle";
    draw({ pen, width, height, unit, theme, view });
    pen.restore();
  });
  return <canvas ref={ref} role="img" aria-label={label} width={width} height={height} />;
}
