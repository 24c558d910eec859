import { ExploreView } from "./explore/ExploreView";
import type { ViewEntry } from "./frame/App";
import { NodesView } from "./nodes/NodesView";
import { SqlView } from "./sql/SqlView";
import { StreamsView } from "./streams/StreamsView";
import { SummaryView } from "./summary/SummaryView";
import { timelineShortcuts, TimelineView } from "./timeline/TimelineView";

/** The page's views, in the order of their tabs. The first is shown when the URL names none. */
export const views: ViewEntry[] = [
  { name: "streams", title: "Streams", component: StreamsView, follows: true },
  { name: "timeline", title: "Timeline", component: TimelineView, shortcuts: timelineShortcuts },
  { name: "summary", title: "Summary", component: SummaryView },
  { name: "sql", title: "SQL", component: SqlView, shortcuts: [["Ctrl Enter", "Run the query"]] },
  {
    name: "explore",
    title: "Explore",
    component: ExploreView,
    shortcuts: [
      ["← → ↑ ↓", "Move among features, cells or days, or move the threshold"],
      ["Enter", "Open an event's rows"],
      ["Esc", "Close them"],
    ],
  },
  { name: "nodes", title: "Nodes", component: NodesView, follows: true, offered: ({ portal }) => portal },
];
