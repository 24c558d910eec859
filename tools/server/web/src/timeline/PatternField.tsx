import { useEffect, useMemo, useRef } from "preact/hooks";
import type { Fault } from "../frame/api";
import type { Stream } from "../frame/archive";
import { Editor } from "../frame/Editor";
import { Field, useDraft } from "../frame/fields";
import { patternLanguage } from "../frame/patternLanguage";
import { setParams } from "../frame/route";
import { useShortcuts } from "../frame/Shortcuts";

const TYPING_PAUSE_MS = 300;

const run = (pattern: string) => setParams({ pattern, match: null }, { replace: true });

/** The pattern runs whenever the typing pauses. */
export function PatternField({ stream, pattern, fault }: { stream: Stream; pattern: string; fault?: Fault }) {
  const [draft, setDraft] = useDraft(pattern);
  const language = useMemo(() => patternLanguage(stream), [stream]);
  const holder = useRef<HTMLDivElement>(null);
  useShortcuts({ "/": () => holder.current?.querySelector<HTMLElement>("[contenteditable]")?.focus() });
  useEffect(() => {
    const timer = draft === pattern ? undefined : setTimeout(run, TYPING_PAUSE_MS, draft);
    return () => clearTimeout(timer);
  }, [draft, pattern]);
  return (
    <Field label="Pattern" grow>
      <div ref={holder}>
        <Editor
          label="Pattern"
          value={draft}
          onChange={setDraft}
          onSubmit={run}
          language={language}
          fault={draft === pattern ? fault : undefined}
          placeholder="Type states, with . * + ? | [ ] ( ) { }"
        />
      </div>
    </Field>
  );
}
