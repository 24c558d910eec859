// Ways to work the Explore view.
import type { Page } from "@playwright/test";
import { expect } from "./harness";

export type Settings = Record<string, string | number | string[]>;

export function exploring(settings: Settings): string {
  const pairs = Object.entries(settings).flatMap(([name, values]) =>
    [values].flat().map((value) => [name, String(value)]),
  );
  return `explore?${new URLSearchParams(pairs).toString()}`;
}

export async function explored(page: Page): Promise<void> {
  await page.getByRole("group", { name: "Calendar" }).waitFor();
  await expect(page.locator("[aria-busy=true], .loading")).toHaveCount(0);
}

export function features(page: Page): Promise<(string | null)[]> {
  const radios = page.getByRole("radiogroup", { name: "Features" }).getByRole("radio");
  return radios.evaluateAll((all) => all.map((radio) => radio.getAttribute("aria-label")));
}
