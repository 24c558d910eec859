// The installed Chromium: the one in `CHROMIUM`, or else the first on the path.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const candidates = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((directory) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => join(directory, name)),
  );

export const launchOptions = {
  executablePath: process.env.CHROMIUM ?? candidates.find((path) => existsSync(path)),
  args: ["--disable-gpu", "--disable-quic"],
};
