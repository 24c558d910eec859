// Seeded uses of water in three houses, over the weeks in which Rome's clocks go forward, and then back.
import { HOSTILE } from "./harness";

const FIXTURES = [
  ["Bathroom", "Shower"],
  ["Bathroom", "Toilet"],
  ["Kitchen", "Sink"],
  ["Kitchen", "Ann's tap & a/b"],
  [HOSTILE, "Hose"],
] as const;

const MINUTE = 60_000;

/** With `numbered`, times are the minutes since the start. */
export function waterCsv(start: string, days: number, numbered = false): string {
  let seed = 1;
  const random = (count: number) =>
    Math.floor(((seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647) * count);
  const lines = ["house,time,room,fixture,litres"];
  for (const house of [1, 2, 3]) {
    // Whole quarters of an hour put many rows on the windows' edges. Now and then a house is empty for two days.
    for (
      let minute = 45 * house;
      minute < days * 1440;
      minute += 15 * (random(150) === 0 ? 200 : 1 + random(8))
    ) {
      const time = numbered ? minute : new Date(Date.parse(start) + minute * MINUTE).toISOString();
      lines.push(
        [house, time, ...(FIXTURES[random(FIXTURES.length)] ?? []), random(30) ? random(400) / 4 : ""].join(),
      );
    }
  }
  return lines.join("\n") + "\n";
}

export const WATER = {
  script: `markhive ingest test.hive water spring.csv --entity-column house --tz Europe/Rome
    markhive ingest test.hive autumn autumn.csv --tz Europe/Rome
    markhive ingest test.hive numbered numbered.csv --entity-column house --time-format integer`,
  files: {
    "spring.csv": waterCsv("2026-03-15T00:00:00Z", 28),
    "autumn.csv": waterCsv("2026-10-18T00:00:00Z", 14),
    "numbered.csv": waterCsv("", 14, true),
  },
};
