// The timeline's arithmetic, which needs no browser.
import { expect, test } from "@playwright/test";
import { readLength } from "../src/frame/clock";
import { Clock, DAY, HOUR, MILLISECOND } from "../src/timeline/clock";
import { ticksOf } from "../src/timeline/ticks";
import { between, shareAt, viewportOf, zoomed } from "../src/timeline/viewport";

function labels(zone: string | null, since: string, until: string, least: bigint): string[] {
  const clock = new Clock(zone);
  const range = { since: clock.parse(since) ?? 0n, until: clock.parse(until) ?? 0n };
  return ticksOf(clock, range, Number(least)).map(({ label }) => label);
}

test("a time is written back as it was read", () => {
  const examples = [
    ["UTC", "1969-12-31T23:59:59.999999999Z"],
    ["Asia/Kathmandu", "2025-03-01T00:00:00.250+05:45"],
    ["America/St_Johns", "2025-01-01T12:00:00-03:30"],
    ["Europe/Berlin", "2025-10-26T02:30:00+02:00"],
    ["Europe/Berlin", "2025-10-26T02:30:00+01:00"],
    [null, "-9007199254740993"],
  ] as const;
  for (const [zone, text] of examples)
    expect(new Clock(zone).write(new Clock(zone).parse(text) ?? 0n)).toBe(text);
  expect(new Clock("UTC").parse("2025-13-01")).toBeUndefined();
});

test("ticks follow the zone's calendar", () => {
  expect(labels("Europe/Berlin", "2025-10-26", "2025-10-26 03:00", HOUR)).toEqual([
    "26 Oct",
    "01:00",
    "02:00",
    "02:00",
    "03:00",
  ]);
  expect(labels("Europe/Berlin", "2025-03-30", "2025-03-31", 6n * HOUR)).toEqual([
    "30 Mar",
    "06:00",
    "12:00",
    "18:00",
    "31 Mar",
  ]);
  expect(labels("Asia/Kathmandu", "2025-03-01 10:00", "2025-03-01 12:00", HOUR)).toEqual([
    "10:00",
    "11:00",
    "12:00",
  ]);
  expect(labels("UTC", "1969-07-01", "1970-04-01", 80n * DAY)).toEqual(["Jul", "Oct", "1970", "Apr"]);
  expect(labels("UTC", "2025-03-01 10:00", "2025-03-01 10:00:00.4", 150n * MILLISECOND)).toEqual([
    "10:00:00",
    "10:00:00.200",
    "10:00:00.400",
  ]);
  expect(labels(null, "-7", "6", 3n)).toEqual(["-10", "-5", "0", "5"]);
});

test("a zoom keeps its anchor still, all the way", () => {
  const since = 2n ** 60n;
  const wide = viewportOf({ since, until: since + 1000n });
  const close = zoomed(wide, 0.013, 0.3);
  for (const progress of [0, 0.3, 0.9, 1])
    expect(shareAt(between(wide, close, progress), since + 300n)).toBeCloseTo(0.3, 9);
});

test("lengths are read and shown from nanoseconds to years", () => {
  const clock = new Clock("UTC");
  const again = (text: string) => clock.showLength(BigInt(clock.readLength(text)));
  const texts = ["1ns", "250us", "250ms", "1s250ms", "1m30s", "2w", "150d", "1461d"];
  expect(texts.map(again)).toEqual(["1ns", "250us", "250ms", "1.25s", "1m 30s", "14d", "150d", "4.0 years"]);
  expect(["1ns", "2000us", "INTERVAL '2 hours'", "soon"].map(readLength)).toEqual([
    undefined,
    2,
    7_200_000,
    undefined,
  ]);
});
