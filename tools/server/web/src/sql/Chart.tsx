import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import type { Rows } from "../frame/api";
import { DAY, MINUTE, wallText } from "../frame/clock";
import { Segmented, Select } from "../frame/fields";
import { count, float, plural, rough } from "../frame/format";
import { Plot, type PlotOptions } from "../frame/Plot";
import { setParams } from "../frame/route";
import { Notices } from "../frame/states";
import { cellText } from "../frame/Table";
import { useTheme } from "../frame/theme";
import { useSize } from "../frame/useSize";
import { Card } from "../frame/View";
import { isCategory, isNumber, isTime, linesOf, numberOf, type Drawing } from "./drawing";

interface Props {
  data: Rows;
  drawing: Drawing;
}

const MOST_BARS = 100;
const LEGEND_HEIGHT = 56;

/** Names read best across, so bars of categories lie on their side. */
function Ranking({ data: { columns, rows }, drawing: { x, y } }: Props) {
  const bars = rows
    .slice(0, MOST_BARS)
    .map((row) => ({ cell: row[x] ?? null, value: numberOf(row[y[0] ?? -1]) }));
  const values = bars.map(({ value }) => value ?? 0);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const percent = (length: number) => `${(100 * length) / (most - least || 1)}%`;
  return (
    <>
      <ol class="ranking" aria-label="Bars" tabIndex={0}>
        {bars.map(({ cell, value }, i) => (
          <li key={i}>
            <span>{columns[x] && cellText(cell, columns[x])}</span>
            <span>
              <i
                style={{
                  marginLeft: percent(Math.min(value ?? 0, 0) - least),
                  width: percent(Math.abs(value ?? 0)),
                }}
              />
            </span>
            <span>{value === null ? "null" : rough(value)}</span>
          </li>
        ))}
      </ol>
      <Notices
        notices={rows.length > MOST_BARS ? [`The first ${MOST_BARS} of ${count(rows.length)} rows.`] : []}
      />
    </>
  );
}

/** A time of day, under which the date stands whenever it changes. */
function timeLabels(_plot: uPlot, ticks: number[], _axis: number, _space: number, step: number): string[] {
  return ticks.map((tick, i) => {
    const [date = "", clock = ""] = new Date(tick).toISOString().slice(0, -1).split("T");
    if (step >= DAY) return date;
    const shown = step >= MINUTE ? clock.slice(0, 5) : clock.replace(".000", "");
    return Math.floor(tick / DAY) === Math.floor((ticks[i - 1] ?? NaN) / DAY) ? shown : `${shown}\n${date}`;
  });
}

function Curves({ data, drawing }: Props) {
  const theme = useTheme();
  const { ref, height } = useSize();
  const { options, values, leftOut } = useMemo(() => {
    const { xs, lines, leftOut } = linesOf(data, drawing);
    const categories = lines.length > 1 ? theme.categories : [theme.accent];
    const column = data.columns[drawing.x];
    const time = column !== undefined && isTime(column);
    const shown = (show: (value: number) => string) => (_: uPlot, value: number | null) =>
      value == null ? "–" : show(value);
    const marks = (colour?: string): Record<Drawing["mark"], uPlot.Series> => ({
      line: { width: 1.75, points: { fill: colour, size: 4, width: 0, space: 10 } },
      bars: {
        width: 0,
        fill: colour,
        paths: uPlot.paths.bars?.({ size: [0.8, 48] }),
        points: { show: false },
      },
      points: { paths: () => null, points: { show: true, fill: colour, size: 5, width: 0 } },
    });
    const half =
      drawing.mark === "line" ? 0 : ((xs.at(-1) ?? 0) - (xs[0] ?? 0)) / Math.max(1, 2 * xs.length - 2);
    const options: PlotOptions = {
      ms: 1,
      padding: [8, 32, 0, 0],
      tzDate: (tick) => uPlot.tzDate(new Date(tick), "Etc/UTC"),
      cursor: { y: false },
      scales: {
        x: { time, ...(half > 0 && { range: (_, least, most) => [least - half, most + half] }) },
        y:
          drawing.mark === "bars"
            ? { range: (_, least, most) => [Math.min(0, least), Math.max(0, most) * 1.05] }
            : {},
      },
      axes: [time ? { values: timeLabels, space: 84, size: 40 } : { size: 30 }, { size: 64 }],
      series: [
        { label: column?.name, value: shown(time ? wallText : float) },
        ...lines.map(({ name }, i) => ({
          label: name,
          stroke: categories[i],
          value: shown(float),
          ...marks(categories[i])[drawing.mark],
        })),
      ],
    };
    return { options, values: [xs, ...lines.map(({ values }) => values)] as uPlot.AlignedData, leftOut };
  }, [data, drawing, theme]);
  return (
    <>
      <div class="curves" ref={ref}>
        <Plot
          label="Chart of the result"
          options={options}
          data={values}
          height={Math.max(160, height - LEGEND_HEIGHT)}
        />
      </div>
      <Notices
        notices={leftOut > 0 ? [`There are no colours left for ${plural(leftOut, "more value")}.`] : []}
      />
    </>
  );
}

export function Chart({ data, drawing }: Props) {
  const { columns } = data;
  const x = columns[drawing.x];
  const numbers = columns.filter((column) => isNumber(column) && column !== x).map(({ name }) => name);
  const y = drawing.y.length > 1 ? "" : (columns[drawing.y[0] ?? -1]?.name ?? "");
  const canShowAll = numbers.length > 1 && drawing.mark !== "bars" && drawing.split === undefined;
  const isRanking = x !== undefined && isCategory(x);
  const marks = [
    ["line", "Line"],
    ["bars", "Bars"],
    ["points", "Points"],
  ] as const;
  const actions = (
    <>
      <Select
        label="Show"
        value={y}
        options={[...(canShowAll ? [["", "All numbers"] as const] : []), ...numbers]}
        onChange={(y) => setParams({ y })}
      />
      <Select
        label="By"
        value={x?.name ?? ""}
        options={columns.filter((column) => numbers.length > 1 || column.name !== y).map(({ name }) => name)}
        onChange={(x) => setParams({ x })}
      />
      {!isRanking && (
        <Segmented
          label="Kind of chart"
          value={drawing.mark}
          options={marks}
          onChange={(chart) => setParams({ chart })}
        />
      )}
    </>
  );
  return (
    <Card title="Chart" actions={actions} class="inline-fields">
      {isRanking ? <Ranking data={data} drawing={drawing} /> : <Curves data={data} drawing={drawing} />}
    </Card>
  );
}
