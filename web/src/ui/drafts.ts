// The one store for what has been typed and not yet sent or saved. Each browser tab has drafts of its own, so two tabs
// never overwrite each other's. Those of a tab that is closed pass to the next one that loads.
import { useSyncExternalStore } from "react";
import { toastError } from "./toast.tsx";

const prefix = "offshoot.draft.";
const values = new Map<string, unknown>();
const listeners = new Set<() => void>();

const tooLarge = {
  message: "This draft is too large for the browser to keep.",
  hint: "It is still on the page. Send it or copy it before you reload.",
};

/** Drafts by name, such as `prompt ID`. A draft is JSON, and undefined removes it. */
export const drafts = {
  get<Draft>(name: string): Draft | undefined {
    if (!values.has(name)) values.set(name, JSON.parse(sessionStorage.getItem(prefix + name) ?? "null") ?? undefined);
    return values.get(name) as Draft | undefined;
  },
  set<Draft>(name: string, draft: Draft | undefined): void {
    values.set(name, draft);
    try {
      if (draft === undefined) sessionStorage.removeItem(prefix + name);
      else sessionStorage.setItem(prefix + name, JSON.stringify(draft));
    } catch {
      toastError(tooLarge);
    }
    for (const listener of listeners) listener();
  },
  /** The rest of each name that starts so. */
  namesAfter: (start: string) =>
    keysIn(sessionStorage, prefix + start).map((key) => key.slice((prefix + start).length)),
};

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/**
 * State that outlives its component, Escape and a reload, until it is set to undefined. Components that use one name
 * share one draft.
 */
export function useDraft<Draft>(name: string): [Draft | undefined, (draft: Draft | undefined) => void] {
  return [useSyncExternalStore(subscribe, () => drafts.get<Draft>(name)), (draft) => drafts.set(name, draft)];
}

/** A draft of several fields. It holds those that have been set, and `initial` gives the others. */
export function useFormDraft<Fields extends object>(name: string, initial: Fields) {
  const [draft] = useDraft<Partial<Fields>>(name);
  const set = (fields: Partial<Fields>) => drafts.set(name, { ...drafts.get<Partial<Fields>>(name), ...fields });
  return [{ ...initial, ...draft }, set, () => drafts.set(name, undefined)] as const;
}

const keysIn = (storage: Storage, start: string) => Object.keys(storage).filter((key) => key.startsWith(start));

/** A copy's key is this, when it was left, a random id, and the draft's name. So no tab's copy replaces another's. */
const leftPrefix = "offshoot.left.";

/**
 * A page cannot tell a reload from being closed, so it always leaves a copy of its drafts for the next page to take.
 * A page takes the newest for each name. Any other waits for a page that has no draft of that name.
 */
export function handOverDrafts(): void {
  function take() {
    for (const key of keysIn(localStorage, leftPrefix).sort().reverse()) {
      const name = key.slice(key.indexOf(" ") + 1);
      const [left, own] = [localStorage.getItem(key), sessionStorage.getItem(prefix + name)];
      if (left === null || (own !== null && own !== left)) continue;
      drafts.set(name, JSON.parse(left));
      localStorage.removeItem(key);
    }
  }
  function leave() {
    const start = `${leftPrefix}${Date.now()}.${Math.random()} `;
    for (const key of keysIn(sessionStorage, prefix))
      localStorage.setItem(start + key.slice(prefix.length), sessionStorage.getItem(key) as string);
  }
  take();
  addEventListener("pageshow", ({ persisted }) => persisted && take());
  addEventListener("pagehide", leave);
}
