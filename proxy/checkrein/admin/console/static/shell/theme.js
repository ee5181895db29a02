// Light or dark: the system's choice, until one is made here. Every colour is in the style sheets.

import { redraw } from "./redraw.js";

const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");
SYSTEM_IS_DARK.addEventListener("change", redraw); // The button names the other theme.

export function theme() {
  return localStorage.getItem("theme") ?? (SYSTEM_IS_DARK.matches ? "dark" : "light");
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

export function switchTheme() {
  localStorage.setItem("theme", theme() === "dark" ? "light" : "dark");
  applyTheme();
  redraw();
}
