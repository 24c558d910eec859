// What the view asks about one state.
import type { Request } from "../frame/api";
import type { Stream } from "../frame/archive";
import { patternName } from "../frame/quote";
import { literal } from "../frame/sqlParts";

export interface Scope extends Record<string, string> {
  stream: string;
  entity: string;
  since: string;
  until: string;
}

/** A row of `summary` names a group as a pattern does. */
export function stepIn({ states = [] }: Stream, state: string): string {
  return states.includes(state) || !state.startsWith("@") ? patternName(state) : state;
}

/** Matches once for each bout, at its start or once it has lasted so long. */
export const boutOf = (step: string, lasting = ""): string =>
  `(^ | [^${step}]) ${step}${lasting && `{${lasting}}`}`;

export const counts = (scope: Scope, pattern: string): Request => ({
  endpoint: "match",
  args: { ...scope, pattern, counts: true },
});

/** `states` is a list, which cannot hold a name with a comma. */
const only = (state: string) => (state.includes(",") ? "" : state);

export function lengths(
  table: "bouts" | "longest_bout",
  { stream, ...scope }: Scope,
  state: string,
): Request {
  const given = Object.entries({ ...scope, states: only(state) }).filter(([, value]) => value);
  const options = [literal(stream), ...given.map(([name, value]) => `${name} => ${literal(value)}`)];
  const where = only(state) ? "" : ` WHERE state = ${literal(state)}`;
  const query = `SELECT length, ${table === "bouts" ? "expected" : "p"} FROM ${table}(${options.join(", ")})${where}`;
  return { endpoint: "sql", args: { query } };
}

export function acrossEntities(scope: Scope, entities: string[], state: string): Request {
  return { endpoint: "summary", args: { ...scope, entity: entities, states: only(state) } };
}
