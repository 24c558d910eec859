// The fields that choose a series, its measure and its hierarchies.
import { useId } from "preact/hooks";
import type { Stream } from "../frame/archive";
import { Field, ListField, Select, TextField, useDraft } from "../frame/fields";
import { Icon } from "../frame/Icon";
import { patternName } from "../frame/quote";
import { NO_MOVES, type Settings, type Suggestions } from "./settings";

interface Props {
  stream: Stream;
  settings: Settings;
  suggestions: Suggestions;
  change: (changes: Partial<Settings>) => void;
}

/** A text field that offers some values. */
function Offering(props: {
  label: string;
  value: string;
  offers: string[];
  placeholder?: string;
  onChange: (value: string) => void;
}) {
  const id = useId();
  const [draft, setDraft] = useDraft(props.value);
  const commit = (text: string) => {
    setDraft(props.value);
    if (text !== props.value) props.onChange(text);
  };
  return (
    <>
      <input
        type="text"
        class="offering"
        aria-label={props.label}
        list={id}
        spellcheck={false}
        autocomplete="off"
        placeholder={props.placeholder}
        style={{ width: `calc(${Math.max(draft.length, props.placeholder?.length ?? 8)}ch + 44px)` }}
        value={draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onChange={(event) => commit(event.currentTarget.value.trim())}
      />
      <datalist id={id}>
        {props.offers.map((offer) => (
          <option key={offer} value={offer} />
        ))}
      </datalist>
    </>
  );
}

function Remove({ label, onClick }: { label: string; onClick: () => void }) {
  return (
    <button type="button" class="quiet remove" aria-label={label} title={label} onClick={onClick}>
      <Icon name="close" />
    </button>
  );
}

const MOVE_NAMES = { roll_up: "Rolled up", drill_down: "Drilled into", slice: "Without", dice: "Only" };

/** The roll-ups, drill-downs and slices so far, each of which can be taken back. */
export function Trail({ settings, change }: Pick<Props, "settings" | "change">) {
  const moves = (Object.keys(MOVE_NAMES) as (keyof typeof MOVE_NAMES)[]).flatMap((move) =>
    settings[move].map((name) => ({ move, name })),
  );
  if (moves.length === 0) return null;
  return (
    <ul class="trail" aria-label="Changes to the hierarchies">
      {moves.map(({ move, name }) => (
        <li key={`${move} ${name}`}>
          <span class="muted">{MOVE_NAMES[move]}</span> {name}
          <Remove
            label={`Undo: ${MOVE_NAMES[move]} ${name}`}
            onClick={() => change({ [move]: settings[move].filter((other) => other !== name) })}
          />
        </li>
      ))}
    </ul>
  );
}

export function Controls({ stream, settings, suggestions, change }: Props) {
  const { series, measure, by, group, pattern } = settings;
  const twoStates = stream.states?.slice(0, 2) ?? [];
  const isOffered = suggestions.series.some(([text]) => text === series);
  const unused = suggestions.hierarchies.filter((text) => !by.includes(text));
  // Nodes of a hierarchy that has gone would be errors.
  const setBy = (by: string[]) => change({ by: by.filter(Boolean), ...NO_MOVES });
  return (
    <>
      <Select
        label="Events"
        value={isOffered ? series : ""}
        options={[...suggestions.series, ...(isOffered ? [] : [["", "Your own"] as const])]}
        onChange={(series) => change({ series })}
      />
      <TextField
        label="Series"
        grow
        value={series}
        onChange={(text) => change({ series: text || suggestions.defaults.series })}
      />
      <Field label="Measure">
        <Offering
          label="Measure"
          value={measure}
          offers={suggestions.measures}
          placeholder={suggestions.measures[0]}
          onChange={(measure) => change({ measure })}
        />
      </Field>
      <Field label="Hierarchies">
        <div class="hierarchies">
          {by.map((text, place) => (
            <span key={text}>
              <Offering
                label={`Hierarchy ${place + 1}`}
                value={text}
                offers={unused}
                onChange={(text) => setBy(by.with(place, text))}
              />
              <Remove label={`Remove ${text}`} onClick={() => setBy(by.toSpliced(place, 1))} />
            </span>
          ))}
          <select
            aria-label="Add a hierarchy"
            value=""
            onChange={({ currentTarget }) => {
              change({ by: [...by, currentTarget.value] });
              currentTarget.value = "";
            }}
          >
            <option value="" hidden>
              Add
            </option>
            {unused.map((text) => (
              <option key={text}>{text}</option>
            ))}
          </select>
        </div>
      </Field>
      {stream.kind === "markov" && (
        <>
          <ListField
            label="Groups of states"
            size={18}
            value={group}
            placeholder={`name=${twoStates.join(",")}; …`}
            onChange={(group) => change({ group, ...NO_MOVES })}
          />
          <ListField
            label="Patterns to count"
            size={18}
            value={pattern}
            placeholder={`name=${twoStates.map(patternName).join(" ")}; …`}
            onChange={(pattern) => change({ pattern })}
          />
        </>
      )}
    </>
  );
}
