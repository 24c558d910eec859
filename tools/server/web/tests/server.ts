// A real `markhive serve` on a free loopback port, and the command line beside it.
import type { Page } from "@playwright/test";
import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

export const binary = resolve(
  process.env.MARKHIVE ?? join(import.meta.dirname, "../../../../target/release/markhive"),
);

export class Server {
  private constructor(
    /** Where commands run. */
    readonly directory: string,
    /** As printed, with its token. */
    readonly url: string,
    readonly stop: () => void,
  ) {}

  static async start(directory: string, archive: string, ...flags: string[]): Promise<Server> {
    const child = spawn(binary, ["serve", archive, "--port", "0", ...flags], { cwd: directory });
    let complaints = "";
    child.stderr.on("data", (text: Buffer) => (complaints += text.toString()));
    for await (const line of createInterface(child.stdout)) {
      const url = /https?:\/\/\S+/.exec(line)?.[0];
      if (url) return new Server(directory, url, () => child.kill());
    }
    throw new Error(`markhive serve printed no URL: ${complaints}`);
  }

  /** Opens a fragment such as `timeline?stream=badges`. If `MARKHIVE_PAGE` names a build, that is the page. */
  async open(page: Page, fragment = ""): Promise<void> {
    const build = process.env.MARKHIVE_PAGE;
    if (build) {
      await page.route(/\/app\.(js|css)\?/, (route) => {
        const name = new URL(route.request().url()).pathname;
        const contentType = `text/${name.endsWith(".js") ? "javascript" : "css"}; charset=utf-8`;
        return route.fulfill({ body: readFileSync(join(build, name)), contentType });
      });
    }
    await page.goto(`${this.url}#${fragment}`);
  }

  /** Runs a line such as the page shows, in a shell, and parses its rows. */
  rowsOf(line: string): Record<string, unknown>[] {
    const text = shell(this.directory, line.replace(/^markhive (portal )?\w+/, "$& --format jsonl"));
    return text.split("\n").flatMap((row) => (row ? [JSON.parse(row) as Record<string, unknown>] : []));
  }
}

/** Runs a script in which `markhive` is the command under test, and returns what it prints. */
export function shell(directory: string, script: string): string {
  return execFileSync("sh", ["-ec", `markhive() { "$MARKHIVE" "$@"; }\n${script}`], {
    cwd: directory,
    env: { ...process.env, MARKHIVE: binary },
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 28,
  });
}
