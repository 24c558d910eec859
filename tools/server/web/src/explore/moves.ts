// What a click can do to a node: roll it up, drill into it, slice it away, or keep it alone.
import { countsPattern, holds, label, readNode, span, type Node, type Tree } from "./hierarchy";

/** The flags that shape the features. */
export interface Shape {
  by: string[];
  roll_up: string[];
  drill_down: string[];
  slice: string[];
  dice: string[];
}

export interface Move {
  title: string;
  /** What changes. */
  shape: Partial<Shape>;
}

const without = (names: string[], name: string) => names.filter((other) => other !== name);

function rollUp(parent: Node, shape: Shape): Partial<Shape> {
  // A drill-down opens every node above it, so those beneath must go too.
  const staysOpen = (name: string) => {
    const node = readNode(name, [parent.hierarchy]);
    return name !== parent.name && !(node && holds(parent, node));
  };
  const wasOpened = shape.drill_down.includes(parent.name);
  return {
    drill_down: shape.drill_down.filter(staysOpen),
    roll_up: [...shape.roll_up, ...(wasOpened ? [] : [parent.name])],
  };
}

/** `finer` are the columns that could be another level. */
function drillDowns(node: Node, shape: Shape, finer: string[]): Move[] {
  const { hierarchy, name } = node;
  if (shape.roll_up.includes(name))
    return [{ title: "Drill down", shape: { roll_up: without(shape.roll_up, name) } }];
  if (hierarchy.kind === "hour" || hierarchy.kind === "weekday") {
    const [low, high] = span(node) ?? [0, 0];
    return high - low > 1
      ? [{ title: "Drill down", shape: { drill_down: [...shape.drill_down, name] } }]
      : [];
  }
  if (hierarchy.kind !== "columns") return [];
  const deeper = (column: string) =>
    shape.by.map((text) => (text === hierarchy.text ? `${text}/${column}` : text));
  return finer.map((column) => ({ title: `Drill down by ${column}`, shape: { by: deeper(column) } }));
}

export function moves(node: Node, tree: Tree, shape: Shape, finer: string[]): Move[] {
  if (node.hierarchy.kind === "patterns") return [];
  const parent = tree.inner.find((other) => holds(other, node));
  const isAlone = tree.leaves.every(
    (leaf) => countsPattern(leaf) || leaf.nodes.some(({ name }) => name === node.name),
  );
  const elsewhere = shape.dice.filter((name) => !readNode(name, [node.hierarchy]));
  const cuts = [
    { title: "Slice away", shape: { slice: [...shape.slice, node.name] } },
    { title: "Keep only", shape: { dice: [...elsewhere, node.name] } },
  ];
  return [
    ...(parent ? [{ title: `Roll up to ${label(parent)}`, shape: rollUp(parent, shape) }] : []),
    ...drillDowns(node, shape, finer),
    ...(isAlone ? [] : cuts),
  ];
}
