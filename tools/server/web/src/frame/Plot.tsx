// uPlot, as wide as its parent and in the theme's colours.
import { useLayoutEffect } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { CANVAS_FONT, useTheme, type Theme } from "./theme";
import { useSize } from "./useSize";

export type PlotOptions = Omit<uPlot.Options, "width" | "height">;

function themed(theme: Theme, axis: uPlot.Axis): uPlot.Axis {
  const line = { stroke: theme.line, width: 1 };
  const fonts = { font: CANVAS_FONT, labelFont: CANVAS_FONT };
  return {
    stroke: theme.muted,
    ...fonts,
    ...axis,
    grid: { ...line, ...axis.grid },
    ticks: { ...line, size: 4, ...axis.ticks },
  };
}

/** The plot is made anew when `options` or `data` is another object, so memoize both. */
export function Plot(props: {
  label: string;
  options: PlotOptions;
  data: uPlot.AlignedData;
  height: number;
}) {
  const { label, options, data, height } = props;
  const theme = useTheme();
  const { ref, width } = useSize();
  useLayoutEffect(() => {
    if (!ref.current || width === 0) return;
    const axes = (options.axes ?? [{}, {}]).map((axis) => themed(theme, axis));
    const plot = new uPlot({ ...options, axes, width, height }, data, ref.current);
    return () => plot.destroy();
  }, [ref, options, data, theme, width, height]);
  return <div class="plot" role="img" aria-label={label} ref={ref} style={{ minHeight: `${height}px` }} />;
}
