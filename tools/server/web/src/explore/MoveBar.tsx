import type { Exploration, Track } from "./events";
import { label } from "./hierarchy";
import { moves, type Shape } from "./moves";

/** What can be done to each node of the picked feature. `categories` are the columns that could be another level. */
export function MoveBar(props: {
  exploration: Exploration;
  picked: Track;
  categories: string[];
  change: (shape: Partial<Shape>) => void;
}) {
  const {
    exploration: { tree, settings, hierarchies },
    picked,
    categories,
    change,
  } = props;
  const finer = categories
    .filter((name) => !hierarchies.some(({ levels }) => levels.includes(name)))
    .slice(0, 3);
  return (
    <div class="move-bar">
      {picked.nodes.length === 0 && (
        <span class="muted">
          {tree.leaves.length > 0
            ? "Click a feature's name to roll it up, drill into it or slice it away."
            : "Add a hierarchy to split the total into features."}
        </span>
      )}
      {picked.nodes.map((node) => (
        <div key={node.level} role="group" aria-label={node.name}>
          <strong>{label(node)}</strong>
          {moves(node, tree, settings, finer).map(({ title, shape }) => (
            <button key={title} type="button" onClick={() => change(shape)}>
              {title}
            </button>
          ))}
        </div>
      ))}
    </div>
  );
}
