import { useState } from "react";

/** Text that outlives its component and a reload: in `sessionStorage` for a draft, `localStorage` for a preference. */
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
