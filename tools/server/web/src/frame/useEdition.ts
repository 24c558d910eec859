// The archive as the page shows it, and whether another process has written to it since.
import { useEffect, useRef, useState } from "preact/hooks";
import { getJson } from "./api";
import type { Archive } from "./archive";
import { useLoad } from "./useQuery";

const LOOK_EVERY_MS = 3000;

/** What is new is taken up on `refresh` or in another `view`. If the view `follows`, that is at once. */
export function useEdition(view: string, follows: boolean) {
  const { data, error, loading, reload } = useLoad("streams", (signal) =>
    getJson<Archive>("streams", signal),
  );
  const shown = useRef<{ archive?: Archive; edition: number; view: string }>({ edition: 0, view });
  const [, wake] = useState({});
  const look = useRef(reload);
  look.current = reload;
  useEffect(() => {
    const timer = loading ? undefined : setInterval(() => document.hidden || look.current(), LOOK_EVERY_MS);
    return () => clearInterval(timer);
  }, [loading]);

  const isStale = () => !!data && JSON.stringify(data) !== JSON.stringify(shown.current.archive);
  const takeUp = () => {
    if (isStale()) shown.current = { archive: data, edition: shown.current.edition + 1, view };
  };
  if (follows || !shown.current.archive || shown.current.view !== view) takeUp();
  shown.current.view = view;
  const refresh = () => {
    takeUp();
    wake({});
  };
  const { archive, edition } = shown.current;
  return { archive, edition, isStale: isStale(), refresh, error: archive ? undefined : error, reload };
}
