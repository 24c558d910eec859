// The trees behind the names of features, such as `fixture=Bathroom/Shower & hour=6:12`.
import type { Stream } from "../frame/archive";
import { modulo, readLength } from "../frame/clock";

export type Column = NonNullable<Stream["columns"]>[number];

/** One `--by`, or a Markov stream's states, or the patterns that are counted beside those. */
export type Hierarchy = { text: string; levels: string[] } & (
  | { kind: "columns"; columns: Column[] }
  | { kind: "states"; groups: Record<string, string[]> }
  | { kind: "number" | "hour" | "weekday" | "elapsed" | "patterns" }
);

export interface Node {
  /** As `--slice` and the rest take it. */
  name: string;
  level: string;
  path: string;
  hierarchy: Hierarchy;
}

export interface Feature {
  name: string;
  nodes: Node[];
}

const WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
export const PERIODS: Partial<Record<Hierarchy["kind"], number>> = { hour: 24, weekday: 7 };

const escaped = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export function readHierarchies(stream: Stream, by: string[], groups: string[]): Hierarchy[] {
  const find = (name: string) =>
    stream.columns?.find((own) => own.name.toLowerCase() === name.trim().toLowerCase());
  const read = (text: string): Hierarchy[] => {
    const columns = find(text) ? [find(text)] : text.split("/").map(find);
    if (columns.every((column) => column !== undefined)) {
      return [{ kind: "columns", text, columns, levels: columns.map(({ name }) => name) }];
    }
    const word = (text.split("=")[0] ?? "").trim();
    const [column, kind] = [find(word), word.toLowerCase()];
    if (column) return [{ kind: "number", text, levels: [column.name] }];
    return kind === "hour" || kind === "weekday" || kind === "elapsed"
      ? [{ kind, text, levels: [kind] }]
      : [];
  };
  if (stream.kind !== "markov") return by.flatMap(read);
  const given = groups
    .map((group) => group.split("="))
    .map(([name = "", states = ""]) => [name, states.split(",")] as const);
  const all = { ...stream.groups, ...Object.fromEntries(given) };
  const states: Hierarchy = { kind: "states", text: "state", levels: ["group", "state"], groups: all };
  const patterns: Hierarchy = { kind: "patterns", text: "pattern", levels: ["pattern"] };
  return [states, patterns, ...by.filter((text) => !/^(group\/)?state$/i.test(text.trim())).flatMap(read)];
}

export function readNode(name: string, hierarchies: Hierarchy[]): Node | undefined {
  for (const hierarchy of hierarchies) {
    const level = hierarchy.levels.find((level) => name.startsWith(`${level}=`));
    if (level !== undefined) return { name, level, path: name.slice(level.length + 1), hierarchy };
  }
  return undefined;
}

export function readFeature(name: string, hierarchies: Hierarchy[]): Feature {
  const levels = hierarchies.flatMap(({ levels }) => levels.map(escaped));
  const parts = name.split(new RegExp(` & (?=(?:${levels.join("|")})=)`));
  return { name, nodes: parts.flatMap((part) => readNode(part, hierarchies) ?? []) };
}

/** The edges of a range. On a clock or in a week, the upper one may lie past the period's end. */
export function span({ path, hierarchy }: Node): [number, number] | undefined {
  const named = new RegExp(String.raw`[={,]\s*${escaped(path)}\s*=([^/{},=]+)`).exec(hierarchy.text);
  const edge = (text: string, otherwise: number) => {
    const day = WEEKDAYS.indexOf(text.toLowerCase());
    if (text === "") return otherwise;
    return hierarchy.kind === "elapsed" ? (readLength(text) ?? NaN) : day < 0 ? Number(text) : day;
  };
  const period = PERIODS[hierarchy.kind];
  const [first = "", second] = (named?.[1] ?? path).split(":").map((text) => text.trim());
  const low = edge(first, period ? 0 : -Infinity);
  const high = second === undefined ? low + 1 : edge(second, period ?? Infinity);
  if (Number.isNaN(low) || Number.isNaN(high)) return undefined;
  return [low, period ? low + (modulo(high - low, period) || period) : high];
}

/** Whether `inner` lies beneath `outer`. */
export function holds(outer: Node, inner: Node): boolean {
  const { hierarchy } = outer;
  if (hierarchy !== inner.hierarchy || outer.name === inner.name || hierarchy.kind === "patterns")
    return false;
  if (hierarchy.kind === "columns")
    return outer.level !== inner.level && inner.path.startsWith(`${outer.path}/`);
  if (hierarchy.kind === "states") {
    const members = ({ level, path }: Node) => (level === "group" ? (hierarchy.groups[path] ?? []) : [path]);
    return outer.level === "group" && members(inner).every((state) => members(outer).includes(state));
  }
  const [around, within, period] = [span(outer), span(inner), PERIODS[hierarchy.kind]];
  if (!around || !within) return false;
  const turn = period && within[0] < around[0] ? period : 0;
  return within[0] + turn >= around[0] && within[1] + turn <= around[1];
}

/** Whether its values are numbers of matches, and so not in the measure's unit. */
export const countsPattern = ({ nodes }: Feature): boolean =>
  nodes.some(({ hierarchy }) => hierarchy.kind === "patterns");

export interface Tree {
  leaves: Feature[];
  /** The nodes above the leaves, each after those that it holds. */
  inner: Node[];
}

/** `names` are the features of one result, in which those of leaves come first. */
export function readTree(names: string[], hierarchies: Hierarchy[]): Tree {
  const features = names.map((name) => readFeature(name, hierarchies));
  const distinct = (some: Feature[]) => [
    ...new Map(some.flatMap(({ nodes }) => nodes).map((node) => [node.name, node])).values(),
  ];
  const [all, depth] = [distinct(features), Math.max(1, features[0]?.nodes.length ?? 0)];
  const isLeaf = ({ nodes }: Feature) =>
    nodes.length >= depth && !nodes.some((node) => all.some((other) => holds(node, other)));
  const count = features.findLastIndex(isLeaf) + 1;
  return { leaves: features.slice(0, count), inner: distinct(features.slice(count)) };
}

/** A node's own value, without those above it: `Shower`, or `06–12`. */
export function label(node: Node): string {
  const { hierarchy, level, path } = node;
  if (hierarchy.kind === "states") return level === "group" ? `@${path}` : path;
  if (hierarchy.kind === "patterns") return path;
  if (hierarchy.kind === "columns") return values(node)?.at(-1) ?? path;
  const [low, high] = path.split(":");
  if (low === undefined || high === undefined) return path;
  if (hierarchy.kind === "hour") return `${low.padStart(2, "0")}–${high.padStart(2, "0")} h`;
  if (hierarchy.kind === "weekday")
    return `${WEEKDAYS[Number(low)] ?? low}–${WEEKDAYS[Number(high) - 1] ?? high}`;
  return low === "" ? `< ${high}` : high === "" ? `≥ ${low}` : `${low}–${high}`;
}

/** The value of each column down to the node's own. Undefined if a `/` in one of them hides where they part. */
export function values({ hierarchy, level, path }: Node): string[] | undefined {
  const depth = hierarchy.levels.indexOf(level) + 1;
  const parts = depth === 1 ? [path] : path.split("/");
  return parts.length === depth ? parts : undefined;
}
