// The frame: the tabs, the theme, and the view that the URL names.
import type { ComponentChildren, FunctionComponent } from "preact";
import { useEffect, useErrorBoundary, useMemo, useRef } from "preact/hooks";
import { faultOf } from "./api";
import { ArchiveContext, EditionContext, type Archive } from "./archive";
import { IconButton } from "./Icon";
import { href, useRoute } from "./route";
import { ShortcutList, useShortcuts, type Shortcut } from "./Shortcuts";
import { Empty, ErrorState, Loading } from "./states";
import { ThemeContext, useThemeSwitch } from "./theme";
import { useEdition } from "./useEdition";
import { View } from "./View";

export interface ViewProps {
  params: URLSearchParams;
}

export interface ViewEntry {
  /** Its name in the URL. */
  name: string;
  title: string;
  component: FunctionComponent<ViewProps>;
  shortcuts?: readonly Shortcut[];
  /** Whether it is cheap enough to load again, unasked, whenever the archive changes. */
  follows?: boolean;
  /** Whether this archive has the view. By default every one does. */
  offered?: (archive: Archive) => boolean;
}

function Boundary({ children }: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary() as [unknown, () => void];
  if (!error) return <>{children}</>;
  return (
    <View>
      <ErrorState error={faultOf(error)} retry={reset} />
    </View>
  );
}

export function App({ views }: { views: ViewEntry[] }) {
  const [theme, switchTheme] = useThemeSwitch();
  const route = useRoute();
  const { follows = false } = (route.view ? views.find(({ name }) => name === route.view) : views[0]) ?? {};
  const { archive, edition, isStale, refresh, error, reload } = useEdition(route.view, follows);
  const offered = views.filter((view) => !view.offered || (archive && view.offered(archive)));
  const view = route.view ? offered.find(({ name }) => name === route.view) : offered[0];

  // A tab leads back to its view as it was left or, the first time, to the stream in sight.
  const visited = useRef(new Map<string, string>());
  if (view) visited.current.set(view.name, href(view.name, {}, route.params));
  const markov = archive?.streams.find(
    ({ name, kind }) => kind === "markov" && name === route.params.get("stream"),
  );
  const target = ({ name }: ViewEntry) => visited.current.get(name) ?? href(name, { stream: markov?.name });

  useShortcuts({
    t: switchTheme,
    r: refresh,
    ...Object.fromEntries(offered.map((entry, i) => [i + 1, () => location.assign(target(entry))])),
  });
  useEffect(() => {
    document.title = [view?.title, archive?.archive, "markhive"].filter(Boolean).join(" · ");
  }, [view, archive]);

  // Looking for new data must not draw the view again.
  const content = useMemo(() => view && <view.component params={route.params} />, [view, route]);

  const shortcuts: Shortcut[] = [
    ...(view?.shortcuts ?? []),
    [offered.map((_, i) => i + 1).join(" "), "Go to a view"],
    ["r", "Show new data"],
    ["t", "Switch between light and dark"],
    ["?", "Show this list"],
  ];

  return (
    <ThemeContext.Provider value={theme}>
      <header class="masthead">
        <h1>
          <svg viewBox="0 0 20 20" aria-hidden="true">
            <path d="M10 1l8 4.5v9L10 19l-8-4.5v-9z" fill="#e69f00" />
            <path
              d="M5.5 12.5h3v-5h3v3h3"
              fill="none"
              stroke="#1a2130"
              stroke-width="1.6"
              stroke-linejoin="round"
            />
          </svg>
          markhive
        </h1>
        <nav aria-label="Views">
          {offered.map((entry) => (
            <a key={entry.name} href={target(entry)} aria-current={entry === view ? "page" : undefined}>
              {entry.title}
            </a>
          ))}
        </nav>
        <span class="archive-name" title={archive?.archive}>
          {archive?.archive}
        </span>
        {isStale && (
          <button type="button" class="primary" onClick={refresh}>
            Show new data
          </button>
        )}
        <ShortcutList shortcuts={shortcuts} />
        <IconButton
          icon={theme.dark ? "sun" : "moon"}
          label={theme.dark ? "Use the light theme" : "Use the dark theme"}
          onClick={switchTheme}
        />
      </header>
      {archive && view ? (
        <ArchiveContext.Provider value={archive}>
          <EditionContext.Provider value={edition}>
            <Boundary key={view.name}>{content}</Boundary>
          </EditionContext.Provider>
        </ArchiveContext.Provider>
      ) : (
        <View>
          {error && <ErrorState error={error} retry={reload} />}
          {!error && !archive && <Loading />}
          {archive && <Empty title="There is no such view">Choose one of the tabs above.</Empty>}
        </View>
      )}
    </ThemeContext.Provider>
  );
}
