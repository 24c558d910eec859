import { cellsOf, expect, HOSTILE, shownCommand, test } from "./harness";

test("lists the streams that its command lists, and describes one", async ({ page, demo }) => {
  await demo.open(page);
  const listed = demo.rowsOf(await shownCommand(page)).map(({ name }) => String(name));
  expect(listed).toContain("badges");
  await expect(page.getByRole("navigation", { name: "Streams" }).locator("strong")).toHaveText(listed);
  const details = page.getByRole("region", { name: "badges" });
  for (const fact of [
    "172,800",
    "2026-03-02 09:00:00Z to 2026-03-02 16:59:59Z",
    "every 1s",
    "meeting_room",
  ]) {
    await expect(details).toContainText(fact);
  }
  await details.getByRole("link", { name: "Open timeline" }).click();
  await expect(page.getByRole("img", { name: "Heat map" })).toBeVisible();
});

test("previews the rows that its command gives, and its URL restores it", async ({ page, demo }) => {
  await demo.open(page);
  await page.getByRole("link", { name: "coffees" }).press("Enter");
  await page.reload();
  await expect(page.getByRole("region", { name: "coffees" })).toContainText("drink text");
  const rows = demo.rowsOf(await shownCommand(page, "Preview"));
  const expected = rows.map(({ entity, time, drink }) => [entity, String(time).replace("T", " "), drink]);
  expect(await cellsOf(page, "Preview")).toEqual(expected);
});

test("shows markup as text, and every digit of a long integer", async ({ page, serve }) => {
  const server = await serve(
    "markhive ingest test.hive log log.csv\nmarkhive import test.hive odd --marginals odd.csv --independent",
    {
      "log.csv": `time,id,${HOSTILE}\n1,585978391360221185,${HOSTILE}\n`,
      "odd.csv": `${HOSTILE},plain\n0.75,0.25\n`,
    },
  );
  await server.open(page, "streams?stream=log");
  expect(await cellsOf(page, "Preview")).toEqual([["1", "585978391360221185", HOSTILE]]);
  await page.getByRole("link", { name: "odd" }).click();
  await expect(page.getByRole("region", { name: "odd" }).getByRole("listitem")).toHaveText([
    HOSTILE,
    "plain",
  ]);
  await expect(page.locator("img")).toHaveCount(0);
});

test("shows a model view's definition and its readings", async ({ page, serve }) => {
  const server = await serve(
    `markhive ingest test.hive air air.csv
     markhive sql test.hive -c "CREATE MODEL VIEW curve AS INTERPOLATE heat USING time FROM air"`,
    { "air.csv": "time,heat\n1,20.5\n5,22.5\n" },
  );
  await server.open(page, "streams?stream=curve");
  await expect(page.getByRole("region", { name: "curve" })).toContainText("INTERPOLATE");
  expect(await cellsOf(page, "Preview")).toEqual([
    ["1", "20.5"],
    ["5", "22.5"],
  ]);
});

test("says what to do with an empty archive", async ({ page, serve }) => {
  const server = await serve("markhive ingest test.hive log log.csv\nmarkhive drop test.hive log", {
    "log.csv": "time,x\n1,2\n",
  });
  await server.open(page);
  await expect(page.getByRole("status")).toContainText("markhive ingest");
  await page.getByRole("link", { name: "Timeline" }).click();
  await expect(page.getByRole("status")).toContainText("no Markov streams");
});
