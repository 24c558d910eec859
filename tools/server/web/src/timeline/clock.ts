// A stream's times, as `bigint`s: plain integers, or nanoseconds since 1970 that are shown in the stream's zone.
import * as coarse from "../frame/clock";
import { timestamp } from "../frame/format";

export const MILLISECOND = 1_000_000n;
export const SECOND = BigInt(coarse.SECOND) * MILLISECOND;
export const MINUTE = BigInt(coarse.MINUTE) * MILLISECOND;
export const HOUR = BigInt(coarse.HOUR) * MILLISECOND;
export const DAY = BigInt(coarse.DAY) * MILLISECOND;
export const A_MONDAY = BigInt(coarse.A_MONDAY) * MILLISECOND;

const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:\.(\d{1,9}))?)? ?(Z|[+-]\d\d:\d\d)?$/;

/** The greatest multiple of `unit` that is at most `time`. */
export const floorTo = (time: bigint, unit: bigint): bigint => time - (((time % unit) + unit) % unit);

/** A date whose UTC fields are what the clock shows. */
export const dateOf = (local: bigint): Date => new Date(Number(floorTo(local, MILLISECOND) / MILLISECOND));

/** The decimals of a second, in threes, with their point. */
export function fractionOf(time: bigint): string {
  const digits = String(time - floorTo(time, SECOND))
    .padStart(9, "0")
    .replace(/(000)+$/, "");
  return digits && `.${digits}`;
}

export class Clock {
  private readonly offsets?: Intl.DateTimeFormat;

  /** `zone` is null if the times are integers. */
  constructor(readonly zone: string | null) {
    if (zone && zone !== "UTC")
      this.offsets = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "longOffset" });
  }

  /** How far the zone's clocks are ahead of UTC at `time`. */
  offset(time: bigint): bigint {
    const [, sign, hours = 0, minutes = 0] =
      /GMT([+−-])(\d+):(\d+)/.exec(this.offsets?.format(dateOf(time)) ?? "") ?? [];
    return (BigInt(hours) * HOUR + BigInt(minutes) * MINUTE) * (sign === "+" ? 1n : -1n);
  }

  /** An instant at which the zone's clocks show `local`, or one beside it if they skip that. */
  instant(local: bigint): bigint {
    return local - this.offset(local - this.offset(local));
  }

  /** Reads an integer or ISO 8601. A time with no offset is in the stream's zone. */
  parse(text: string): bigint | undefined {
    if (!this.zone) return /^-?\d+$/.test(text) ? BigInt(text) : undefined;
    const [, date, minutes = "00:00", seconds = ":00", fraction = "", offset] = ISO.exec(text) ?? [];
    const milliseconds = date ? Date.parse(`${date}T${minutes}${seconds}${offset ?? "Z"}`) : NaN;
    if (Number.isNaN(milliseconds)) return undefined;
    const time = BigInt(milliseconds) * MILLISECOND + BigInt(fraction.padEnd(9, "0"));
    return offset ? time : this.instant(time);
  }

  /** As the command line writes it. */
  write(time: bigint): string {
    if (!this.zone) return String(time);
    const offset = this.offset(time);
    const size = dateOf(offset < 0n ? -offset : offset)
      .toISOString()
      .slice(11, 16);
    const suffix = offset === 0n ? "Z" : `${offset < 0n ? "-" : "+"}${size}`;
    return (
      dateOf(time + offset)
        .toISOString()
        .slice(0, 19) +
      fractionOf(time) +
      suffix
    );
  }

  /** For reading: on the zone's clock, with no offset. */
  show(time: bigint): string {
    return this.zone ? timestamp(this.write(time)).replace(/Z$|[+-]\d\d:\d\d$/, "") : String(time);
  }

  showLength(length: bigint): string {
    if (!this.zone) return length.toLocaleString("en");
    return coarse.showLength(Number(length) / Number(MILLISECOND), true);
  }

  /** Reads a length as `markhive info` writes it, such as `1m30s`. */
  readLength(text: string | number): number {
    return Math.round(coarse.lengthOf(String(text)) * (this.zone ? Number(MILLISECOND) : 1));
  }

  /** The largest round length that is at most `length`, and at least 1. */
  grain(length: number): bigint {
    const round = this.zone ? [HOUR, MINUTE, 10n * SECOND].find((unit) => unit <= length) : undefined;
    return round ?? 10n ** BigInt(Math.floor(Math.log10(Math.max(length, 1))));
  }
}
