// Times the timeline's zooms in Chromium, from the whole of an entity down to single steps.
//
//   npm run zoom -- ARCHIVE [--stream NAME] [--entity NAME] [--pattern PATTERN] [--stack] [--runs N] [--seed N]
//
// A zoom is timed from the change of the URL until the frame with the new probabilities has been painted. Each goes
// to a random place, and the glide there may still be running. It fails if an answer has more points than the plot has pixels.
import { chromium, type Page } from "@playwright/test";
import { tableFromIPC } from "@uwdata/flechette";
import { createHash } from "node:crypto";
import { parseArgs } from "node:util";
import { Clock } from "../src/timeline/clock";
import { launchOptions } from "../tests/browser";
import { Server } from "../tests/server";

const text = { type: "string" } as const;
const {
  values: options,
  positionals: [archive],
} = parseArgs({
  allowPositionals: true,
  options: { stream: text, entity: text, pattern: text, runs: text, seed: text, stack: { type: "boolean" } },
});
if (!archive) throw new Error("name an archive");

let draws = 0;
const random = () =>
  createHash("sha256")
    .update(`${options.seed ?? 1} ${draws++}`)
    .digest()
    .readUInt32LE() /
  2 ** 32;

function timeZoom(page: Page, fragment: string): Promise<number> {
  return page.evaluate(
    (fragment) =>
      new Promise<number>((resolve) => {
        const lanes = document.querySelector("[data-testid=lanes]") as Element;
        const began = performance.now();
        const observer = new MutationObserver(() => {
          if (lanes.ariaBusy === "true") return;
          observer.disconnect();
          // A task that is queued during a frame runs once that is painted.
          requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
        });
        observer.observe(lanes, { attributeFilter: ["aria-busy"] });
        location.hash = fragment;
      }),
    fragment,
  );
}

const server = await Server.start(process.env.INIT_CWD ?? ".", archive);
const browser = await chromium.launch(launchOptions);
try {
  const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
  const nextMeans = async () => {
    const response = await page.waitForResponse(
      (response) =>
        response.url().endsWith("/api/timeline") &&
        !/"(pattern|best_path)":/.test(response.request().postData() ?? ""),
    );
    return { response, entity: (response.request().postDataJSON() as { entity: string }).entity };
  };
  const decode = async ({ response }: Awaited<ReturnType<typeof nextMeans>>) => {
    if (!response.ok()) throw new Error(await response.text());
    const table = tableFromIPC(await response.body(), { useBigInt: true, useBigIntTimestamp: true });
    const times = (name: string) => (table.numRows ? [...(table.getChild(name) as Iterable<bigint>)] : []);
    return { table, starts: [...new Set(times("start"))], end: times("end").at(-1) ?? 0n };
  };

  const { stream, entity, pattern, stack } = options;
  const given = Object.entries({ stream, entity, pattern, as: stack && "stack" }).filter(
    ([, value]) => value,
  );
  const view = `timeline?${new URLSearchParams(given as string[][]).toString()}`;
  const overview = nextMeans();
  await server.open(page, view);
  await page.getByTestId("lanes").waitFor();
  const { table, starts, end } = await decode(await overview);
  const opening = (await overview).response.request().timing().responseEnd;
  const clock = new Clock("timezone" in table.getChild("start").type ? "UTC" : null);
  const pixels = await page.getByRole("application").evaluate((plot) => plot.clientWidth);
  const first = starts[0] ?? 0n;
  const whole = Number(end - first);
  console.log(
    `entity ${(await overview).entity}, ${pixels} pixels; the overview came in ${opening.toFixed(0)} ms\n`,
  );
  console.log("| Span | Most points | Median, ms | Slowest, ms |\n|---|--:|--:|--:|");

  // The first level is a little less than the whole, which the page would have at hand.
  for (let span = whole * 0.9, most = Infinity; most > 30 && span >= 4; span /= 6) {
    const milliseconds = [];
    most = 0;
    for (let run = 0, last = -1n; run < Number(options.runs ?? 7); run++) {
      const since = first + BigInt(Math.floor(random() * (whole - span)));
      if (since === last) continue;
      last = since;
      const range = new URLSearchParams({
        since: clock.write(since),
        until: clock.write(since + BigInt(Math.ceil(span))),
      });
      // The pause of someone who looks at the result.
      await page.waitForTimeout(250);
      const answer = nextMeans();
      const [taken] = await Promise.all([timeZoom(page, `${view}&${range.toString()}`), answer]);
      milliseconds.push(taken);
      most = Math.max(most, (await decode(await answer)).starts.length);
    }
    if (most > pixels) throw new Error(`${most} points were sent for ${pixels} pixels`);
    milliseconds.sort((a, b) => a - b);
    const figures = [milliseconds[milliseconds.length >> 1], milliseconds.at(-1)].map((value) =>
      value?.toFixed(0),
    );
    console.log(`| ${[clock.showLength(BigInt(Math.ceil(span))), most, ...figures].join(" | ")} |`);
  }
} finally {
  await browser.close();
  server.stop();
}
