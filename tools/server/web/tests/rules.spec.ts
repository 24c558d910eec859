// The rule that the page gives for a threshold is run by `markhive watch`, and compared with `explore`'s events.
import type { Page } from "@playwright/test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { explored, exploring, type Settings } from "./exploring";
import { expect, HOSTILE, shownCommand, test } from "./harness";
import { shell, type Server } from "./server";
import { WATER } from "./water";

const SPRING = "STREAM START '2026-03-17";
const ROOMS = "W-START room = 'Bathroom' W-END room = 'Kitchen'";
const LITRES = "sum(litres)";

const CASES: Record<string, Settings> = {
  days: { series: `SIZE 1d ${SPRING}'`, measure: LITRES },
  "nights from an even hour": {
    series: `SIZE 9h SLIDE 24h ${SPRING} 22:00'`,
    by: "room/fixture",
    feature: "fixture=Kitchen/Ann's tap & a/b",
  },
  "nights from an odd hour": {
    series: `size 8h slide 1d stream start 2026-03-17 23:00`,
    measure: "median(litres)",
  },
  "nights from the hour that is skipped": {
    series: `SIZE 3h SLIDE 24h ${SPRING} 02:30' STREAM END '2026-04-05 04:00'`,
  },
  "overlapping windows with a filter": {
    series: `FILTER hour(time) < 20 OR litres > 90 SIZE 2d SLIDE 6h ${SPRING} 06:00'`,
    measure: "sum(litres) FILTER (WHERE litres > 5)",
    by: "weekday",
    feature: "weekday=sun",
  },
  "hours through the one that repeats": {
    stream: "autumn",
    series: "SIZE 2h SLIDE 1h STREAM START '2026-10-24 00:30'",
  },
  "a stream of one entity with no start": { stream: "autumn", series: "SIZE 6h", measure: "max(litres)" },
  "a named range and a slice": {
    series: `SIZE 1d ${SPRING}'`,
    by: ["room", "hour={night=22:6,day=6:22}"],
    slice: "room=Kitchen",
    feature: `room=${HOSTILE} & hour=night`,
    measure: LITRES,
  },
  "a dice of ranges": {
    series: `SIZE 1w ${SPRING}'`,
    by: "litres={:10,10:50,50:}",
    dice: ["litres=:10", "litres=50:"],
    measure: "count(DISTINCT litres)",
  },
  "integer times": {
    stream: "numbered",
    series: "SIZE 500 SLIDE 700 STREAM START 35",
    measure: "avg(litres)",
  },
  "tuple windows": { series: `${ROOMS} WITHIN INTERVAL '4' HOUR`, measure: LITRES },
  "the last of overlapping tuple windows": {
    series: `${ROOMS} LAST WITHIN 6h ALLOW OVERLAP FILTER litres > 10`,
    by: "room",
    feature: "room=Kitchen",
  },
};

async function fired(page: Page, server: Server): Promise<string[]> {
  await page.getByRole("button", { name: "Copy rule" }).click();
  writeFileSync(
    join(server.directory, "rule.sql"),
    await page.evaluate(() => navigator.clipboard.readText()),
  );
  const lines = shell(server.directory, await page.getByTestId("replay").innerText())
    .split("\n")
    .filter(Boolean);
  const results = lines.map((line) => JSON.parse(line) as Record<string, number | string | undefined>);
  return results
    .map(
      (row) =>
        `${row.house ?? "autumn"} ${row.event_start ?? row.window_start ?? ""} ${Number(row.measured)}`,
    )
    .sort();
}

/** The events that pass the page's threshold, by the command line. */
async function passing(page: Page, server: Server, feature = "total") {
  const threshold = Number(await page.getByLabel("At", { exact: true }).inputValue());
  const sign = (await page.getByRole("radio", { name: "Above" }).isChecked()) ? 1 : -1;
  const events = server.rowsOf(await shownCommand(page, "Features"));
  const past = events.filter(
    (event) => event[feature] !== null && sign * Number(event[feature]) > sign * threshold,
  );
  const [counts] = server.rowsOf(await shownCommand(page, "Threshold"));
  expect(counts?.[sign > 0 ? "above" : "below"]).toBe(past.length);
  await expect(page.getByTestId("passing")).toContainText(
    `${past.length} of ${events.length.toLocaleString("en")} events`,
  );
  const named = past.map((event) => ({
    rows: event.rows,
    name: `${String(event.entity)} ${String(event.start)} ${Number(event[feature])}`,
  }));
  return {
    all: named.map(({ name }) => name).sort(),
    withRows: named
      .filter(({ rows }) => rows)
      .map(({ name }) => name)
      .sort(),
  };
}

async function drag(page: Page, from: number, to: number): Promise<void> {
  const slider = page.getByRole("slider", { name: "Threshold" });
  await slider.scrollIntoViewIfNeeded();
  const { x, y, width, height } = (await slider.boundingBox()) ?? { x: 0, y: 0, width: 0, height: 0 };
  await page.mouse.move(x + width * from, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width * to, y + height / 2, { steps: 3 });
  await page.mouse.up();
  await expect(page).toHaveURL(/threshold=/);
}

test.use({ permissions: ["clipboard-read", "clipboard-write"] });

for (const [name, settings] of Object.entries(CASES)) {
  test(`a dragged threshold's rule fires on the same events: ${name}`, async ({ page, serve }) => {
    const server = await serve(WATER.script, WATER.files);
    await server.open(page, exploring({ stream: "water", ...settings }));
    await explored(page);
    await drag(page, 0.8, 0.25);
    const { all } = await passing(page, server, settings.feature?.toString());
    expect(all.length).toBeGreaterThan(0);
    expect(await fired(page, server)).toEqual(all);
  });
}

test("a rule for too little says how many empty windows it misses", async ({ page, serve }) => {
  const server = await serve(WATER.script, WATER.files);
  await server.open(page, exploring({ stream: "water", series: `SIZE 1d ${SPRING}'`, threshold: 14 }));
  await page.getByRole("radio", { name: "Below" }).check();
  await page.getByRole("slider", { name: "Threshold" }).press("ArrowRight");
  await expect(page).toHaveURL(/threshold=15/);
  await page.reload();
  const { all, withRows } = await passing(page, server);
  expect(withRows.length).toBeLessThan(all.length);
  await expect(page.getByTestId("fires")).toContainText(
    `fires on ${withRows.length} events. It misses ${all.length - withRows.length} with no rows`,
  );
  expect(await fired(page, server)).toEqual(withRows);
});

test("a series with no rule says why, and one that lacks a start is given one", async ({ page, serve }) => {
  const server = await serve(WATER.script, WATER.files);
  const reasons: [Settings, string][] = [
    [{ series: `SIZE 1d ${SPRING}'`, by: "elapsed=0:1d/6h", feature: "elapsed=0:6h" }, "cannot be picked so"],
    [
      {
        series: `SIZE 1d ${SPRING}'`,
        by: "hour={0:12{0:2,9:12},12:24}",
        roll_up: "hour=0:12",
        feature: "hour=0:12",
      },
      "cannot be picked so",
    ],
    [{ series: `SIZE 2d SLIDE 1d ${SPRING} 23:00'` }, "when the clocks change"],
    [{ series: `SIZE 1d ${SPRING} 00:00:01'` }, "so odd a time"],
    [{ series: `${ROOMS} WITHIN 4h`, measure: "last_value(litres ORDER BY time)" }, "row pattern"],
    [{ series: `SIZE 1d ${SPRING}' FILTER time > now() - INTERVAL '100' YEAR` }, "the present time"],
    [{ series: "SIZE 1d" }, "its own first row"],
  ];
  for (const [settings, reason] of reasons) {
    await page.goto("about:blank");
    await server.open(page, exploring({ stream: "water", ...settings }));
    await expect(page.getByRole("note")).toContainText(reason);
    await expect(page.getByRole("button", { name: "Copy rule" })).toBeHidden();
  }
  await page.getByRole("button", { name: "Give it a start" }).click();
  await page.getByTestId("rule").waitFor();
  expect(await fired(page, server)).toEqual((await passing(page, server)).all);
});
