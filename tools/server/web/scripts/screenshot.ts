// Takes the README's picture of the timeline, on the archive of `markhive demo`: `npm run screenshot`.
import { chromium } from "@playwright/test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchOptions } from "../tests/browser";
import { Server, shell } from "../tests/server";

const VIEW = new URLSearchParams({
  stream: "badges",
  entity: "eva",
  pattern: "[^lab] lab{2m}",
  since: "2026-03-02T09:00",
  until: "2026-03-02T11:00",
});

const directory = mkdtempSync(join(tmpdir(), "markhive-web-"));
shell(directory, "markhive demo");
const server = await Server.start(join(directory, "markhive-demo"), "building.hive");
const browser = await chromium.launch(launchOptions);
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 810 } });
  await server.open(page, `timeline?${VIEW.toString()}`);
  await page.getByRole("table", { name: "Matches" }).waitFor();
  await page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
  await page.screenshot({ path: join(import.meta.dirname, "../../../../docs/timeline.png") });
} finally {
  await browser.close();
  server.stop();
  rmSync(directory, { recursive: true });
}
