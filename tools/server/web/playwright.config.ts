import { defineConfig } from "@playwright/test";
import { launchOptions } from "./tests/browser";

export default defineConfig({
  testDir: "tests",
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 60_000,
  expect: { timeout: 15_000 },
  use: {
    launchOptions,
    viewport: { width: 1360, height: 860 },
    locale: "en-GB",
    timezoneId: "Pacific/Auckland",
  },
});
