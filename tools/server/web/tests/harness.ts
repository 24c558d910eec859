// `test`, with servers as fixtures. A test fails if the page throws, opens a dialog or leaves its server.
import { test as base, expect, type Page } from "@playwright/test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Server, shell } from "./server";

export { expect };

export const HOSTILE = "<img src=x onerror=alert(1)>";

interface Fixtures {
  /** Writes the files, runs a script that makes `test.hive`, and serves that for one test. */
  serve: (script: string, files?: Record<string, string>) => Promise<Server>;
  guard: undefined;
}

interface SharedFixtures {
  scratch: string;
  /** Serves the archive of `markhive demo`. */
  demo: Server;
}

export const test = base.extend<Fixtures, SharedFixtures>({
  scratch: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const directory = mkdtempSync(join(tmpdir(), "markhive-web-"));
      await use(directory);
      rmSync(directory, { recursive: true });
    },
    { scope: "worker" },
  ],
  demo: [
    async ({ scratch }, use) => {
      shell(scratch, "markhive demo");
      const server = await Server.start(scratch, "markhive-demo/building.hive");
      await use(server);
      server.stop();
    },
    { scope: "worker", timeout: 120_000 },
  ],
  serve: async ({ scratch }, use) => {
    const servers: Server[] = [];
    await use(async (script, files = {}) => {
      const directory = mkdtempSync(join(scratch, "test-"));
      for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
      shell(directory, script);
      const server = await Server.start(directory, "test.hive");
      servers.push(server);
      return server;
    });
    for (const server of servers) server.stop();
  },
  guard: [
    async ({ page }, use) => {
      const faults: string[] = [];
      page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
      page.on("dialog", (dialog) => {
        faults.push(`a dialog opened: ${dialog.message()}`);
        void dialog.dismiss();
      });
      page.on("console", (message) => {
        if (message.text().includes("Content Security Policy")) faults.push(message.text());
      });
      page.on("request", (request) => {
        if (!/^(blob:|data:|https?:\/\/127\.0\.0\.1:)/.test(request.url()))
          faults.push(`fetched ${request.url()}`);
      });
      await use(undefined);
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

/** The command at the foot of the page, or the one for a part of the view. */
export async function shownCommand(page: Page, part?: string): Promise<string> {
  if (part) await page.getByLabel("Command for").selectOption(part);
  return (await page.getByTestId("command").textContent()) ?? "";
}

/** The text of a table's cells, for the rows that it has drawn. */
export async function cellsOf(page: Page, table: string): Promise<string[][]> {
  const rows = page.getByRole("table", { name: table, exact: true }).locator("tbody tr[aria-rowindex]");
  await rows.first().waitFor();
  return rows.evaluateAll((all) => all.map((row) => Array.from(row.children, (cell) => cell.textContent)));
}
