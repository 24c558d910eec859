// Names and values, as SQL and patterns need them written.

export function sqlText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** Always quoted, since any plain word may be a keyword. */
export function sqlName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function patternName(state: string): string {
  return /^[^\s()[\]{}|*+?^$.@",&:=!\\]+$/.test(state) ? state : `"${state.replace(/["\\]/g, "\\$&")}"`;
}
