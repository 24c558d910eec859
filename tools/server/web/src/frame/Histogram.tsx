// Bars side by side, of which some stand out.
import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import { Plot, type PlotOptions } from "./Plot";
import { useTheme } from "./theme";

/** How far the bars are from the plot's sides, in pixels. */
export const MARGINS = { left: 48, right: 20 };

export interface Bars {
  /** Bar `i` spans from `first + i * width`. */
  first: number;
  width: number;
  /** The part of each bar that is drawn in colour, and the rest, which is grey. */
  strong: number[];
  weak: number[];
  /** The steps that the axis may count in. */
  steps?: number[];
  showX: (x: number) => string;
  showY: (y: number) => string;
}

/** Memoize `bars`, and keep `onHover` the same. */
export function Histogram(props: {
  label: string;
  bars: Bars;
  height: number;
  colour: string;
  onHover?: (bar: number | undefined) => void;
}) {
  const { label, bars, height, colour, onHover } = props;
  const { neutral } = useTheme();
  const [options, data] = useMemo((): [PlotOptions, uPlot.AlignedData] => {
    const { first, width, strong, weak, steps, showX, showY } = bars;
    const paths = uPlot.paths.bars?.({ size: [1, Infinity], gap: 1 });
    const series = (fill: string): uPlot.Series => ({ fill, paths, width: 0, points: { show: false } });
    const options: PlotOptions = {
      padding: [8, MARGINS.right, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: {
        x: { time: false, range: [first, first + strong.length * width] },
        y: { range: (_plot, _least, most) => [0, most * 1.05 || 1] },
      },
      axes: [
        { size: 26, space: 56, incrs: steps, grid: { show: false }, values: (_, ticks) => ticks.map(showX) },
        { size: MARGINS.left, space: 28, ticks: { show: false }, values: (_, ticks) => ticks.map(showY) },
      ],
      series: [{}, series(neutral), series(colour)],
      hooks: { setCursor: [({ cursor }) => onHover?.(cursor.idx ?? undefined)] },
    };
    const middles = strong.map((_, i) => first + (i + 0.5) * width);
    return [options, [middles, strong.map((part, i) => part + (weak[i] ?? 0)), strong]];
  }, [bars, colour, neutral, onHover]);
  return <Plot label={label} options={options} data={data} height={height} />;
}
