// Light or dark: as the system is, until the operator chooses the other.
import { Cell } from "./cell";

type Theme = "light" | "dark";

const STORAGE_KEY = "holdfast.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function systemTheme(): Theme {
  return systemIsDark.matches ? "dark" : "light";
}

export const theme = new Cell(systemTheme());

function apply(): void {
  const chosen = localStorage.getItem(STORAGE_KEY);
  const wanted = chosen === "light" || chosen === "dark" ? chosen : systemTheme();
  document.documentElement.dataset.theme = wanted;
  theme.set(wanted);
}

export function switchTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === systemTheme()) {
    localStorage.removeItem(STORAGE_KEY);
  } else {
    localStorage.setItem(STORAGE_KEY, other);
  }
  apply();
}

systemIsDark.addEventListener("change", apply);
apply();
