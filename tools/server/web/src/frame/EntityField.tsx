import { useId, useState } from "preact/hooks";
import { Field, useDraft } from "./fields";
import { plural } from "./format";
import { useQuery } from "./useQuery";

const OFFERED = 50;

/** Picks one entity of a Markov stream. The server searches, since there may be millions. With `all`, so is none. */
export function EntityField(props: {
  stream: string;
  value: string;
  all?: boolean;
  onChange: (entity: string) => void;
}) {
  const id = useId();
  const [draft, setDraft] = useDraft(props.value);
  /** Null while the list is closed. */
  const [search, setSearch] = useState<string | null>(null);
  const [active, setActive] = useState(0);
  const { data, error, loading } = useQuery(
    search === null ? null : { endpoint: "entities", args: { stream: props.stream, containing: search } },
    { limit: OFFERED, delay: search ? 80 : 0 },
  );
  const options = (data?.rows ?? []).map((row) => ({
    entity: String(row[0]),
    note: plural(Number(row[3]), "step"),
  }));
  if (props.all && !search) options.unshift({ entity: "", note: "" });

  const close = (entity = props.value) => {
    setSearch(null);
    setDraft(entity);
    if (entity !== props.value) props.onChange(entity);
  };
  const open = (text: string) => {
    setSearch(text);
    setActive(0);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move && search === null) open("");
    else if (move) setActive(Math.max(0, Math.min(active + move, options.length - 1)));
    // While the list is for older text, Enter takes what was typed.
    else if (event.key === "Enter" && search !== null) close(loading ? draft : options[active]?.entity);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  };

  return (
    <Field label="Entity">
      <input
        type="text"
        class="picker"
        role="combobox"
        aria-label="Entity"
        aria-autocomplete="list"
        aria-expanded={search !== null}
        aria-controls={id}
        aria-activedescendant={search === null ? undefined : `${id}-${active}`}
        autocomplete="off"
        spellcheck={false}
        size={14}
        placeholder={props.all ? "All" : "Search"}
        value={draft}
        onFocus={(event) => event.currentTarget.select()}
        onClick={() => open(search ?? "")}
        onInput={(event) => {
          setDraft(event.currentTarget.value);
          open(event.currentTarget.value);
        }}
        onBlur={() => close()}
        onKeyDown={onKeyDown}
      />
      {search !== null && (
        <div class="popup" onMouseDown={(event) => event.preventDefault()}>
          <ul id={id} role="listbox" aria-label="Entities" aria-busy={loading}>
            {options.map(({ entity, note }, i) => (
              <li
                key={entity}
                id={`${id}-${i}`}
                role="option"
                aria-selected={i === active}
                ref={i === active ? (item) => item?.scrollIntoView({ block: "nearest" }) : undefined}
                onClick={() => close(entity)}
              >
                <span>{entity || "All entities"}</span>
                <small>{note}</small>
              </li>
            ))}
          </ul>
          {error && <p role="alert">{error.message}</p>}
          {loading && !data && <p>Searching…</p>}
          {data?.truncated && <p>The first {OFFERED}. Type to narrow them.</p>}
          {data?.rows.length === 0 && <p>No entity has that in its name.</p>}
        </div>
      )}
    </Field>
  );
}
