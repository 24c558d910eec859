const PATHS = {
  alert: "M8 5v3.5M8 11v.01M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0",
  check: "M3 8.5l3.5 3.5L13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
  empty: "M8 1.5l5.6 3.25v6.5L8 14.5l-5.6-3.25v-6.5z",
  fit: "M2.5 3.5v9M13.5 3.5v9M5 8h6M6.5 6l-2 2 2 2M9.5 6l2 2-2 2",
  keyboard: "M1.5 4h13v8h-13zM4.5 6.5v.01M7 6.5v.01M9.5 6.5v.01M12 6.5v.01M5 9.5h6",
  left: "M10 3.5L5.5 8l4.5 4.5",
  minus: "M3.5 8h9",
  moon: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7",
  plus: "M3.5 8h9M8 3.5v9",
  right: "M6 3.5L10.5 8 6 12.5",
  sun: "M10.7 8a2.7 2.7 0 1 1-5.4 0 2.7 2.7 0 0 1 5.4 0M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function IconButton(props: {
  icon: IconName;
  label: string;
  disabled?: boolean;
  onClick: () => void;
}) {
  const { icon, label, ...rest } = props;
  return (
    <button type="button" class="quiet square" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
