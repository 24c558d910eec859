// A view's state lives in the URL's fragment, as `#view?name=value`, so that the URL restores it.
import { useEffect, useState } from "preact/hooks";

/** A value that is absent, false or empty leaves the URL. An array repeats its name. */
export type Params = Record<string, string | number | boolean | readonly string[] | null | undefined>;

export interface Route {
  view: string;
  params: URLSearchParams;
}

const CHANGE = "routechange";

function currentRoute(): Route {
  const [view = "", ...query] = location.hash.slice(1).split("?");
  return { view, params: new URLSearchParams(query.join("?")) };
}

export function href(view: string, changes: Params = {}, base?: URLSearchParams): string {
  const params = new URLSearchParams(base);
  for (const [name, value] of Object.entries(changes)) {
    params.delete(name);
    if (value == null || value === false || value === "") continue;
    for (const one of typeof value === "object" ? value : [value]) params.append(name, String(one));
  }
  const query = params.toString().replace(/%(3A|2C|2F|40)/g, decodeURIComponent);
  return `#${view}${query && "?"}${query}`;
}

/** Changes some of the view's parameters. With `replace`, as for typing or dragging, Back skips the change. */
export function setParams(changes: Params, { replace = false } = {}): void {
  const { view, params } = currentRoute();
  const target = href(view, changes, params);
  if (target === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", target);
  dispatchEvent(new Event(CHANGE));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const listening = new AbortController();
    const follow = () => setRoute(currentRoute());
    for (const event of ["hashchange", CHANGE]) addEventListener(event, follow, listening);
    return () => listening.abort();
  }, []);
  return route;
}
