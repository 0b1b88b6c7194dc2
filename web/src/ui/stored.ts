import { useState } from "react";

/** A preference that outlives its component and a reload. What a person types belongs in `useDraft`. */
export function useStored(storage: Storage, name: string, initial = ""): [string, (text: string) => void] {
  const key = `offshoot.${name}`;
  const [text, setText] = useState(() => storage.getItem(key) ?? initial);
  function set(next: string) {
    setText(next);
    try {
      if (next === initial) storage.removeItem(key);
      else storage.setItem(key, next);
    } catch {
      // The storage is full. The text is still on the page.
    }
  }
  return [text, set];
}
