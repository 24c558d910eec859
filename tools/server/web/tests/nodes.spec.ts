import { cellsOf, expect, HOSTILE, shownCommand, test } from "./harness";
import { Server, shell } from "./server";

const PORTAL = `markhive portal add-query test.hive "SELECT time, speed FROM gps WHERE speed > 50 AND '${HOSTILE}' <> '' BUFFER IN fast PRIORITY 2"`;

test("only a portal has the view", async ({ page, demo }) => {
  await demo.open(page);
  await expect(page.getByRole("link", { name: "Explore" }).first()).toBeVisible();
  await expect(page.getByRole("link", { name: "Nodes" })).toBeHidden();
});

test("a portal with no nodes says how to add one", async ({ page, serve }) => {
  await (await serve(PORTAL)).open(page, "nodes");
  await expect(page.getByRole("region", { name: "Nodes" })).toContainText(
    "markhive portal add-node test.hive NAME",
  );
  await expect(page.getByRole("region", { name: "Queries" })).toContainText(HOSTILE);
});

test("a node's contact shows without a reload, as the command gives it", async ({ page, serve }) => {
  const script = `${PORTAL}
    markhive portal add-query test.hive 'SELECT time, depth FROM gps BUFFER IN deep'
    for node in boat car1 van; do markhive portal add-node test.hive $node > $node.token; done
    markhive portal revoke test.hive van
    markhive ingest car.hive gps gps.csv`;
  const { directory, stop } = await serve(script, { "gps.csv": "time,speed\n1,40\n2,60\n3,70\n" });
  stop();
  const server = await Server.start(directory, "test.hive", "--receive");
  try {
    await server.open(page, "nodes");
    const statuses = async () =>
      (await cellsOf(page, "Nodes")).map(([node, status, , received]) => [node, status, received]);
    expect(await statuses()).toEqual([
      ["boat", "Not seen yet", "0"],
      ["car1", "Not seen yet", "0"],
      ["van", "Revoked", "0"],
    ]);
    shell(directory, `markhive ship car.hive ${new URL(server.url).origin} --token-file car1.token || true`);
    await expect.poll(async () => (await statuses())[1]).toEqual(["car1", "A query fails", "2"]);
    expect(server.rowsOf(await shownCommand(page)).map(({ received }) => received)).toEqual([0, 2, 0]);

    await page.getByRole("row", { name: /^car1/ }).press("Enter");
    await page.reload();
    await expect(page.getByRole("region", { name: "Buffers of car1" }).getByRole("alert")).toContainText(
      "depth",
    );
    expect((await cellsOf(page, "Buffers")).find(([name]) => name === "fast")).toEqual([
      "fast",
      "2",
      "0",
      "0 B",
      "0",
      "0",
    ]);
  } finally {
    server.stop();
  }
});
