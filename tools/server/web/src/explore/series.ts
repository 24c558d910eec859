// Reads the clauses of a series that the server has accepted, so that they can be written again as SQL.
import { readLength } from "../frame/clock";
import { literal } from "../frame/sqlParts";

interface Bounds {
  filter?: string;
  /** SQL for a time. */
  start?: string;
  end?: string;
}

/** Lengths are in milliseconds, or in the unit of integer times. */
export interface Sliding extends Bounds {
  kind: "sliding";
  size: number;
  slide: number;
}

export interface Tuples extends Bounds {
  kind: "tuples";
  opens: string;
  closes: string;
  within: number;
  takesLast: boolean;
  overlaps: boolean;
}

export type Series = Sliding | Tuples;

const QUOTED = String.raw`'(?:[^']|'')*'|"(?:[^"]|"")*"`;
const CLAUSE = String.raw`FILTER|SIZE|SLIDE|W-START|W-END|FIRST|LAST|WITHIN|ALLOW\s+OVERLAP|STREAM\s+(?:START|END)`;
/** After these comes an operand, so `size` is a column's name there. */
const WANTS_OPERAND = /(^|[-+*/%<>=,|]|\b(AND|OR|NOT|IS|LIKE|ILIKE|BETWEEN|WHEN|THEN|ELSE|CASE))\s*$/i;

/** Each clause's text, under its words in capitals. */
function clauses(text: string): Map<string, string> {
  const found = new Map<string, string>();
  let [name, from, depth] = ["", 0, 0];
  for (const token of text.matchAll(new RegExp(String.raw`${QUOTED}|[()]|\b(${CLAUSE})\b`, "gi"))) {
    depth += Number(token[0] === "(") - Number(token[0] === ")");
    const body = text.slice(from, token.index);
    const isOperand = /^(FILTER|W-)/.test(name) && WANTS_OPERAND.test(body);
    if (token[1] && depth === 0 && !isOperand) {
      found.set(name, body.trim());
      [name, from] = [token[1].toUpperCase().replace(/\s+/, " "), token.index + token[0].length];
    }
  }
  return found.set(name, text.slice(from).trim());
}

/** `hour(time)` and its like belong to `explore` alone. */
export function plainSql(expression: string): string {
  const call = new RegExp(String.raw`${QUOTED}|\b(year|month|day|hour|minute|second)\s*\(`, "gi");
  return expression.replace(call, (whole, part?: string) => (part ? `extract(${part} FROM ` : whole));
}

/** Undefined if the text is not understood. */
export function readSeries(text: string): Series | undefined {
  const found = clauses(text);
  const predicate = (name: string) => (found.has(name) ? plainSql(found.get(name) ?? "") : undefined);
  const length = (name: string) => (found.has(name) ? readLength(found.get(name) ?? "") : undefined);
  const time = (name: string) => found.get(name)?.replace(/^\d+-\d+-.*/s, (date) => literal(date));
  const bounds = { filter: predicate("FILTER"), start: time("STREAM START"), end: time("STREAM END") };
  const [size, slide] = [length("SIZE"), length(found.has("SLIDE") ? "SLIDE" : "SIZE")];
  if (size && slide) return { kind: "sliding", size, slide, ...bounds };
  const [opens, closes, within] = [predicate("W-START"), predicate("W-END"), length("WITHIN")];
  if (!opens || !closes || !within) return undefined;
  const [takesLast, overlaps] = [found.has("LAST"), found.has("ALLOW OVERLAP")];
  return { kind: "tuples", opens, closes, within, takesLast, overlaps, ...bounds };
}
