import type { Page } from "@playwright/test";
import { explored, exploring, features } from "./exploring";
import { cellsOf, expect, HOSTILE, shownCommand, test } from "./harness";
import { WATER } from "./water";

const DAYS = { stream: "water", series: "SIZE 1d STREAM START '2026-03-15'" };

async function move(page: Page, feature: string, button: string): Promise<void> {
  await page.getByRole("radio", { name: feature, exact: true }).check();
  await page.getByRole("button", { name: button, exact: true }).first().click();
}

test("opens on the demo's states, with clusters, and says why they have no rule", async ({ page, demo }) => {
  await demo.open(page, "explore");
  await explored(page);
  const events = demo.rowsOf(await shownCommand(page));
  expect(await features(page)).toEqual(Object.keys(events[0] ?? {}).slice(4, 5 + 24));
  await expect(page.getByRole("group", { name: "Calendar" }).getByRole("button")).toHaveCount(events.length);
  await expect(page.getByRole("note")).toContainText("CREATE ALERT");

  await move(page, "state=hall3", "Roll up to @hall");
  await expect.poll(() => features(page)).not.toContain("state=hall1");
  await page.getByLabel("Groups of states").fill("social=kitchen,lounge");
  await page.keyboard.press("Enter");
  await expect(page.locator(".heat-names")).toContainText("@social");
  await move(page, "state=lounge", "Roll up to @social");
  await expect(page.getByRole("radio", { name: "group=social" })).toBeChecked();
  await page.getByRole("button", { name: "Open a typical event of cluster 0" }).click();
  expect((await cellsOf(page, "Rows of the event"))[0]).toHaveLength(1 + 24);
});

test("finds the days, the nested columns and the hours by itself, and every offer works", async ({
  page,
  serve,
}) => {
  test.slow();
  const server = await serve(WATER.script, WATER.files);
  await server.open(page, "explore?stream=water");
  expect(await shownCommand(page)).toBe(
    `markhive explore test.hive water "SIZE 1d STREAM START '2026-03-15 00:00'" --by room/fixture --by hour=0:24/6 --measure 'count(*)'`,
  );
  await expect(page.locator(".heat-names")).toContainText(HOSTILE);
  for (const stream of ["water", "numbered"]) {
    await page.getByLabel("Stream", { exact: true }).selectOption(stream);
    for (const label of ["Events", "Add a hierarchy"]) {
      await explored(page);
      const select = page.getByLabel(label, { exact: true });
      for (const offer of await select.locator("option:not([hidden])").allTextContents()) {
        if (label !== "Events")
          await page
            .getByRole("button", { name: /^Remove/ })
            .first()
            .click();
        await select.selectOption({ label: offer });
        await explored(page);
        await expect(page.getByRole("alert")).toHaveCount(0);
      }
    }
  }
});

test("rolls up, drills down and slices by clicking, as the command does", async ({ page, serve }) => {
  const server = await serve(WATER.script, WATER.files);
  await server.open(page, exploring({ ...DAYS, by: "room" }));
  const shows = async (...names: string[]) => {
    await expect.poll(() => features(page)).toEqual(["total", ...names]);
    const [row = {}] = server.rowsOf(await shownCommand(page));
    expect(Object.keys(row).slice(5, 5 + names.length)).toEqual(names);
  };
  const kitchen = ["fixture=Kitchen/Ann's tap & a/b", "fixture=Kitchen/Sink"] as const;
  await move(page, `room=${HOSTILE}`, "Slice away");
  await shows("room=Bathroom", "room=Kitchen");
  await move(page, "room=Bathroom", "Drill down by fixture");
  await shows("fixture=Bathroom/Shower", "fixture=Bathroom/Toilet", ...kitchen);
  await move(page, "fixture=Bathroom/Toilet", "Roll up to Bathroom");
  await page.reload();
  await shows("room=Bathroom", ...kitchen);
  await move(page, "room=Bathroom", "Drill down");
  await move(page, kitchen[0], "Keep only");
  await shows(kitchen[0]);
  await page.getByRole("button", { name: /^Undo: Only/ }).click();
  await shows("fixture=Bathroom/Shower", "fixture=Bathroom/Toilet", ...kitchen);

  await page.getByLabel("Hierarchy 1").fill("hour={night=22:1,day=1:22}");
  await page.keyboard.press("Enter");
  await move(page, "hour=night", "Drill down");
  await shows("hour=22:23", "hour=23:24", "hour=0:1", "hour=day");
  await move(page, "hour=0:1", "Roll up to night");
  await shows("hour=night", "hour=day");
});

test("the calendar has each event's cluster, and opens its rows", async ({ page, serve }) => {
  const server = await serve(WATER.script, WATER.files);
  await server.open(
    page,
    exploring({ ...DAYS, by: "room", measure: "sum(litres)", slice: "room=Kitchen", cluster: 3 }),
  );
  await explored(page);
  const events = server.rowsOf(await shownCommand(page, "Clusters"));
  const days = page.getByRole("group", { name: "Calendar" }).getByRole("button");
  const titles = events.map(
    ({ entity, start, cluster }) =>
      `${String(entity)} · ${String(start).slice(0, 10)}: cluster ${String(cluster)}`,
  );
  expect(await days.evaluateAll((all) => all.map((day) => day.getAttribute("aria-label")))).toEqual(titles);

  // The day on which the clocks change.
  await days.nth(7).focus();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.reload();
  const cells = await cellsOf(page, "Rows of the event");
  expect(cells).toHaveLength(Number(events[14]?.rows));
  expect(cells.reduce((sum, row) => sum + (Number(row[3]) || 0), 0)).toBe(events[14]?.total);
  expect(server.rowsOf(await shownCommand(page, "Rows of the event"))).toHaveLength(cells.length);
  await page.keyboard.press("Escape");
  await expect(page.getByRole("table", { name: "Rows of the event" })).toBeHidden();
});

test("the heat map shades by value, and is read and opened by keyboard", async ({ page, serve }) => {
  const files = { "log.csv": "time,kind\n0,a\n1,a\n2,a\n3,b\n10,b\n20,a\n21,a\n" };
  await (
    await serve("markhive ingest test.hive log log.csv", files)
  ).open(page, exploring({ series: "SIZE 10", by: "kind" }));
  const cells = page.getByRole("application");
  const redOfA = () =>
    cells
      .locator("canvas")
      .evaluate((canvas: HTMLCanvasElement) =>
        [1, 3, 5].map(
          (sixth) =>
            canvas.getContext("2d")?.getImageData((sixth * canvas.width) / 6, canvas.height / 2, 1, 1)
              .data[0] ?? 0,
        ),
      );
  await explored(page);
  const [three = 0, none = 0, two = 0] = await redOfA();
  expect(three).toBeLessThan(two);
  expect(two).toBeLessThan(none);

  await cells.focus();
  for (const key of ["End", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByTestId("readout")).toHaveText("20 – 30 · kind=a 2");
  expect(await cellsOf(page, "Rows of the event")).toEqual([
    ["20", "a"],
    ["21", "a"],
  ]);
});

test("a wrong series and an empty one are explained", async ({ page, demo }) => {
  await demo.open(page, exploring({ stream: "coffees", series: "SIZE 1h FILTER drnk = 'tea'" }));
  await expect(page.getByRole("alert")).toContainText("drink");
  await page.getByLabel("Series").fill("SIZE 1h FILTER drink = 'none'");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "This series has no events" })).toBeVisible();
});

test("a pattern's count is a feature", async ({ page, demo }) => {
  await demo.open(page, exploring({ stream: "badges", series: "SIZE 2h", dice: "state=lab" }));
  await page.getByLabel("Patterns to count").fill("visits=[^lab] lab; kitchen{2}");
  await page.keyboard.press("Enter");
  await expect
    .poll(() => features(page))
    .toEqual(["total", "state=lab", "pattern=visits", "pattern=kitchen{2}"]);
  await explored(page);
  await page.getByRole("radio", { name: "pattern=visits" }).check({ force: true });
  await expect(page.getByRole("group", { name: "pattern=visits" })).toHaveText("visits");
  expect(demo.rowsOf(await shownCommand(page, "Threshold")).length).toBeGreaterThan(0);
});
