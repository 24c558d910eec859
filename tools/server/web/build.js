// Builds the four files that the server embeds: `node build.js [DIRECTORY]`, by default into `dist`.
import { build } from "esbuild";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

const root = import.meta.dirname;
const out = resolve(process.argv[2] ?? join(root, "dist"));

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: { app: "src/main.tsx" },
  outdir: out,
  bundle: true,
  minify: true,
  target: ["chrome120", "firefox121", "safari17.5"],
  legalComments: "none",
  metafile: true,
});
copyFileSync(join(root, "src/index.html"), join(out, "index.html"));

/** @param {string} name */
function licenseOf(name) {
  const directory = join(root, "node_modules", name);
  const file = readdirSync(directory).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no license file`);
  return `${name}\n${"=".repeat(name.length)}\n\n${readFileSync(join(directory, file), "utf8").trim()}\n`;
}

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => /^node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
);
writeFileSync(join(out, "licenses.txt"), [...new Set(bundled)].sort().map(licenseOf).join("\n\n"));
