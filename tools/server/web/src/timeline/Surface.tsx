// The clear sheet over the lanes, which takes the wheel, the pointer and the keys.
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { cssPercent } from "../frame/format";
import type { Bucket } from "./layers";
import { zoom, type Navigation } from "./navigation";
import { part, shareAt, timeAt, zoomed, type Viewport } from "./viewport";

/** How far across the listening element the pointer is. */
export function pointerShare(event: MouseEvent): number {
  const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
  return (event.clientX - left) / width;
}

interface Props {
  view: Viewport;
  navigation: Navigation;
  /** What the keys step the readout through. */
  buckets: Bucket[];
  /** `y` is the pointer's, in the window. */
  readout: (time: bigint, y?: number) => ComponentChildren;
}

export function Surface({ view, navigation, buckets, readout }: Props) {
  const { move, extent } = navigation;
  /** It has no height if the keys put it there. */
  const [cursor, setCursor] = useState<{ share: number; y?: number; top?: number }>();
  const [marked, setMarked] = useState<{ from: number; to: number }>();
  const pointers = useRef(new Map<number, number>());
  const pan = (by: number, glide = true) => move((old) => part(old, by, 1), glide);

  const onWheel = (event: WheelEvent) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      pan((sideways * pixels) / (event.currentTarget as Element).clientWidth, false);
    } else {
      // A pinch on a trackpad comes as small turns of the wheel, with Ctrl.
      const turn = event.deltaY * pixels * (event.ctrlKey ? 0.012 : 0.004);
      zoom(navigation, Math.exp(Math.max(-1, Math.min(turn, 1))), pointerShare(event));
    }
  };

  const onPointerDown = (event: PointerEvent) => {
    if (event.button !== 0) return;
    const share = pointerShare(event);
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    if (event.shiftKey) setMarked({ from: share, to: share });
    else pointers.current.set(event.pointerId, share);
  };
  const onPointerMove = (event: PointerEvent) => {
    const [share, last] = [pointerShare(event), pointers.current.get(event.pointerId)];
    const { top } = (event.currentTarget as Element).getBoundingClientRect();
    setCursor(
      last === undefined && !marked ? { share, y: event.clientY, top: event.clientY - top } : undefined,
    );
    if (marked) setMarked({ ...marked, to: Math.max(0, Math.min(share, 1)) });
    if (last === undefined) return;
    pointers.current.set(event.pointerId, share);
    const other = [...pointers.current].find(([id]) => id !== event.pointerId)?.[1];
    if (other === undefined) pan(last - share, false);
    else if (share !== other && last !== other)
      move((old) => zoomed(old, Math.abs((last - other) / (share - other)), other), false);
  };
  const onPointerUp = (event: PointerEvent) => {
    pointers.current.delete(event.pointerId);
    const size = marked ? Math.abs(marked.to - marked.from) : 0;
    if (marked && size > 0.003) move((old) => part(old, Math.min(marked.from, marked.to), size));
    setMarked(undefined);
  };

  const stepCursor = (by: 1 | -1) => {
    const middles = buckets
      .map(({ start, end }) => (shareAt(view, start) + shareAt(view, end)) / 2)
      .filter((share) => share >= 0 && share < 1);
    const from = (cursor?.share ?? 0.5) + by * 1e-9;
    const share =
      by > 0 ? middles.find((middle) => middle > from) : middles.findLast((middle) => middle < from);
    if (share !== undefined) setCursor({ share });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const stride = event.shiftKey ? 0.9 : 0.15;
    const actions: Partial<Record<string, () => void>> = {
      ArrowLeft: () => pan(-stride),
      ArrowRight: () => pan(stride),
      ArrowUp: () => zoom(navigation, 0.5, cursor?.share),
      ArrowDown: () => zoom(navigation, 2, cursor?.share),
      Home: () => move((old) => ({ ...old, start: extent.since, lead: 0 })),
      End: () => move((old) => ({ ...old, start: extent.until })),
      ",": () => stepCursor(-1),
      ".": () => stepCursor(1),
      Escape: () => setCursor(undefined),
    };
    const action = actions[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  };

  return (
    <div
      class="surface"
      role="application"
      aria-label="Timeline. The arrows pan and zoom, and comma and full stop read the values."
      tabIndex={0}
      onWheel={onWheel}
      onPointerDown={onPointerDown}
      onPointerMove={onPointerMove}
      onPointerUp={onPointerUp}
      onPointerCancel={onPointerUp}
      onPointerLeave={() => setCursor(undefined)}
      onBlur={() => setCursor(undefined)}
      onDblClick={(event) => zoom(navigation, event.shiftKey ? 4 : 0.25, pointerShare(event))}
      onKeyDown={onKeyDown}
    >
      {marked && (
        <div
          class="marked"
          style={{
            left: cssPercent(Math.min(marked.from, marked.to)),
            width: cssPercent(Math.abs(marked.to - marked.from)),
          }}
        />
      )}
      <div aria-live={cursor?.y === undefined ? "polite" : "off"}>
        {cursor && (
          <div class="cursor" style={{ left: cssPercent(cursor.share) }}>
            <div
              class={cursor.share > 0.6 ? "readout leftward" : "readout"}
              data-testid="readout"
              style={{ "--y": `${cursor.top ?? 0}px` }}
            >
              {readout(timeAt(view, cursor.share), cursor.y)}
            </div>
          </div>
        )}
      </div>
    </div>
  );
}
