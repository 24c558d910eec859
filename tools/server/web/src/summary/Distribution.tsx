import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { records, type Rows } from "../frame/api";
import { probability, rough } from "../frame/format";
import { Histogram, type Bars } from "../frame/Histogram";
import { Empty, Result } from "../frame/states";
import { useTheme } from "../frame/theme";
import type { Query } from "../frame/useQuery";
import { useSize } from "../frame/useSize";
import { Card } from "../frame/View";
import { evenBins, growingBins, mean, quantile, show, total, type Unit, type Weights } from "./bins";

type Row = Partial<Record<"count" | "length" | "p" | "expected", number>>;

/** A histogram as tall as the card lets it be. */
function Filling(props: { label: string; bars: Bars; onHover: (bar?: number) => void }) {
  const { accent } = useTheme();
  const { ref, height } = useSize();
  return (
    <div class="filling" ref={ref}>
      {height > 0 && <Histogram {...props} height={height} colour={accent} />}
    </div>
  );
}

/** The rows of `match --counts` or `longest_bout`, which are probabilities, or of `bouts`, which are expected numbers. */
function Figure({ title, data, unit }: { title: string; data: Rows; unit: Unit }) {
  const [bar, setBar] = useState<number>();
  const isProbability = data.columns.some(({ name }) => name === "p");
  const { weights, bars } = useMemo(() => {
    const weights: Weights = records<Row>(data).map((row) => [
      row.count ?? row.length ?? 0,
      row.p ?? row.expected ?? 0,
    ]);
    return { weights, bars: (isProbability ? evenBins : growingBins)(weights, unit) };
  }, [data, unit, isProbability]);
  if (weights.length === 0) return <Empty title="It never happens here" />;

  const [low, median, high] = [0.05, 0.5, 0.95].map((share) => show(quantile(weights, share), unit));
  const range = low === high ? "all but certain" : `90% from ${low ?? ""} to ${high ?? ""}`;
  const overall = isProbability ? `expected · ${range}` : `on average · half last ${median ?? ""} or less`;
  const weight = bar === undefined ? 0 : (bars.strong[bar] ?? 0) + (bars.weak[bar] ?? 0);
  const hovered = isProbability
    ? `probability ${probability(weight)}`
    : `${rough(weight)} of ${rough(total(weights))} expected bouts`;
  return (
    <>
      <p class="headline">
        <strong>{bar === undefined ? show(mean(weights), unit) : bars.span(bar)}</strong>{" "}
        <span>{bar === undefined ? overall : hovered}</span>
      </p>
      <Filling label={`${title}: ${range}`} bars={bars} onHover={setBar} />
    </>
  );
}

export function Distribution(props: {
  title: string;
  note?: string;
  query: Query<Rows>;
  unit: Unit;
  children?: ComponentChildren;
}) {
  const { title, note, query, unit, children } = props;
  return (
    <Card title={title} note={note} actions={children} class="distribution">
      <Result query={query}>{(data) => <Figure title={title} data={data} unit={unit} />}</Result>
    </Card>
  );
}
