// A view's layout: its controls, its content, and the command that gives the same result.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Request } from "./api";
import { useArchive } from "./archive";
import { commandOf } from "./command";
import { CopyButton } from "./fields";

export interface Command {
  /** Which part of the view it gives, if the view has several commands. */
  label?: string;
  /** A request, or a finished command line. */
  request: Request | string;
}

function CommandBar({ commands }: { commands: Command[] }) {
  const { archive } = useArchive();
  const [label, setLabel] = useState<string>();
  const chosen = commands.find((command) => command.label === label) ?? commands[0];
  if (!chosen) return null;
  const line = typeof chosen.request === "string" ? chosen.request : commandOf(archive, chosen.request);
  return (
    <footer class="command-bar">
      {commands.length > 1 && (
        <select
          aria-label="Command for"
          value={chosen.label}
          onChange={(event) => setLabel(event.currentTarget.value)}
        >
          {commands.map((command) => (
            <option key={command.label}>{command.label}</option>
          ))}
        </select>
      )}
      <code data-testid="command" tabIndex={0}>
        {line}
      </code>
      <CopyButton text={line} label="Copy command" />
    </footer>
  );
}

export function View(props: {
  toolbar?: ComponentChildren;
  commands?: (Command | null | undefined | false)[];
  class?: string;
  children: ComponentChildren;
}) {
  return (
    <>
      <main>
        {props.toolbar && <div class="toolbar">{props.toolbar}</div>}
        <div class={`content ${props.class ?? ""}`}>{props.children}</div>
      </main>
      <CommandBar commands={(props.commands ?? []).filter((command) => !!command)} />
    </>
  );
}

export function Card(props: {
  title: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}) {
  return (
    <section class={`card ${props.class ?? ""}`} aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        <span class="note">{props.note}</span>
        {props.actions}
      </header>
      {props.children}
    </section>
  );
}
