import type { Page } from "@playwright/test";
import { cellsOf, expect, HOSTILE, shownCommand, test } from "./harness";
import { hover, period, pixel, settled } from "./plot";
import { shell } from "./server";

const IMPORT = "markhive import test.hive s --marginals s.csv --independent";
/** Ten steps, at times 0 to 9. `a b` ends at step 3 with p = 0.75, and at step 4 with 0.25. */
const STEPS = { "s.csv": `a,b\n${"1,0\n".repeat(3)}0.25,0.75\n${"0,1\n".repeat(6)}` };
const CERTAIN = [13, 45, 102, 255];
const IMPOSSIBLE = [243, 246, 250, 255];
const KITCHEN = `timeline?stream=badges&entity=ada&pattern=${encodeURIComponent("[^kitchen] kitchen{30s}")}`;

const seconds = async (page: Page) =>
  (await period(page)).map((time) => Date.parse(`${time}Z`) / 1000) as [number, number];
const span = async (page: Page) => (await seconds(page)).reduce((from, to) => to - from);
const lines = (count: number, line: (i: number) => string) =>
  Array.from({ length: count }, (_, i) => `${line(i)}\n`).join("");

test("draws each step in its place, as a heat map and as a stack", async ({ page, serve }) => {
  await (await serve(IMPORT, STEPS)).open(page, "timeline");
  await settled(page);
  expect(await pixel(page, "Heat map", 0.15, 0.1)).toEqual(CERTAIN);
  expect(await pixel(page, "Heat map", 0.15, 0.6)).toEqual(IMPOSSIBLE);
  expect(await pixel(page, "Heat map", 0.85, 0.6)).toEqual(CERTAIN);
  await expect(await hover(page, 0.35)).toHaveText("3for 1b0.750a0.250Best pathb");

  await page.getByRole("radio", { name: "Stack" }).check();
  const [a, b] = [
    [51, 34, 136, 255],
    [221, 204, 119, 255],
  ];
  await expect.poll(() => pixel(page, "Stack", 0.35, 0.24)).toEqual(a);
  expect(await pixel(page, "Stack", 0.35, 0.26)).toEqual(b);
});

test("lines up the pattern's p and its episode with the steps", async ({ page, serve }) => {
  await (await serve(IMPORT, STEPS)).open(page, "timeline?pattern=a+b");
  await settled(page);
  const filled = async (canvas: string, x: number, y: number) => (await pixel(page, canvas, x, y))[3] === 255;
  const bars = (y: number) =>
    Promise.all([0.25, 0.35, 0.45, 0.55].map((x) => filled("The pattern's p", x, y)));
  expect(await bars(0.2)).toEqual([false, false, false, false]);
  expect(await bars(0.3)).toEqual([false, true, false, false]);
  expect(await bars(0.8)).toEqual([false, true, true, false]);
  const episode = await Promise.all([0.29, 0.31, 0.49, 0.51].map((x) => filled("Episodes", x, 0.1)));
  expect(episode).toEqual([false, true, true, false]);
  expect(await cellsOf(page, "Matches")).toEqual([["3", "2", "1.000"]]);
});

test("shows what the plan skipped", async ({ page, serve }) => {
  const rare = lines(200_000, (i) => (i >= 150_000 && i < 160_000 ? "0,0.5,0.5" : "1,0,0"));
  await (await serve(IMPORT, { "s.csv": `a,b,c\n${rare}` })).open(page, "timeline?pattern=b+c");
  await settled(page);
  await expect(await hover(page, 0.3)).toContainText("Skipped by the plan100%");
  await expect(await hover(page, 0.775)).toContainText("Skipped by the plan0%");
  await expect(page.locator(".lane.plan")).toContainText("95%");
  await page.getByText("The plan for the time in sight").click();
  await expect(page.getByRole("region", { name: "Matches" })).toContainText("a match can end at");
});

test("the wheel zooms about the pointer down to single steps, never asking for more points than pixels", async ({
  page,
  demo,
}) => {
  const asked: number[] = [];
  page.on("request", (request) => {
    if (request.url().endsWith("/timeline"))
      asked.push((request.postDataJSON() as { points: number }).points);
  });
  await demo.open(page, "timeline?stream=badges");
  await settled(page);
  const readout = await hover(page, 0.25);
  for (let turn = 0; turn < 14; turn++) await page.mouse.wheel(0, -200);
  await expect(readout).toContainText("for 1s");
  await expect.poll(() => span(page)).toBe(8);
  // A quarter of the way through the day, to within a pixel.
  expect(Math.abs((await seconds(page))[0] - Date.parse("2026-03-02T11:00Z") / 1000)).toBeLessThan(60);
  expect(asked.length).toBeGreaterThan(1);
  expect(Math.max(...asked)).toBeLessThanOrEqual(
    await page.getByRole("application").evaluate((plot) => plot.clientWidth),
  );
});

test("redraws what it has while the closer look loads", async ({ page, serve }) => {
  await (await serve(IMPORT, STEPS)).open(page, "timeline?path=off");
  await settled(page);
  expect(await pixel(page, "Heat map", 0.55, 0.1)).toEqual(IMPOSSIBLE);
  await page.route("**/api/timeline", () => undefined);
  await page.getByRole("textbox", { name: "To", exact: true }).fill("4");
  await page.keyboard.press("Enter");
  await expect.poll(() => pixel(page, "Heat map", 0.55, 0.1)).toEqual(CERTAIN);
  await expect(page.getByTestId("lanes")).toHaveAttribute("aria-busy", "true");
});

test("dragging pans, and with Shift or on the overview it marks a range", async ({ page, demo }) => {
  await demo.open(page, "timeline?stream=badges&since=2026-03-02T12:00&until=2026-03-02T13:00");
  await settled(page);
  const drag = async (from: number, to: number) => {
    await hover(page, from);
    await page.mouse.down();
    await hover(page, to);
    await page.mouse.up();
  };
  const minutes = async () => (await seconds(page)).map((time) => Math.round((time % 86_400) / 60));
  await drag(0.75, 0.25);
  await expect.poll(minutes).toEqual([12 * 60 + 30, 13 * 60 + 30]);
  await page.keyboard.down("Shift");
  await drag(0.5, 0.75);
  await page.keyboard.up("Shift");
  await expect.poll(minutes).toEqual([13 * 60, 13 * 60 + 15]);

  const overview = page.locator(".overview");
  const width = await overview.evaluate((element) => element.clientWidth);
  await overview.dragTo(overview, {
    sourcePosition: { x: width / 8, y: 9 },
    targetPosition: { x: width / 4, y: 9 },
  });
  await expect.poll(async () => (await minutes()).map((time) => Math.round(time / 10))).toEqual([60, 66]);
});

test("works by keyboard, and its URL restores it", async ({ page, demo }) => {
  await demo.open(page, "timeline?stream=badges");
  await settled(page);
  for (const key of ["+", "+", "s", "b"]) await page.keyboard.press(key);
  await expect.poll(() => period(page)).toEqual(["2026-03-02 12:00:00", "2026-03-02 14:00:00"]);
  await page.getByRole("application").press("End");
  await page.keyboard.press("ArrowLeft");
  const moved = ["2026-03-02 14:42:00", "2026-03-02 16:42:00"];
  await expect.poll(() => period(page)).toEqual(moved);
  await expect(page).toHaveURL(/until=2026-03-02T16:42:00Z/);
  await settled(page);
  await page.keyboard.press(".");
  await expect(page.getByTestId("readout")).toContainText("2026-03-02 15:4");

  const command = await shownCommand(page);
  await page.reload();
  await settled(page);
  expect(await period(page)).toEqual(moved);
  expect(await shownCommand(page)).toBe(command);
  await expect(page.getByRole("radio", { name: "Stack" })).toBeChecked();
  await expect(page.getByRole("checkbox", { name: "Best path" })).not.toBeChecked();
  await page.keyboard.press("0");
  await expect(page).not.toHaveURL(/since/);
});

test("completes states' names, and underlines an error", async ({ page, demo }) => {
  await demo.open(page, "timeline?stream=badges");
  await settled(page);
  await page.keyboard.press("/");
  await page.keyboard.type("lab .* kitc");
  await page.getByRole("option", { name: "kitchen" }).click();
  await expect(page.getByRole("table", { name: "Matches" })).toBeVisible();
  await page.keyboard.type(" lounj lab");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("lounj");
  await expect(page.getByRole("alert")).toContainText("did you mean `lounge`?");
});

test("a match leads to its place, even in another entity, and Back returns", async ({ page, demo }) => {
  await demo.open(page, `${KITCHEN}&among=all`);
  await settled(page);
  const matches = demo.rowsOf(await shownCommand(page, "Matches"));
  const row = matches.findIndex(({ entity }) => entity !== "ada");
  const isInSight = async ({ entity, start, end }: Record<string, unknown> = {}) => {
    await expect(page.getByRole("heading", { name: String(entity) })).toBeVisible();
    await settled(page);
    const [from, to] = await seconds(page);
    expect(from).toBeLessThan(Date.parse(String(start)) / 1000);
    expect(to).toBeGreaterThanOrEqual(Date.parse(String(end)) / 1000);
    expect(to - from).toBeLessThan(3600);
  };
  await page.getByRole("table", { name: "Matches" }).locator("tbody tr").nth(row).click();
  await isInSight(matches[row]);
  await page.keyboard.press("n");
  await expect(page.locator("tr[aria-current]")).toHaveAttribute("aria-rowindex", String(row + 3));
  await isInSight(matches[row + 1]);
  await page.goBack();
  await page.goBack();
  await expect.poll(() => span(page)).toBe(8 * 3600);
});

test("each command gives what the page shows", async ({ page, demo }) => {
  await demo.open(page, `${KITCHEN}&min_p=0.005`);
  await settled(page);
  const rowsOf = async (part: string) => demo.rowsOf(await shownCommand(page, part));
  const matches = await rowsOf("Matches");
  const listed = await cellsOf(page, "Matches");
  expect(listed.map(([start]) => start)).toEqual(matches.map(({ start }) => String(start).slice(11, 19)));
  listed.forEach(([, , p], row) =>
    expect(Number(p?.replace(">", ""))).toBeCloseTo(Number(matches[row]?.p_any), 2),
  );

  await page.keyboard.press("Escape");
  await page.getByRole("table", { name: "Matches" }).locator("tbody tr").first().click();
  await expect(page).toHaveURL(/since/);
  await expect(await hover(page, 0.5)).toContainText("for 1s");
  await settled(page);
  const [episode] = (await rowsOf("Episodes")).filter(({ start }) => start === matches[0]?.start);
  const atPeak = async (part: string) => (await rowsOf(part)).filter(({ start }) => start === episode?.peak);
  const [means, [peak], [stay]] = [
    await atPeak("Probabilities"),
    await atPeak("Pattern’s p"),
    await atPeak("Best path"),
  ];
  const [likeliest] = means.sort((a, b) => Number(b.p) - Number(a.p));

  const [from, to] = await seconds(page);
  const readout = await hover(page, (Date.parse(String(episode?.peak)) / 1000 + 0.5 - from) / (to - from));
  await expect(readout).toContainText(String(episode?.peak).slice(11, 19));
  const shown = async (name: unknown) =>
    readout
      .locator("div", { has: page.getByText(String(name), { exact: true }) })
      .locator("dd")
      .first()
      .innerText();
  expect(Number((await shown(likeliest?.state)).replace(">", ""))).toBeCloseTo(Number(likeliest?.p), 2);
  expect(await shown("Pattern’s p")).toBe(Number(peak?.p).toFixed(3));
  expect(await shown("Best path")).toBe(stay?.state);
});

test("names with markup or quotes stay text, in the page, the pattern and the command", async ({
  page,
  serve,
}) => {
  const entity = "-it's $HOME <b>";
  const server = await serve(IMPORT, {
    "s.csv": `entity,time,${HOSTILE},calm\n${entity},-2,0,1\n${entity},-1,0.9,0.1\n`,
  });
  await server.open(page, "timeline?since=-1");
  await settled(page);
  await expect(page.getByRole("list", { name: "States" })).toContainText(HOSTILE);
  await expect(await hover(page, 0.5)).toContainText(`${HOSTILE}0.900`);
  await page.getByRole("textbox", { name: "Pattern" }).pressSequentially("calm <im");
  await page.getByRole("option", { name: HOSTILE }).click();
  expect(await cellsOf(page, "Matches")).toEqual([["-1", "1", "0.900"]]);
  expect(server.rowsOf(await shownCommand(page, "Episodes"))).toMatchObject([
    { entity, start: -1, p_any: 0.9 },
  ]);
  await expect(page.locator("main img[src], main b")).toHaveCount(0);
});

test("shows the stream's own zone, through a repeated hour", async ({ page, serve }) => {
  const server = await serve(`${IMPORT} --tz Europe/Berlin --step 30m --start '2025-10-26 00:00'`, STEPS);
  await server.open(page, "timeline");
  await settled(page);
  expect(await period(page)).toEqual(["2025-10-26 00:00:00", "2025-10-26 04:00:00"]);
  await expect(await hover(page, 0.45)).toContainText("2025-10-26 02:00:00");
  await expect(await hover(page, 0.65)).toContainText("2025-10-26 02:00:00");
  await page.keyboard.press("+");
  await expect(page).toHaveURL(/since=2025-10-26T00:30:00%2B02:00&until=2025-10-26T03:30:00%2B01:00/);
});

test("keeps every digit of integer times, and leaves gaps blank", async ({ page, serve }) => {
  const time = (i: number) => String(2n ** 60n + BigInt(i));
  const steps = [0, 1, 2, 3, 96, 97, 98, 99].map((i) => `${time(i)},1,0\n`).join("");
  await (await serve(`${IMPORT} --max-gap 5`, { "s.csv": `time,a,b\n${steps}` })).open(page, "timeline");
  await settled(page);
  await expect(await hover(page, 0.975)).toContainText(time(97));
  await expect(await hover(page, 0.505)).toHaveText(`No step at ${time(50)}`);
  expect(await pixel(page, "Heat map", 0.5, 0.25)).toEqual([0, 0, 0, 0]);
});

test("of 20,000 states it shows the likeliest in sight", async ({ page, serve }) => {
  const steps = lines(20_000, (i) => `${i},s${i},1`);
  await (
    await serve(IMPORT, { "s.csv": `time,state,p\n${steps}` })
  ).open(page, "timeline?since=12340&until=12350");
  await settled(page);
  const labels = page.getByRole("list", { name: "States" });
  await expect(labels).toContainText("s1234510%");
  await expect(labels).toContainText(/19,9\d\d others/);
  await page.getByRole("textbox", { name: "Pattern" }).pressSequentially("s1999");
  await page.keyboard.press("Control+Space");
  await expect(page.getByRole("option", { name: "s19999" })).toBeVisible();
});

test("finds an entity among many, and says when there is none", async ({ page, serve }) => {
  const server = await serve(IMPORT, {
    "s.csv": `entity,time,a,b\n${lines(5000, (i) => `tag${i},${i},1,0`)}`,
  });
  await server.open(page, "timeline");
  await settled(page);
  await page.getByRole("combobox", { name: "Entity" }).fill("432");
  await expect(page.getByRole("option", { name: "tag1432" })).toBeVisible();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect.poll(() => period(page)).toEqual(["2432", "2433"]);
  await server.open(page, "timeline?entity=nobody");
  await expect(page.getByRole("alert")).toContainText("nobody");
});

test("lists steps where there can be no episodes", async ({ page, serve, demo }) => {
  const files = `${demo.directory}/markhive-demo`;
  const filtered = await serve(
    `markhive infer test.hive s --from '${files}/readings.csv' --model '${files}/model.json' --lag 0`,
  );
  for (const [server, pattern] of [
    [filtered, "hall4 kitchen"],
    [demo, "hall4 .{25} kitchen"],
  ] as const) {
    await server.open(page, `timeline?entity=eva&pattern=${pattern}`);
    await expect(page.getByRole("columnheader")).toHaveText(["time", "p"]);
    await settled(page);
    const [likeliest] = server.rowsOf(await shownCommand(page, "Matches"));
    expect((await cellsOf(page, "Matches"))[0]?.[1]).toBe(Number(likeliest?.p).toFixed(3));
    await expect(page.getByRole("checkbox", { name: "Best path" })).toHaveCount(server === demo ? 1 : 0);
  }
});

test("draws a long step that began before the left edge, with its match", async ({ page, serve }) => {
  const steps = `time,a,b\n${lines(50, (i) => `${i},1,0`)}50,0,1\n${lines(50, (i) => `${9000 + i},1,0`)}`;
  const server = await serve(`${IMPORT} --max-gap 10000`, { "s.csv": steps });
  await server.open(page, "timeline?since=4000&until=4100&pattern=b");
  await settled(page);
  expect(await pixel(page, "Heat map", 0.5, 0.6)).toEqual(CERTAIN);
  expect((await pixel(page, "The pattern's p", 0.5, 0.8))[3]).toBe(255);
  expect((await pixel(page, "Episodes", 0.5, 0.5))[3]).toBeGreaterThan(0);
});

test("offers what another process has appended, which Streams shows unasked", async ({ page, serve }) => {
  const later = (start: number) => `entity,time,a,b\n${lines(10, (i) => `x,${start + i},1,0`)}`;
  const server = await serve(IMPORT, { "s.csv": later(0), "t.csv": later(10), "u.csv": later(20) });
  const append = (file: string) => shell(server.directory, `${IMPORT.replace("s.csv", file)} --append`);
  await server.open(page, "timeline");
  await settled(page);
  const offer = page.getByRole("button", { name: "Show new data" });
  await expect(offer).toBeHidden();
  append("t.csv");
  await offer.click();
  await expect.poll(() => period(page)).toEqual(["0", "20"]);
  await expect(offer).toBeHidden();
  await page.getByRole("link", { name: "Streams" }).click();
  await expect(page.getByRole("main")).toContainText("20 steps");
  append("u.csv");
  await expect(page.getByRole("main")).toContainText("30 steps");
});
