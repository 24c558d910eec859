// Light and dark, and the colours that canvases and charts draw with.
import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";

type Rgb = readonly [number, number, number];

export interface Theme {
  dark: boolean;
  surface: string;
  text: string;
  muted: string;
  line: string;
  accent: string;
  /** For a pattern's matches, and whatever else must stand out against the accent. */
  highlight: string;
  /** For the best path, on any shade of the ramp. */
  path: string;
  /** For "all the others". */
  neutral: string;
  /** Eight colours that stay apart under the common kinds of colour blindness. */
  categories: readonly string[];
  /** Even stops from 0 to 1, which differ in lightness, so that they read without hue. */
  ramp: readonly Rgb[];
}

// The categories are from Paul Tol's muted scheme. Its two darkest are lightened for the dark theme.
const LIGHT: Theme = {
  dark: false,
  surface: "#ffffff",
  text: "#1a2130",
  muted: "#5d6778",
  line: "#e2e5ea",
  accent: "#1a5fb4",
  highlight: "#bf5700",
  path: "#d6337c",
  neutral: "#c3c8d1",
  categories: ["#332288", "#ddcc77", "#44aa99", "#cc6677", "#88ccee", "#117733", "#882255", "#999933"],
  ramp: [
    [243, 246, 250],
    [168, 207, 232],
    [84, 155, 208],
    [31, 98, 170],
    [13, 45, 102],
  ],
};

const DARK: Theme = {
  dark: true,
  surface: "#151920",
  text: "#e4e8ef",
  muted: "#98a2b3",
  line: "#282e39",
  accent: "#74b0f4",
  highlight: "#f5a83d",
  path: "#ff7ab3",
  neutral: "#3a404b",
  categories: ["#5b4fc4", "#ddcc77", "#44aa99", "#cc6677", "#88ccee", "#117733", "#a63a8c", "#999933"],
  ramp: [
    [27, 33, 43],
    [30, 74, 125],
    [47, 127, 192],
    [116, 187, 232],
    [222, 243, 255],
  ],
};

/** The ramp's colour for a share from 0 to 1. */
export function heatRgb({ ramp }: Theme, share: number): Rgb {
  const position = Math.min(Math.max(share, 0), 1) * (ramp.length - 1);
  const [low, high] = [ramp[Math.floor(position)], ramp[Math.ceil(position)]];
  const mix = (i: 0 | 1 | 2) => (low && high ? Math.round(low[i] + (high[i] - low[i]) * (position % 1)) : 0);
  return [mix(0), mix(1), mix(2)];
}

export const heatColour = (theme: Theme, share: number): string => `rgb(${heatRgb(theme, share).join(" ")})`;

export const CANVAS_FONT = "11px Inter, system-ui, sans-serif";

export const ThemeContext = createContext(LIGHT);
export const useTheme = (): Theme => useContext(ThemeContext);

const STORED = "markhive-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function storedChoice(): string | null {
  try {
    return localStorage.getItem(STORED);
  } catch {
    return null;
  }
}

/** The system's theme, until it is switched. Also gives its colours to the style sheets. */
export function useThemeSwitch(): [Theme, () => void] {
  const [choice, setChoice] = useState(storedChoice);
  const [system, setSystem] = useState(systemIsDark.matches);
  useEffect(() => {
    systemIsDark.onchange = (event) => setSystem(event.matches);
  }, []);
  const theme = (choice ? choice === "dark" : system) ? DARK : LIGHT;
  const root = document.documentElement;
  root.dataset.theme = theme.dark ? "dark" : "light";
  for (const name of ["surface", "text", "muted", "line", "accent", "highlight", "neutral"] as const) {
    root.style.setProperty(`--${name}`, theme[name]);
  }
  const toggle = () => {
    const next = theme.dark ? "light" : "dark";
    setChoice(next);
    try {
      localStorage.setItem(STORED, next);
    } catch {
      // With storage blocked, the choice lasts as long as the page.
    }
  };
  return [theme, toggle];
}
