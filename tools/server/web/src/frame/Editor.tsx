// CodeMirror, as a controlled field that underlines the server's complaint.
import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics, type Diagnostic } from "@codemirror/lint";
import { Annotation, Compartment, EditorState, type Extension, type Text } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Fault } from "./api";

const highlighting = HighlightStyle.define([
  { tag: [tags.keyword, tags.operator], color: "var(--accent)" },
  { tag: [tags.string, tags.labelName], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--highlight)" },
  { tag: [tags.comment, tags.bracket, tags.punctuation], color: "var(--muted)" },
]);

const oneLine = EditorState.transactionFilter.of((change) => {
  if (change.newDoc.lines === 1) return change;
  const insert = change.newDoc.sliceString(0, undefined, " ");
  return { changes: { from: 0, to: change.startState.doc.length, insert }, selection: change.newSelection };
});

const fromOutside = Annotation.define<boolean>();
const languageSlot = new Compartment();

function diagnosticsOf(text: Text, fault?: Fault): Diagnostic[] {
  if (!fault?.column || (fault.line ?? 1) > text.lines) return [];
  const line = text.line(fault.line ?? 1);
  // The server counts characters, and the editor UTF-16 units.
  const characters = Array.from(text.sliceString(line.from));
  const offset = (count: number) => line.from + characters.slice(0, count).join("").length;
  // A fault past the end, such as a missing bracket, marks the last character.
  const start = Math.max(0, Math.min(fault.column, characters.length) - 1);
  const [message = ""] = fault.message.split("\n");
  return [
    { from: offset(start), to: offset(start + Math.max(1, fault.length ?? 1)), severity: "error", message },
  ];
}

interface Props {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** Called on Ctrl-Enter or, unless it is `multiline`, on Enter. */
  onSubmit?: (value: string) => void;
  multiline?: boolean;
  placeholder?: string;
  /** Syntax and completions. Keep it the same object between renders. */
  language?: Extension;
  fault?: Fault;
}

export function Editor(props: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const latest = useRef(props);
  latest.current = props;

  useLayoutEffect(() => {
    const { label, value, multiline, placeholder: hint = "" } = latest.current;
    const submit = ({ state }: EditorView) => {
      latest.current.onSubmit?.(state.doc.toString());
      return true;
    };
    const view = new EditorView({
      parent: parent.current ?? undefined,
      doc: value,
      extensions: [
        languageSlot.of([]),
        multiline
          ? EditorView.lineWrapping
          : [oneLine, keymap.of([{ key: "Enter", run: submit, shift: submit }])],
        keymap.of([
          { key: "Mod-Enter", run: submit },
          { key: "Tab", run: acceptCompletion },
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        history(),
        autocompletion({ icons: false }),
        bracketMatching(),
        syntaxHighlighting(highlighting),
        placeholder(hint),
        EditorView.contentAttributes.of({ "aria-label": label, "aria-multiline": String(!!multiline) }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((change) => change.annotation(fromOutside))) {
            latest.current.onChange(state.doc.toString());
          }
        }),
      ],
    });
    editor.current = view;
    return () => view.destroy();
  }, []);

  const { value, language, fault } = props;
  useLayoutEffect(() => {
    const view = editor.current;
    if (!view || view.state.doc.toString() === value) return;
    view.dispatch({
      changes: { from: 0, to: view.state.doc.length, insert: value },
      annotations: fromOutside.of(true),
    });
  }, [value]);
  useLayoutEffect(
    () => editor.current?.dispatch({ effects: languageSlot.reconfigure(language ?? []) }),
    [language],
  );
  useLayoutEffect(() => {
    const view = editor.current;
    view?.dispatch(setDiagnostics(view.state, diagnosticsOf(view.state.doc, fault)));
  }, [fault]);

  return (
    <div
      class={props.multiline ? "editor multiline" : "editor"}
      data-invalid={!!fault?.column}
      ref={parent}
    />
  );
}
