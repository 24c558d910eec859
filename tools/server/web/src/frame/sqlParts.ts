// Pieces of SQL that people will read, and so have no more quotes or brackets than they need.
import type { Stream } from "./archive";
import { sqlName, sqlText } from "./quote";

/** The words that do not read as a name when they stand bare. */
const RESERVED = new Set(
  `all and any array as asc between by case cast ceil convert cross cube current_date current_time current_timestamp
  current_user default desc distinct else end except exists extract false fetch filter first floor for from full group
  having in inner intersect interval into is join last lateral left like limit map natural not null offset on or order
  outer over overlay partition position range right rollup rows select session set size slide stream struct substring
  table then top trim true union unnest user using values when where window with within`.split(/\s+/),
);

export function identifier(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) && !RESERVED.has(name.toLowerCase()) ? name : sqlName(name);
}

export const timeColumn = (stream: Stream): string => identifier(stream.time_column ?? "time");

export const literal = (value: string | number | boolean): string =>
  typeof value === "string" ? sqlText(value) : String(value);

/** The tests that are given, joined by AND. It is empty if none is. */
export function allOf(tests: (string | false | undefined)[], separator = " "): string {
  const given = tests.filter((test): test is string => Boolean(test));
  const closed = given.map((test) => (given.length > 1 && /\bOR\b/i.test(test) ? `(${test})` : test));
  return closed.join(`${separator}AND `);
}
