// The timeline's parameters in the URL, and their defaults.
import type { Stream } from "../frame/archive";

export const STATE_LIMITS = [8, 16, 32, 64];
const USUAL_STATE_LIMIT = 32;
/** The best path has no stored summary, so a longer one is found only on request. */
const QUICK_PATH_STEPS = 1e6;

export function settingsOf(params: URLSearchParams, stream: Stream) {
  const text = (name: string) => params.get(name) ?? "";
  const states = stream.states?.length ?? 0;
  const limit = STATE_LIMITS.find((limit) => String(limit) === text("top")) ?? USUAL_STATE_LIMIT;
  const hasPaths = stream.inference !== "filtered";
  const hasQuickPath = (stream.steps ?? 0) / stream.entities <= QUICK_PATH_STEPS;
  return {
    since: text("since"),
    until: text("until"),
    pattern: text("pattern").trim() && text("pattern"),
    // The server explains what is wrong with a text that is no number.
    minP: text("min_p") && Number.isFinite(Number(text("min_p"))) ? Number(text("min_p")) : text("min_p"),
    groups: params.getAll("group"),
    stack: text("as") === "stack",
    limit,
    top: states > limit ? limit : undefined,
    /** The steps of a filtered stream are not one chain, so it has neither episodes nor a best path. */
    hasPaths,
    bestPath: hasPaths && (params.has("path") ? text("path") === "on" : hasQuickPath),
    everyEntity: text("among") === "all",
    /** The start of the match that was picked. */
    match: text("match"),
  };
}

export type Settings = ReturnType<typeof settingsOf>;
