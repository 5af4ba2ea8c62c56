import { createSavedStore, createStore } from "./store";

const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = createSavedStore("swipewatch.theme");

function current(): string {
  const name = chosen.get() ?? (system.matches ? "dark" : "light");
  document.documentElement.dataset.theme = name;
  return name;
}

export const theme = createStore(current());

export function toggleTheme(): void {
  chosen.set(theme.get() === "dark" ? "light" : "dark");
}

chosen.watch(() => theme.set(current()));
system.addEventListener("change", () => theme.set(current()));
