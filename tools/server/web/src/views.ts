import type { ViewEntry } from "./frame/App";
import { StreamsView } from "./streams/StreamsView";

/** The page's views, in the order of their tabs. The first is shown when the URL names none. */
export const views: ViewEntry[] = [{ name: "streams", title: "Streams", component: StreamsView }];
