// Every lane's value at one time.
import { Facts } from "../frame/Facts";
import { cssPercent, probability, roughPercent } from "../frame/format";
import { bucketAt } from "./layers";
import type { Series } from "./series";
import type { Timeline } from "./useTimeline";

const LISTED_STATES = 5;

interface Props {
  timeline: Timeline;
  time: bigint;
  /** Those of the stack, if that is what is drawn. */
  colours?: Series[];
  /** The state under the pointer, which is listed however unlikely it is. */
  pointed?: string | null;
}

export function Readout({ timeline, time, colours, pointed }: Props) {
  const { clock } = timeline;
  const means = bucketAt(timeline.means.data, time);
  if (!means) return <p class="muted">{timeline.settled ? `No step at ${clock.show(time)}` : "Loading…"}</p>;
  const peak = bucketAt(timeline.peaks.data, time);
  const stay = bucketAt(timeline.path.data, time);
  const episode = timeline.episodes.data?.buckets.find(
    ({ start, end }) => start < means.end && means.start < end,
  );
  const likeliest = [...means.p]
    .sort((a, b) => b[1] - a[1])
    .filter(([, p], rank) => rank === 0 || p >= 0.0005)
    .slice(0, LISTED_STATES);
  if (pointed && !likeliest.some(([state]) => state === pointed))
    likeliest.push([pointed, means.p.get(pointed) ?? 0]);
  const range = timeline.episodes.data?.range;
  const isCut = episode && range && (episode.start <= range.since || episode.end >= range.until);
  const facts: [string, string | undefined][] = [
    ["Best path", stay?.state],
    ["Pattern’s p", peak && (peak.p > 0 ? probability(peak.p) : "–")],
    [`Episode’s p_any${isCut ? " in sight" : ""}`, episode && probability(episode.p_any)],
    ["Skipped by the plan", peak && roughPercent(peak.skipped)],
  ];
  return (
    <>
      <header>
        <strong>{clock.show(means.start)}</strong>
        <span class="muted">for {clock.showLength(means.end - means.start)}</span>
      </header>
      <dl>
        {likeliest.map(([state, p]) => {
          const colour =
            colours && (colours.find((series) => series.state === state) ?? colours.at(-1))?.colour;
          return (
            <div key={state} class={state === pointed ? "pointed" : undefined}>
              <dt>{state ?? <i>others</i>}</dt>
              <dd>
                <span class="meter">
                  <span style={{ width: cssPercent(p), background: colour }} />
                </span>
                {probability(p)}
              </dd>
            </div>
          );
        })}
      </dl>
      <Facts facts={facts} class="overlays" />
    </>
  );
}
