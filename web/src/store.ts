import { useSyncExternalStore } from "react";

export interface Store<T> {
  get(): T;
  set(value: T): void;
  watch(listener: () => void): () => void;
}

/** A value that plain code can set and components can follow. */
export function createStore<T>(value: T): Store<T> {
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next) {
      if (next === value) return;
      value = next;
      for (const listener of listeners) listener();
    },
    watch(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** A store that outlives the page and is the same in every tab. */
export function createSavedStore(name: string): Store<string | null> {
  const store = createStore(localStorage.getItem(name));
  addEventListener("storage", () => store.set(localStorage.getItem(name)));
  return {
    ...store,
    set(value) {
      if (value === null) localStorage.removeItem(name);
      else localStorage.setItem(name, value);
      store.set(value);
    },
  };
}

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.watch, store.get);
}
