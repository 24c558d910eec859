import type { Page } from "@playwright/test";
import { cellsOf, expect, HOSTILE, shownCommand, test } from "./harness";

const NIGHT = {
  "ada.csv": "wake,light,rem\n1,0,0\n0.6,0.4,0\n0.1,0.9,0\n0.3,0.5,0.2\n0,0.3,0.7\n0.2,0,0.8\n",
  "bob.csv": "wake,light,rem\n1,0,0\n1,0,0\n0.5,0.5,0\n",
  "moves.csv": "wake,light,rem\n0.7,0.25,0.05\n0.1,0.7,0.2\n0.1,0.1,0.8\n",
};
const IMPORT = `markhive import test.hive sleep --marginals ada.csv bob.csv --matrix moves.csv --step 10m \
  --start '2025-03-01 23:00' --group asleep=light,rem`;

const headline = (page: Page, card: string) =>
  page.getByRole("region", { name: card, exact: true }).locator(".headline");

test("opens on the first entity's longest state, with every distribution", async ({ page, demo }) => {
  await demo.open(page, "summary");
  const states = (await cellsOf(page, "States")).map(([state]) => state);
  const rows = demo.rowsOf(await shownCommand(page)).sort((a, b) => Number(b.time) - Number(a.time));
  expect(states).toEqual(rows.map(({ state }) => state));
  await expect(page.getByRole("region", { name: `Time in ${states[0] ?? ""}` })).toBeVisible();
  await expect(page.locator(".distribution canvas")).toHaveCount(5, { timeout: 45_000 });
  expect(await cellsOf(page, "Entities")).toHaveLength(6);
});

test("the figures are the exact ones, and each part's command gives them", async ({ page, serve }) => {
  const server = await serve(IMPORT, NIGHT);
  await server.open(page, "summary");
  expect((await cellsOf(page, "States"))[0]).toEqual(["wake", "22m", "", "1.41–2", "15m 32s", "0"]);
  await expect(headline(page, "Time in wake")).toHaveText("22m expected · 90% from 10m to 40m");
  await expect(headline(page, "Number of bouts")).toHaveText("1.42 expected · 90% from 1 to 2");
  await expect(headline(page, "Lengths of bouts")).toHaveText("15m 32s on average · half last 10m or less");

  const sum = async (part: string, ...columns: string[]) =>
    server
      .rowsOf(await shownCommand(page, part))
      .reduce((sum, row) => sum + columns.reduce((product, column) => product * Number(row[column]), 1), 0);
  expect(await sum("Time", "count", "p")).toBeCloseTo(2.2, 4);
  expect(await sum("Bouts", "count", "p")).toBeCloseTo(1.4169, 3);
  expect(await sum("Lengths of bouts", "expected")).toBeCloseTo(1.4169, 3);
  expect(await sum("Longest bout", "p")).toBeCloseTo(1, 4);
  expect(await sum("Entities", "time")).toBeCloseTo(22 * 60 + 25 * 60, 2);
  expect(await sum("Matches", "count", "p")).toBeCloseTo(
    Number.parseFloat(await headline(page, "Number of matches").innerText()),
    2,
  );
});

test("a group, an entity and a pattern are chosen by keyboard, and restored from the URL", async ({
  page,
  serve,
}) => {
  await (await serve(IMPORT, NIGHT)).open(page, "summary");
  await page.getByRole("row", { name: /^wake/ }).focus();
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(headline(page, "Time in @asleep")).toHaveText("38m expected · 90% from 20m to 50m");
  await page.getByRole("row", { name: /^bob/ }).press("Enter");
  await page.getByRole("textbox", { name: "Pattern" }).fill("wake light");
  await page.keyboard.press("Enter");
  await page.reload();
  await expect(headline(page, "Time in @asleep")).toContainText("5m expected");
  await expect(headline(page, "Number of matches")).toContainText("0.5 expected");

  await page.getByRole("textbox", { name: "Pattern" }).fill("wake lihgt");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("light");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("lihgt");
  await page.getByLabel("Since").fill("2030-01-01");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "No steps here" })).toBeVisible();
});

test("odd names are text, and uneven steps are counted", async ({ page, serve }) => {
  const files = { "odd.csv": `time,${HOSTILE},"a, b"\n1,1,0\n2,0.75,0.25\n4,0.5,0.5\n` };
  await (
    await serve("markhive import test.hive odd --marginals odd.csv --independent", files)
  ).open(page, "summary");
  await expect(headline(page, `Time in ${HOSTILE}`)).toContainText("2.25 steps expected");
  await page.getByRole("cell", { name: "a, b" }).click();
  await expect(headline(page, "Time in a, b")).toContainText("0.75 steps expected");
  await expect(headline(page, "Longest bout")).toContainText("0.75 steps expected");
});

test("an archive of events alone is pointed to Explore", async ({ page, serve }) => {
  await (
    await serve("markhive ingest test.hive log log.csv", { "log.csv": "time\n1\n2\n" })
  ).open(page, "summary");
  await expect(page.getByRole("heading", { name: "This archive has no Markov stream" })).toBeVisible();
  await page.getByRole("main").getByRole("link", { name: "Explore" }).click();
  await expect(page.getByRole("region", { name: "Features" })).toBeVisible();
});

test("a pattern starts the clock", async ({ page, serve }) => {
  await (await serve(IMPORT, NIGHT)).open(page, "summary?state=wake");
  await page.getByRole("textbox", { name: "After" }).fill("@asleep ");
  await page.keyboard.press("Enter");
  for (const table of ["States", "Entities"])
    await expect.poll(async () => (await cellsOf(page, table))[0]?.[1]).toBe("4m 12s");
  expect(await shownCommand(page, "States")).toContain("--after @asleep");
  await expect(page.getByRole("region", { name: "Time in wake" })).toContainText("in the whole period");
});
