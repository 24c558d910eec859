// The controls that views share.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Stream } from "./archive";
import { Icon } from "./Icon";

interface Control<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

type Choice<T> = T | readonly [value: T, text: string];
const pairOf = <T extends string>(choice: Choice<T>) =>
  typeof choice === "string" ? ([choice, choice] as const) : choice;

/** A caption over a control that has its own accessible name. */
export function Field({
  label,
  grow,
  children,
}: {
  label: string;
  grow?: boolean;
  children: ComponentChildren;
}) {
  return (
    <div class={grow ? "field grow" : "field"}>
      <span aria-hidden="true">{label}</span>
      {children}
    </div>
  );
}

export function Select<T extends string>({
  label,
  value,
  options,
  onChange,
}: Control<T> & { options: readonly Choice<T>[] }) {
  return (
    <Field label={label}>
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
        {options.map(pairOf).map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function StreamField(props: { streams: Stream[]; value: string; onChange: (name: string) => void }) {
  const { streams, ...control } = props;
  return <Select label="Stream" options={streams.map(({ name }) => name)} {...control} />;
}

/** What is being typed over `value`, until that changes. */
export function useDraft(value: string) {
  const [draft, setDraft] = useState(value);
  useLayoutEffect(() => setDraft(value), [value]);
  return [draft, setDraft] as const;
}

interface TextLook {
  placeholder?: string;
  size?: number;
  grow?: boolean;
}

/** Reports its text on Enter, or when it loses the focus. `size` is its width in characters. */
export function TextField(props: Control<string> & TextLook) {
  const [draft, setDraft] = useDraft(props.value);
  return (
    <Field label={props.label} grow={props.grow}>
      <input
        type="text"
        aria-label={props.label}
        spellcheck={false}
        autocomplete="off"
        placeholder={props.placeholder}
        size={props.size ?? 10}
        value={draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onChange={(event) => props.onChange(event.currentTarget.value.trim())}
      />
    </Field>
  );
}

/** For a flag that may be repeated. Semicolons part its values. */
export function ListField({ value, onChange, ...rest }: Control<string[]> & TextLook) {
  const split = (text: string) => text.split(";").flatMap((one) => one.trim() || []);
  return <TextField {...rest} value={value.join("; ")} onChange={(text) => onChange(split(text))} />;
}

/** A few choices side by side, as radio buttons. */
export function Segmented<T extends string>({
  label,
  value,
  options,
  onChange,
}: Control<T> & { options: readonly Choice<T>[] }) {
  return (
    <div class="segmented" role="radiogroup" aria-label={label}>
      {options.map(pairOf).map(([option, text]) => (
        <label key={option}>
          <input type="radio" name={label} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}

export function Checkbox({ label, value, onChange }: Control<boolean>) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [outcome, setOutcome] = useState<"Copied" | "Not allowed">();
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(undefined), 1500);
    return () => clearTimeout(timer);
  }, [outcome]);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      setOutcome("Not allowed");
    }
  };
  return (
    <button type="button" class="quiet" aria-label={label} onClick={() => void copy()}>
      <Icon name={outcome === "Copied" ? "check" : "copy"} />
      <span aria-live="polite">{outcome ?? "Copy"}</span>
    </button>
  );
}
