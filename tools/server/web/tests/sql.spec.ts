import type { Page } from "@playwright/test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cellsOf, expect, HOSTILE, shownCommand, test } from "./harness";
import { shell, type Server } from "./server";
import { WATER } from "./water";

const asking = (query: string) => `sql?query=${encodeURIComponent(query)}`;

async function run(page: Page, query: string): Promise<void> {
  await page.getByRole("textbox", { name: "Query" }).fill(query);
  await page.keyboard.press("ControlOrMeta+Enter");
}

async function save(page: Page, server: Server, format: string): Promise<string> {
  const saving = page.waitForEvent("download");
  await page.getByRole("button", { name: `Download as ${format}` }).click();
  const download = await saving;
  await download.saveAs(join(server.directory, download.suggestedFilename()));
  return download.suggestedFilename();
}

test("opens on a chart of the first stream, whose command gives the same rows", async ({ page, demo }) => {
  await demo.open(page, "sql");
  const cells = await cellsOf(page, "Result");
  const rows = demo.rowsOf(await shownCommand(page));
  expect(cells.map(([state]) => state)).toEqual(rows.map(({ state }) => state));
  cells.forEach(([, steps], i) => expect(Number(steps)).toBeCloseTo(Number(rows[i]?.expected_steps), 1));
  await expect(page.getByRole("list", { name: "Bars" }).getByRole("listitem")).toHaveCount(24);
});

test("every example runs, on timestamps and on integer times", async ({ page, demo, serve }) => {
  for (const server of [demo, await serve(WATER.script, WATER.files)]) {
    await server.open(page, "sql");
    const examples = page.getByLabel("Examples");
    await examples.waitFor();
    const queries = await examples
      .locator("optgroup option")
      .evaluateAll((all: HTMLOptionElement[]) => all.map(({ value }) => value));
    expect(queries.length).toBeGreaterThan(8);
    for (const query of queries) {
      await examples.selectOption(query);
      await expect(page.getByTestId("command")).toContainText(query.split("\n")[1]?.split("'")[0] ?? "");
      await expect(
        page.locator(".result[aria-busy=false]").getByRole("table", { name: "Result" }),
      ).toBeVisible();
    }
  }
});

test("a typed query and its chart are restored from the URL, and Back undoes it", async ({ page, serve }) => {
  const server = await serve(WATER.script, WATER.files);
  await server.open(page, asking("SELECT 1 AS one"));
  await run(
    page,
    "SELECT date_trunc('day', time) AS day, room, sum(litres) AS litres FROM water GROUP BY 1, 2 ORDER BY 1, 2",
  );
  await page.getByRole("radio", { name: "Points" }).check();
  await page.reload();
  await expect(page.getByRole("radio", { name: "Points" })).toBeChecked();
  await expect(page.locator(".u-legend .u-label")).toHaveText(["day", HOSTILE, "Bathroom", "Kitchen"]);
  await page.goBack();
  await page.goBack();
  await expect(page.getByRole("textbox", { name: "Query" })).toHaveText("SELECT 1 AS one");
  await expect.poll(() => cellsOf(page, "Result")).toEqual([["1"]]);
});

test("completes names, underlines an error, and says when there are no rows", async ({ page, demo }) => {
  await demo.open(page, "sql");
  await page.getByRole("textbox", { name: "Query" }).fill("SELECT * FROM ");
  await page.keyboard.type("coff");
  await expect(page.getByRole("option", { name: "coffees" })).toBeVisible();
  await run(page, "SELECT drink\nFROM coffees WHERE drnk = 1");
  await expect(page.getByRole("alert")).toContainText("drnk");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("drnk");
  await run(page, "SELECT 1 = = 2");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("=");
  await run(page, "SELECT * FROM coffees WHERE false");
  await expect(page.getByRole("heading", { name: "No rows" })).toBeVisible();
  await run(page, "DROP STREAM coffees");
  await expect(page.getByRole("alert")).toContainText(/read/i);
});

test("a long query can be stopped", async ({ page, demo }) => {
  await demo.open(page, asking("SELECT sum(a.p * b.p) FROM badges a, badges b"));
  await page.getByRole("button", { name: "Stop" }).click();
  await expect(page.getByRole("heading", { name: "Stopped" })).toBeVisible();
  await run(page, "SELECT 2 AS two");
  expect(await cellsOf(page, "Result")).toEqual([["2"]]);
});

test("downloads have every row, though the table has only the first", async ({ page, demo }) => {
  await demo.open(page, asking("SELECT entity, time, state FROM truth WHERE entity = 'ada'"));
  await expect(page.getByText("the first 10,000 rows")).toBeVisible();
  for (const format of ["CSV", "Parquet"]) {
    const file = await save(page, demo, format);
    expect(demo.rowsOf(`markhive sql -c "SELECT count(*) AS n FROM '${file}'"`)).toEqual([{ n: 28_800 }]);
  }
});

test("a cell that begins like a formula stays text in a spreadsheet", async ({ page, serve }) => {
  test.slow();
  const texts = ["=1+1", '=CONCATENATE("a","b")', "+2+3", "-2+3", "@SUM(1)", HOSTILE];
  const lines = texts.map((note, time) => JSON.stringify({ time, "=2*3": note, change: -1.5 }));
  const server = await serve("markhive ingest test.hive notes notes.jsonl", {
    "notes.jsonl": lines.join("\n"),
  });
  await server.open(page, asking('SELECT "=2*3", change FROM notes'));
  expect((await cellsOf(page, "Result")).map(([note]) => note)).toEqual(texts);
  await expect(page.getByRole("list", { name: "Bars" })).toContainText(HOSTILE);
  const file = await save(page, server, "CSV");

  // The plain file shows that this spreadsheet does run what it is given.
  shell(server.directory, `${await shownCommand(page)} --output plain.csv`);
  shell(
    server.directory,
    `soffice -env:UserInstallation="file://$PWD/profile" --headless --convert-to fods ${file} plain.csv`,
  );
  const cellsIn = (name: string) =>
    readFileSync(join(server.directory, name), "utf8").match(/<table:table-cell [^>]*>\s*<text:p>[^<]*/g) ??
    [];
  expect(cellsIn("plain.fods").filter((cell) => cell.includes("table:formula"))).toHaveLength(3);
  const cells = cellsIn("result.fods");
  expect(cells.filter((cell) => cell.includes("table:formula"))).toEqual([]);
  for (const text of ["=2*3", "=1+1", "+2+3", "-2+3", "@SUM(1)"]) {
    expect(cells.find((cell) => cell.endsWith(text))).toContain('office:value-type="string"');
  }
  expect(cells.filter((cell) => cell.includes('office:value="-1.5"'))).toHaveLength(texts.length);
});
