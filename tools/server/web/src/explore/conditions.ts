// The nodes of hierarchies, as SQL tests of an event stream's rows.
import type { Stream } from "../frame/archive";
import { allOf, identifier, literal, timeColumn } from "../frame/sqlParts";
import { PERIODS, readNode, span, values, type Column, type Hierarchy, type Node } from "./hierarchy";
import type { Shape } from "./moves";

function equals({ name, type }: Column, value: string): string {
  if (value === "(null)") return `${identifier(name)} IS NULL`;
  const isBare = ["integer", "float", "boolean"].includes(type) && /^(-?[\d.]+|true|false)$/.test(value);
  return `${identifier(name)} = ${isBare ? value : literal(value)}`;
}

function inRange(node: Node, stream: Stream): string | undefined {
  const [edges, { kind }, time] = [span(node), node.hierarchy, timeColumn(stream)];
  if (!edges || kind === "elapsed") return undefined;
  const [[low, high], period] = [edges, PERIODS[kind] ?? Infinity];
  const minutes = edges.every(Number.isInteger) ? "" : ` + extract(minute FROM ${time}) / 60.0`;
  const clock = kind === "hour" ? `extract(hour FROM ${time})${minutes}` : `extract(isodow FROM ${time}) - 1`;
  const value = kind === "number" ? identifier(node.level) : clock;
  if (high > period) return `${value} >= ${low} OR ${value} < ${high - period}`;
  const hasLow = kind === "number" ? Number.isFinite(low) : low > 0;
  return (
    allOf([hasLow && `${value} >= ${low}`, high < period && `${value} < ${high}`]) || `${value} IS NOT NULL`
  );
}

function holdsRow(node: Node, stream: Stream): string | undefined {
  const { hierarchy, level, path } = node;
  if (hierarchy.kind !== "columns") return hierarchy.kind === "states" ? undefined : inRange(node, stream);
  const [columns, parts] = [hierarchy.columns.slice(0, hierarchy.levels.indexOf(level) + 1), values(node)];
  if (parts) return allOf(columns.map((column, place) => equals(column, parts[place] ?? "")));
  return `concat_ws('/', ${columns.map(({ name }) => identifier(name)).join(", ")}) = ${literal(path)}`;
}

/** The test of the rows that some nodes hold and the slices leave. It is empty for all rows, and undefined if SQL has none. */
export function rowsOf(
  nodes: Node[],
  shape: Shape,
  hierarchies: Hierarchy[],
  stream: Stream,
): string | undefined {
  const read = (names: string[]) => names.map((name) => readNode(name, hierarchies));
  const [sliced, diced] = [read(shape.slice), read(shape.dice)];
  const test = (node?: Node) => node && holdsRow(node, stream);
  if ([...nodes, ...sliced, ...diced].some((node) => test(node) === undefined)) return undefined;
  const kept = hierarchies.map((own) =>
    diced
      .filter((node) => node?.hierarchy === own)
      .map(test)
      .join(" OR "),
  );
  return allOf([
    ...new Set([...nodes.map(test), ...kept]),
    ...sliced.map((node) => `(${test(node) ?? ""}) IS NOT TRUE`),
  ]);
}
