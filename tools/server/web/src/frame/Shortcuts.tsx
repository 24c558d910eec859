import { useEffect, useRef } from "preact/hooks";
import { token } from "./api";
import { IconButton } from "./Icon";

export type Shortcut = readonly [keys: string, effect: string];

/** Whether a key press is the page's to handle, and not a field's or the browser's. */
function isShortcut(event: KeyboardEvent): boolean {
  const typing = (event.target as Element).closest(
    "input[type=text], select, textarea, [contenteditable], dialog",
  );
  return !(typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey);
}

/** Calls the handler named by a pressed key, anywhere on the page but in a field. */
export function useShortcuts(handlers: Partial<Record<string, () => void>>): void {
  const latest = useRef(handlers);
  latest.current = handlers;
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const handler = isShortcut(event) && latest.current[event.key];
      if (!handler) return;
      event.preventDefault();
      handler();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}

/** A button, and the list of keys that it opens. */
export function ShortcutList({ shortcuts }: { shortcuts: readonly Shortcut[] }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const show = () => dialog.current?.showModal();
  useShortcuts({ "?": show });
  return (
    <>
      <IconButton icon="keyboard" label="Keyboard shortcuts" onClick={show} />
      <dialog class="shortcuts" ref={dialog} aria-label="Keyboard shortcuts">
        <header>
          <h2>Keyboard shortcuts</h2>
          <IconButton icon="close" label="Close" onClick={() => dialog.current?.close()} />
        </header>
        <dl>
          {shortcuts.map(([keys, effect]) => (
            <div key={keys}>
              <dt>
                {keys.split(" ").map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </dt>
              <dd>{effect}</dd>
            </div>
          ))}
        </dl>
        <a href={`licenses.txt?token=${encodeURIComponent(token)}`}>Licenses of the libraries in this page</a>
      </dialog>
    </>
  );
}
