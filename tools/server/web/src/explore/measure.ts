// A measure, written again for only some of an event's rows.
import { allOf } from "../frame/sqlParts";
import { plainSql } from "./series";

/** The parts of `name([DISTINCT] arguments) [FILTER (WHERE test)]`. */
function readCall(measure: string) {
  const [, call = "", test] =
    /^(.*?)(?:\s*FILTER\s*\(\s*WHERE\s(.*)\))?$/is.exec(plainSql(measure).trim()) ?? [];
  const [, name = "", distinct = "", inside = ""] = /^(\w+)\s*\(\s*(DISTINCT\s+)?(.*)\)$/is.exec(call) ?? [];
  return { call, name, distinct, inside: inside.trim(), test, isPlainSum: /^sum$/i.test(name) && !distinct };
}

/** The measure over the rows that pass a test. */
export function narrowed(measure: string, rows: string): string {
  const { call, test } = readCall(measure);
  const both = allOf([test, rows]);
  return both ? `${call} FILTER (WHERE ${both})` : call;
}

/** A row pattern's aggregates take no FILTER, but most pass over nulls. */
export function narrowedByCase(measure: string, rows: string): string | undefined {
  const { call, name, distinct, inside, test } = readCall(measure);
  const both = allOf([test, rows]);
  if (/\bORDER\s+BY\b|\bWITHIN\s+GROUP\b/i.test(call)) return undefined;
  if (!both) return call;
  const takesOneValue = /^(count|sum|avg|mean|min|max|median|stddev\w*|var\w*)$/i.test(name);
  return takesOneValue
    ? `${name}(${distinct}CASE WHEN ${both} THEN ${inside === "*" ? 1 : inside} END)`
    : undefined;
}

/** In `explore`, the sum of no rows is 0. */
export function asExplored(aggregate: string, measure: string): string {
  return readCall(measure).isPlainSum ? `coalesce(${aggregate}, 0)` : aggregate;
}
