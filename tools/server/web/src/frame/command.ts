// Turns a request into the command line that gives the same rows, for a POSIX shell.
import { givenArguments, type Request } from "./api";

const POSITIONAL: Partial<Record<Request["endpoint"], string[]>> = {
  sql: [],
  match: ["stream", "pattern"],
  explore: ["stream", "series"],
};

function shellWord(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  if (word.includes("'") && !/["$`\\!]/.test(word)) return `"${word}"`;
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** `markhive VERB ...`, written so that no value can be taken for a flag. */
export function commandLine(verb: string, positional: string[], flags: string[] = []): string {
  const dashed = positional.some((word) => word.startsWith("-"));
  const words = dashed ? [...flags, "--", ...positional] : [...positional, ...flags];
  return ["markhive", verb, ...words.map(shellWord)].join(" ");
}

export function commandOf(archive: string, request: Request): string {
  const names = POSITIONAL[request.endpoint] ?? ["stream"];
  const flags = givenArguments(request).flatMap(([key, value]) => {
    if (names.includes(key)) return [];
    const flag = key === "query" ? "--command" : `--${key.replaceAll("_", "-")}`;
    if (value === true) return [flag];
    const values = typeof value === "object" ? value : [String(value)];
    return values.flatMap((one) =>
      one.startsWith("-") ? [`${flag}=${one}`] : [key === "query" ? "-c" : flag, one],
    );
  });
  const positional = names.map((name) => String(request.args[name] ?? ""));
  return commandLine(request.endpoint, [archive, ...positional], flags);
}
