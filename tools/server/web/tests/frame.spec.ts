import { cellsOf, expect, shownCommand, test } from "./harness";

test("the page and the API refuse a request without the token", async ({ page, demo }) => {
  const { origin } = new URL(demo.url);
  for (const path of ["/", "/app.js", "/api/streams", "/api/streams?token=wrong"]) {
    expect((await page.request.get(origin + path)).status(), path).toBe(401);
  }
  await page.goto(origin);
  await expect(page.locator("body")).toContainText("token");
  await expect(page.locator("body")).not.toContainText("badges");
});

test("a page from another origin is refused, even with the token", async ({ page, demo, context }) => {
  const { origin, search } = new URL(demo.url);
  const url = `${origin}/api/sql${search}`;
  const data = JSON.stringify({ query: "SELECT 1" });
  expect((await context.request.post(url, { data, headers: { Origin: origin } })).status()).toBe(200);
  expect(
    (await context.request.post(url, { data, headers: { Origin: "https://example.com" } })).status(),
  ).toBe(403);

  // A blank page has an origin of its own.

  const outcome = await page.evaluate(
    ([url = "", body]) =>
      fetch(url, { method: "POST", body }).then(
        () => "read",
        () => "blocked",
      ),
    [url, data],
  );
  expect(outcome).toBe("blocked");
});

test("follows the system's theme, until it is switched", async ({ page, demo }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await demo.open(page);
  const body = page.locator("body");
  await expect(body).toHaveCSS("background-color", "rgb(14, 17, 22)");
  await page.getByRole("button", { name: "Use the light theme" }).press("Enter");
  await page.reload();
  await expect(body).toHaveCSS("background-color", "rgb(245, 246, 248)");
});

test("keys change the view, which comes back as it was left", async ({ page, demo }) => {
  await demo.open(page, "timeline?stream=truth&entity=eva");
  await expect(page.getByRole("heading", { name: "eva" })).toBeVisible();
  await page.keyboard.press("1");
  await expect(page.getByRole("region", { name: "truth" })).toBeVisible();
  await page.keyboard.press("2");
  await expect(page.getByRole("heading", { name: "eva" })).toBeVisible();
  await page.keyboard.press("?");
  await expect(page.getByRole("dialog")).toContainText("Type a pattern");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();
});

test("copies the command", async ({ page, context, demo }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await demo.open(page);
  await page.getByRole("button", { name: "Copy command" }).click();
  await expect(page.getByText("Copied")).toBeVisible();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(await shownCommand(page));
});

test("shows that it is loading, then that the server is gone, and can try again", async ({ page, demo }) => {
  let cut = () => {};
  const wasCut = new Promise<void>((resolve) => (cut = resolve));
  await page.route("**/api/sql", (route) => wasCut.then(() => route.abort()), { times: 1 });
  await demo.open(page, "streams?stream=coffees");
  await expect(page.getByRole("region", { name: "Preview" })).toContainText("Loading");
  cut();
  await expect(page.getByRole("alert")).toContainText("The server does not answer");
  await page.getByRole("button", { name: "Try again" }).click();
  expect(await cellsOf(page, "Preview")).toHaveLength(14);
});

test("every tab is in sight on a phone", async ({ page, demo }) => {
  await page.setViewportSize({ width: 375, height: 700 });
  await demo.open(page);
  await expect(
    page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: "Explore" }),
  ).toBeInViewport({ ratio: 0.99 });
});
