// The list of a pattern's episodes, each of which leads to its place.
import { useMemo } from "preact/hooks";
import type { Column } from "../frame/api";
import { Segmented } from "../frame/fields";
import { count, cssPercent, probability } from "../frame/format";
import { patternName } from "../frame/quote";
import { setParams } from "../frame/route";
import { useShortcuts } from "../frame/Shortcuts";
import { Empty, Result } from "../frame/states";
import { Table } from "../frame/Table";
import { Card } from "../frame/View";
import type { Episode } from "./layers";
import { heatSeries } from "./series";
import type { Settings } from "./settings";
import { LISTED_MATCHES, type Timeline } from "./useTimeline";
import { roundRange, viewportOf, zoomed } from "./viewport";

const STEPS_AROUND_A_MATCH = 60;

function goTo(episode: Episode, { clock, step }: Timeline): void {
  const own = viewportOf({ since: episode.start, until: episode.end });
  const { since, until } = roundRange(
    zoomed(own, Math.max(3, 1 + (STEPS_AROUND_A_MATCH * step) / own.span), 0.5),
    clock,
  );
  setParams({
    entity: episode.entity,
    since: clock.write(since),
    until: clock.write(until),
    match: clock.write(episode.start),
  });
}

function Suggestions({ states, timeline: { overview } }: { states: string[]; timeline: Timeline }) {
  const likeliest = useMemo(
    () => (overview.data ? heatSeries(states, overview.data, 2) : []),
    [states, overview.data],
  );
  const [a, b] = likeliest.flatMap(({ state }) => (state === null ? [] : [patternName(state)]));
  const examples =
    a && b
      ? [
          [`[^${a}] ${a}`, "an arrival"],
          [`[^${b}] ${b}{10}`, "a stay of ten steps"],
          [`${a} [^${a} ${b}]* ${b}`, "a trip from one to the other"],
        ]
      : [];
  return (
    <>
      <Empty title="Look for a pattern">
        A pattern is a regular expression over states. Type one above, or try these.
      </Empty>
      <ul class="suggestions">
        {examples.map(([pattern, meaning]) => (
          <li key={meaning}>
            <button type="button" class="quiet" onClick={() => setParams({ pattern })}>
              <code>{pattern}</code>
              <small>{meaning}</small>
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}

function MatchTable({
  episodes,
  timeline,
  picked,
  named,
}: {
  episodes: Episode[];
  timeline: Timeline;
  picked: number;
  named: boolean;
}) {
  const { clock, listsSteps } = timeline;
  const data = useMemo(() => {
    const starts = episodes.map(({ start }) => clock.show(start));
    // The axis gives the date, if it is the same for all. Beside a date, there is no room for decimals.
    const oneDay = clock.zone && starts.every((start) => start.slice(0, 10) === starts[0]?.slice(0, 10));
    const columns: Column[] = [
      ...(named ? [{ name: "entity", type: "text" } as const] : []),
      { name: listsSteps ? "time" : "start", type: "text" },
      ...(named || listsSteps ? [] : [{ name: "length", type: "integer" } as const]),
      { name: listsSteps ? "p" : "p_any", type: "float" },
    ];
    const rows = episodes.map(({ entity, start, end, p_any }, i) => {
      const time = (oneDay ? starts[i]?.slice(11) : starts[i]?.split(".")[0]) ?? "";
      if (named) return [entity, time, p_any];
      return listsSteps ? [time, p_any] : [time, clock.showLength(end - start), p_any];
    });
    return { columns, rows };
  }, [episodes, clock, named, listsSteps]);
  return (
    <Table
      label="Matches"
      data={data}
      picked={picked}
      onPick={(row) => episodes[row] && goTo(episodes[row], timeline)}
      cell={(p, { type }) =>
        type === "float" ? (
          <span class="likelihood" style={{ "--p": cssPercent(Number(p)) }}>
            {probability(Number(p))}
          </span>
        ) : undefined
      }
    />
  );
}

export function Matches({
  states,
  timeline,
  settings,
  picked,
}: {
  states: string[];
  timeline: Timeline;
  settings: Settings;
  picked?: Episode;
}) {
  const { matches, peaks } = timeline;
  const episodes = matches.data?.buckets ?? [];
  const position = picked ? episodes.indexOf(picked) : -1;
  const go = (row: number) => episodes[row] && goTo(episodes[row], timeline);
  useShortcuts({ n: () => go(position + 1), p: () => go(position - 1) });

  const note =
    matches.data && (episodes.length < LISTED_MATCHES ? count(episodes.length) : `top ${LISTED_MATCHES}`);
  const among = settings.pattern && (
    <Segmented
      label="Search among"
      value={settings.everyEntity ? "all" : ""}
      options={[
        ["", "This entity"],
        ["all", "All"],
      ]}
      onChange={(among) => setParams({ among })}
    />
  );
  return (
    <Card title="Matches" note={note} actions={among} class="matches">
      {matches.error?.column ? (
        <Empty title="The pattern has an error">It is underlined above.</Empty>
      ) : (
        <Result
          query={matches}
          idle={!settings.pattern && <Suggestions states={states} timeline={timeline} />}
        >
          {() =>
            episodes.length > 0 ? (
              <MatchTable
                episodes={episodes}
                timeline={timeline}
                picked={position}
                named={settings.everyEntity}
              />
            ) : (
              <Empty title="No matches">
                No step reaches the least p. Lower that, or loosen the pattern.
              </Empty>
            )
          }
        </Result>
      )}
      {peaks.data?.plan && (
        <details>
          <summary>The plan for the time in sight</summary>
          <dl>
            {[...peaks.data.plan.matchAll(/^(.+?): +(.*)$/gm)].map(([, name, text]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{text}</dd>
              </div>
            ))}
          </dl>
        </details>
      )}
    </Card>
  );
}
