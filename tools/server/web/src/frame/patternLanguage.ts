// Colours and completions for patterns. Only the server parses them.
import type { Completion, CompletionContext } from "@codemirror/autocomplete";
import { StreamLanguage } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import type { Stream } from "./archive";
import { patternName } from "./quote";

const QUOTED = /"(?:[^"\\]|\\.)*"?/;
const REPEAT = /\{[^}]*\}?/;
const NAME = /@?[^\s()[\]{}|*+?^$.@",]+|@/;
const TOKENS = new RegExp([QUOTED, REPEAT, NAME].map(({ source }) => source).join("|"), "g");

const syntax = StreamLanguage.define({
  token(line) {
    if (line.match(QUOTED)) return null;
    if (line.match(REPEAT)) return "number";
    if (line.match(NAME)) return line.current().startsWith("@") ? "labelName" : null;
    return /[()[\]]/.test(line.next() ?? "") ? "bracket" : "operator";
  },
});

export function patternLanguage({ states = [], groups = {} }: Stream): Extension {
  const options: Completion[] = [
    ...states.map((state) => ({ label: patternName(state), displayLabel: state })),
    ...Object.entries(groups).map(([name, members]) => ({
      label: `@${name}`,
      detail: members.slice(0, 6).join(" "),
    })),
  ];
  const labels = new Set(options.map(({ label }) => label));
  const autocomplete = ({ state, pos, explicit }: CompletionContext) => {
    const token = [...state.sliceDoc(0, pos).matchAll(TOKENS)].at(-1);
    if (!token || token.index + token[0].length < pos) return explicit ? { from: pos, options } : null;
    // After a whole name, Enter should run the pattern, and not pick a longer name.
    const finished = token[0].startsWith("{") || (labels.has(token[0]) && !explicit);
    return finished ? null : { from: token.index, options };
  };
  return [syntax, syntax.data.of({ autocomplete })];
}
