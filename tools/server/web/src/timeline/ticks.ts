// Round times to label an axis with, on the stream's own calendar.
import {
  A_MONDAY,
  DAY,
  dateOf,
  floorTo,
  fractionOf,
  HOUR,
  MILLISECOND,
  MINUTE,
  SECOND,
  type Clock,
} from "./clock";
import type { Range } from "./viewport";

export interface Tick {
  time: bigint;
  label: string;
  /** Whether a larger unit begins here, as a day does among hours. */
  major: boolean;
}

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const times = (unit: bigint, counts: number[]) => counts.map((count) => BigInt(count) * unit);
const CLOCK_GAPS = [
  ...times(SECOND, [1, 2, 5, 10, 15, 30]),
  ...times(MINUTE, [1, 2, 5, 10, 15, 30]),
  ...times(HOUR, [1, 2, 3, 6, 12]),
  ...times(DAY, [1, 2, 7, 14]),
];
const MONTH_GAPS = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200];

function decimalGap(least: number): bigint {
  const power = 10n ** BigInt(Math.floor(Math.log10(Math.max(least, 1))));
  return times(power, [1, 2, 5]).find((gap) => gap >= least) ?? power * 10n;
}

function multiples({ since, until }: Range, gap: bigint, origin = 0n): bigint[] {
  const all = [];
  for (let time = floorTo(since - origin, gap) + origin; time <= until; time += gap) all.push(time);
  return all;
}

function monthTicks(clock: Clock, local: Range, gap: number): Tick[] {
  const monthOf = (time: bigint) => BigInt(dateOf(time).getUTCFullYear() * 12 + dateOf(time).getUTCMonth());
  return multiples({ since: monthOf(local.since), until: monthOf(local.until) }, BigInt(gap)).map(
    (months) => {
      const [year, month] = [Number(months / 12n), Number(months % 12n)];
      const time = clock.instant(BigInt(Date.UTC(year, month)) * MILLISECOND);
      return { time, label: month ? (MONTHS[month] ?? "") : String(year), major: month === 0 && gap < 12 };
    },
  );
}

function clockTick(clock: Clock, time: bigint, gap: bigint): Tick {
  const local = time + clock.offset(time);
  const date = dateOf(local);
  if (gap >= DAY || local % DAY === 0n) {
    return { time, label: `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()] ?? ""}`, major: gap < DAY };
  }
  return {
    time,
    label: date.toISOString().slice(11, gap < MINUTE ? 19 : 16) + fractionOf(local),
    major: false,
  };
}

/** Ticks that lie at least `least` apart. The first may be before the range. */
export function ticksOf(clock: Clock, range: Range, least: number): Tick[] {
  if (!clock.zone) {
    return multiples(range, decimalGap(least)).map((time) => ({
      time,
      label: time.toLocaleString("en"),
      major: false,
    }));
  }
  const offset = clock.offset(range.since);
  const local = { since: range.since + offset, until: range.until + clock.offset(range.until) };
  const gap = least <= SECOND / 2n ? decimalGap(least) : CLOCK_GAPS.find((gap) => gap >= least);
  if (!gap)
    return monthTicks(clock, local, MONTH_GAPS.find((months) => months * 30 * Number(DAY) >= least) ?? 2400);
  // Short gaps run on through a clock change, so that a repeated hour shows twice. Long ones follow the calendar.
  const instants =
    gap <= HOUR
      ? multiples(range, gap, -offset)
      : multiples(local, gap, A_MONDAY).map((time) => clock.instant(time));
  return instants.map((time) => clockTick(clock, time, gap));
}
