// The client of the HTTP API. A request's keys are its command's arguments and long flags.
import { tableFromIPC, type Table } from "@uwdata/flechette";

export type Endpoint = "sql" | "match" | "summary" | "explore" | "entities" | "timeline";
export type Argument = string | number | boolean | readonly string[] | null | undefined;

/** An argument that is absent, false or empty is neither sent nor shown. */
export interface Request {
  endpoint: Endpoint;
  args: Record<string, Argument>;
}

export type ColumnType = "integer" | "float" | "text" | "boolean" | "timestamp" | "date" | "other";
export interface Column {
  name: string;
  type: ColumnType;
}

/** An integer that a number cannot hold is a string of its digits. */
export type Cell = string | number | boolean | null;

export interface Rows {
  columns: Column[];
  rows: Cell[][];
  truncated: boolean;
  notices: string[];
  plan: string | null;
  seconds: number;
}

/** What went wrong and, counted from 1 in characters, where in the pattern or the SQL. */
export interface Fault {
  kind: string;
  message: string;
  line?: number | null;
  column?: number | null;
  length?: number | null;
}

class Failure extends Error {
  constructor(readonly fault: Fault) {
    super(fault.message);
  }
}

export function faultOf(error: unknown): Fault {
  if (error instanceof Failure) return error.fault;
  return { kind: "page", message: error instanceof Error ? error.message : String(error) };
}

export const token = new URLSearchParams(location.search).get("token") ?? "";

export function givenArguments(request: Request): [string, NonNullable<Argument>][] {
  return Object.entries(request.args).filter((entry): entry is [string, NonNullable<Argument>] => {
    const value = entry[1];
    return Array.isArray(value) ? value.length > 0 : value != null && value !== false && value !== "";
  });
}

async function send(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    signal,
  }).catch(() => {
    const message =
      "The server does not answer. If `markhive serve` has stopped, start it and open its new URL.";
    throw new Failure({ kind: "offline", message });
  });
  if (response.ok) return response;
  const refusal = (await response.json().catch(() => null)) as { error?: Fault } | null;
  throw new Failure(refusal?.error ?? { kind: "http", message: `The server answered ${response.status}.` });
}

function post(request: Request, extras: object, signal?: AbortSignal): Promise<Response> {
  return send(request.endpoint, { ...Object.fromEntries(givenArguments(request)), ...extras }, signal);
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  const rounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return rounded && context?.source && /^-?\d+$/.test(context.source) ? context.source : value;
}

async function readJson<T>(response: Response): Promise<T> {
  const text = await response.text();
  // A reviver is slow, so it runs only where it may be needed.
  return JSON.parse(text, /[[,:]-?\d{16,}[,\]}]/.test(text) ? keepDigits : undefined) as T;
}

export async function getJson<T>(path: string, signal?: AbortSignal): Promise<T> {
  return readJson<T>(await send(path, undefined, signal));
}

export async function fetchRows(request: Request, limit?: number, signal?: AbortSignal): Promise<Rows> {
  return readJson<Rows>(await post(request, { limit }, signal));
}

/** Times and 64-bit integers come as `bigint`s. */
export async function fetchArrow(request: Request, signal?: AbortSignal): Promise<Table> {
  const response = await post(request, { format: "arrow" }, signal);
  return tableFromIPC(await response.arrayBuffer(), { useBigInt: true, useBigIntTimestamp: true });
}

/** Saves the whole result as `name.csv` or `name.parquet`. */
export async function download(request: Request, format: "csv" | "parquet", name: string): Promise<void> {
  const blob = await (await post(request, { format })).blob();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = `${name}.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The rows as objects, by the names of their columns. */
export function records<T = Record<string, Cell>>({ columns, rows }: Pick<Rows, "columns" | "rows">): T[] {
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i]])) as T);
}
