// The entity's whole extent, with a window on the part in sight.
import { useMemo, useRef } from "preact/hooks";
import { cssPercent } from "../frame/format";
import { Canvas, place } from "./Canvas";
import { drawShades, drawStack } from "./drawStates";
import type { Layer, Means } from "./layers";
import type { Navigation } from "./navigation";
import type { Series } from "./series";
import { pointerShare } from "./Surface";
import { part, shareAt, viewportOf, type Viewport } from "./viewport";

export function Overview(props: {
  layer: Layer<Means>;
  series: Series[];
  stack: boolean;
  view: Viewport;
  navigation: Navigation;
}) {
  const { layer, series, stack, view } = props;
  const {
    extent: { since, until },
    move,
  } = props.navigation;
  const whole = useMemo(() => viewportOf({ since, until }), [since, until]);
  // The same element is not rendered again, so the picture is not redrawn while the window moves.
  const picture = useMemo(
    () => (
      <Canvas
        label="Overview"
        view={whole}
        draw={(sheet) => (stack ? drawStack : drawShades)(sheet, place(sheet, layer), series)}
      />
    ),
    [whole, layer, series, stack],
  );
  const [left, size] = [shareAt(whole, view.start) + view.lead / whole.span, view.span / whole.span];

  // Dragging moves the window if it began there, and otherwise marks out a new one. A click centres it.
  const drag = useRef<{ from: number; grip: number | null; moved: boolean }>(null);
  const onPointerDown = (event: PointerEvent) => {
    const from = pointerShare(event);
    const onWindow = size < 1 && (event.target as Element).matches(".window");
    drag.current = { from, grip: onWindow ? from - left : null, moved: false };
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
  };
  const onPointerMove = (event: PointerEvent) => {
    if (!drag.current) return;
    const [{ from, grip }, to] = [drag.current, pointerShare(event)];
    if (grip !== null) move(() => part(whole, to - grip, size), false);
    else if (Math.abs(to - from) > 0.003)
      move(() => part(whole, Math.min(from, to), Math.abs(to - from)), false);
    else return;
    drag.current.moved = true;
  };
  const onPointerUp = (event: PointerEvent) => {
    if (drag.current?.grip === null && !drag.current.moved)
      move(() => part(whole, pointerShare(event) - size / 2, size));
    drag.current = null;
  };

  return (
    <div
      class="overview"
      onPointerDown={onPointerDown}
      onPointerMove={onPointerMove}
      onPointerUp={onPointerUp}
      onPointerCancel={() => (drag.current = null)}
    >
      {picture}
      <div class="veil" style={{ left: 0, width: cssPercent(left) }} />
      <div class="veil" style={{ left: cssPercent(left + size), right: 0 }} />
      {size < 1 && (
        <div class="window" style={{ left: cssPercent(left + size / 2), width: cssPercent(size) }} />
      )}
    </div>
  );
}
