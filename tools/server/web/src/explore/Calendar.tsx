// Events in their clusters' colours: on the months if there is at most one a day, and otherwise along each day.
import type { JSX } from "preact";
import type { Stream } from "../frame/archive";
import { DAY, HOUR, bucketStart, hasTimestamps, modulo, roundUp, wall, wallText } from "../frame/clock";
import { useTheme } from "../frame/theme";
import { titleOf, type Event } from "./events";
import { clusterColour } from "./useClusters";

interface Props {
  stream: Stream;
  events: Event[];
  clusters: Map<string, number>;
  opened?: Event;
  onOpen: (event: Event) => void;
}

/** Draws an event as a button. */
type Mark = (event: Event, style: Record<string, string | number>, text?: number) => JSX.Element;

const MONTH = new Intl.DateTimeFormat("en", { month: "short", year: "numeric", timeZone: "UTC" });
/** With more, the days are drawn too small for their numbers. */
const FEW_MONTHS = 8;
/** With more in a line, events are too narrow for their clusters' numbers. */
const MOST_NUMBERED = 30;

const dayOf = (event: Event) => bucketStart(wall(event.start), DAY, true);

function grouped<K>(events: Event[], key: (event: Event) => K): [K, Event[]][] {
  const groups = new Map<K, Event[]>();
  for (const event of events) {
    const own = groups.get(key(event)) ?? [];
    groups.set(key(event), own);
    own.push(event);
  }
  return [...groups];
}

function Month({ first, events, mark }: { first: number; events: Event[]; mark: Mark }) {
  const days = Array.from({ length: 31 }, (_, i) => first + i * DAY).filter(
    (day, i) => new Date(day).getUTCDate() === i + 1,
  );
  const weekday = (day: number) => modulo(new Date(day).getUTCDay() - 1, 7);
  let coveredUntil = -Infinity;
  return (
    <div class="month">
      <h4>{MONTH.format(first)}</h4>
      {["M", "T", "W", "T", "F", "S", "S"].map((letter, i) => (
        <small key={i} aria-hidden="true">
          {letter}
        </small>
      ))}
      {days.map((day, i) => {
        const event = events.find((event) => dayOf(event) === day);
        if (!event)
          return day < coveredUntil ? null : (
            <span key={day} style={{ gridColumn: String(weekday(day) + 1) }}>
              {i + 1}
            </span>
          );
        // An event of several days reaches to its end, the week's, or the next event.
        const next = Math.min(wall(event.end), ...events.map(dayOf).filter((other) => other > day));
        const length = Math.max(1, Math.min(7 - weekday(day), Math.floor((next - day) / DAY)));
        coveredUntil = day + length * DAY;
        return mark(event, { gridColumn: `${weekday(day) + 1} / span ${length}` }, i + 1);
      })}
    </div>
  );
}

function Months({ events, mark }: { events: Event[]; mark: Mark }) {
  const entities = grouped(events, ({ entity }) => entity).map(([entity, own]) => ({
    entity,
    months: grouped(own, (event) => new Date(dayOf(event)).setUTCDate(1)),
  }));
  const isSmall = entities.flatMap(({ months }) => months).length > FEW_MONTHS;
  return entities.map(({ entity, months }) => (
    <div key={String(entity)} class="months" data-small={isSmall}>
      {entities.length > 1 && <h3>{String(entity)}</h3>}
      {months.map(([first, own]) => (
        <Month key={first} first={first} events={own} mark={mark} />
      ))}
    </div>
  ));
}

function Lanes({ stream, events, clusters, mark }: Props & { mark: Mark }) {
  const isTimestamp = hasTimestamps(stream);
  const origin = (event: Event) => (isTimestamp ? dayOf(event) : 0);
  const from = Math.min(...events.map((event) => wall(event.start) - origin(event)));
  const to = Math.min(
    isTimestamp ? DAY : Infinity,
    Math.max(from + 1, ...events.map((event) => wall(event.end) - origin(event))),
  );
  const percent = (length: number) => `${(100 * length) / (to - from)}%`;
  const hasDays = new Set(events.map(origin)).size > 1;
  const name = (event: Event) =>
    [
      stream.entities > 1 && String(event.entity),
      isTimestamp && (hasDays || stream.entities <= 1) && wallText(origin(event)).slice(0, 10),
    ]
      .filter(Boolean)
      .join(" · ");
  const lanes = grouped(events, name);
  const step = isTimestamp && to - from > 16 * HOUR ? 3 * HOUR : roundUp((to - from) / 8, isTimestamp);
  const ticks = Array.from({ length: 9 }, (_, i) => (Math.ceil(from / step) + i) * step).filter(
    (tick) => tick < to - step / 2,
  );
  return (
    <div
      class="lanes-of-events"
      style={{ "--lane": `${Math.max(13, Math.min(30, Math.floor(220 / lanes.length)))}px` }}
    >
      <div class="lane-axis" aria-hidden="true">
        {ticks.map((tick) => (
          <span key={tick} style={{ left: percent(tick - from) }}>
            {isTimestamp ? wallText(tick).slice(11) : tick}
          </span>
        ))}
      </div>
      {lanes.map(([name, own]) => (
        <div key={name} class="lane-of-events">
          <span>{name}</span>
          <div>
            {own.map((event) => {
              const [start, end] = [wall(event.start) - origin(event), wall(event.end) - origin(event)];
              const length = Math.min(end, to) - start;
              const hasRoom = length * MOST_NUMBERED >= to - from;
              return mark(
                event,
                { left: percent(start - from), width: percent(length) },
                hasRoom ? clusters.get(event.key) : undefined,
              );
            })}
          </div>
        </div>
      ))}
    </div>
  );
}

/** The calendar is one stop for Tab, and the arrows move within it. */
function onKeyDown(event: KeyboardEvent) {
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 }[event.key];
  if (!move) return;
  const marks = [...(event.currentTarget as HTMLElement).querySelectorAll("button")];
  marks[marks.indexOf(event.target as HTMLButtonElement) + move]?.focus();
  event.preventDefault();
}

export function Calendar(props: Props) {
  const { stream, events, clusters, opened, onOpen } = props;
  const theme = useTheme();
  const mark: Mark = (event, style, text) => {
    const cluster = clusters.get(event.key);
    const title = `${titleOf(event, stream)}: cluster ${cluster ?? "unknown"}`;
    return (
      <button
        key={event.key}
        type="button"
        class="event-mark"
        title={title}
        aria-label={title}
        aria-pressed={event === opened}
        data-empty={event.rows === 0}
        tabIndex={event === (opened ?? events[0]) ? 0 : -1}
        style={{ ...style, "--cluster": clusterColour(theme, cluster) }}
        onClick={() => onOpen(event)}
      >
        {text}
      </button>
    );
  };
  const isDaily =
    hasTimestamps(stream) &&
    grouped(events, (event) => `${dayOf(event)} ${String(event.entity)}`).length === events.length &&
    grouped(events, dayOf).length > 1;
  return (
    <div class="calendar" role="group" aria-label="Calendar" onKeyDown={onKeyDown}>
      {isDaily ? <Months events={events} mark={mark} /> : <Lanes {...props} mark={mark} />}
    </div>
  );
}
