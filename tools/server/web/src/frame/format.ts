// Numbers, as people read them.

const grouped = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number): string => grouped.format(value);

/** Exact up to five digits, and then as in 173K. */
export const roughCount = (value: number): string => (value < 1e5 ? count(value) : short.format(value));

export function plural(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function bytes(value: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0)} ${units[power] ?? ""}`;
}

/** Three decimals, which never round a doubt away. */
export function probability(p: number): string {
  if (p > 0 && p < 0.0005) return "<0.001";
  return p >= 0.9995 && p < 0.9999995 ? ">0.999" : p.toFixed(3);
}

/** Six significant digits, or every digit of a larger whole part. */
export function float(value: number): string {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) return Number(value.toPrecision(6)).toExponential();
  return size >= 1e5 ? value.toFixed(0) : String(Number(value.toPrecision(6)));
}

export function seconds(value: number): string {
  return value < 1 ? `${Math.max(1, Math.round(value * 1000))} ms` : `${value.toFixed(1)} s`;
}

/** An ISO 8601 time, with a space for its `T`. */
export const timestamp = (iso: string): string => iso.replace("T", " ");

/** A share as a whole percentage, which never rounds a part to none or all. */
export function roughPercent(share: number): string {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 0.99999 ? ">99%" : `${Math.round(share * 100)}%`;
}

export const cssPercent = (share: number): string => `${share * 100}%`;

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** About three significant digits, for an estimate or an axis. */
export function rough(value: number): string {
  const size = Math.abs(value);
  if (size !== 0 && size < 1e-3) return Number(value.toPrecision(2)).toExponential();
  return size >= 1e6
    ? short.format(value)
    : size >= 100
      ? count(Math.round(value))
      : threeDigits.format(value);
}
