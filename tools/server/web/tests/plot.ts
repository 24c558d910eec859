// Ways to work the timeline, and to see what it has drawn.
import type { Locator, Page } from "@playwright/test";
import { expect } from "./harness";

export async function settled(page: Page): Promise<void> {
  await page.getByTestId("lanes").waitFor();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
}

/** Moves the pointer to a share of the plot's width, and gives the readout. */
export async function hover(page: Page, share: number): Promise<Locator> {
  const box = await page.getByRole("application").boundingBox();
  if (!box) throw new Error("the plot is hidden");
  await page.mouse.move(box.x + box.width * share, box.y + box.height / 2);
  return page.getByTestId("readout");
}

/** The time in sight, as the fields under the plot show it. */
export function period(page: Page): Promise<string[]> {
  return Promise.all(
    ["From", "To"].map((name) => page.getByRole("textbox", { name, exact: true }).inputValue()),
  );
}

/** A canvas's red, green, blue and opacity, at shares of its width and height. */
export function pixel(page: Page, canvas: string, x: number, y: number): Promise<number[]> {
  return page
    .getByRole("img", { name: canvas })
    .evaluate(
      (element: HTMLCanvasElement, { x, y }) => [
        ...(element.getContext("2d")?.getImageData(x * element.width, y * element.height, 1, 1).data ?? []),
      ],
      { x, y },
    );
}
