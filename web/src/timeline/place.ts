import { useEffect, useState } from "react";
import { navigate } from "wouter/use-browser-location";

const names = ["step", "entry", "since", "view", "path", "bisect"] as const;

/**
 * Where the reader is. `step` and `since` are entries' numbers, and with no `step` the timeline follows the latest.
 * `entry` is the step's id, which tells it from whatever has its number after a rewind.
 */
export type Place = Partial<Record<(typeof names)[number], string>>;

/** Browsers refuse to change the address as often as a held key moves, so the address follows once the reader pauses. */
const pauseMs = 120;

export function usePlace(): [Place, (change: Place) => void] {
  const [place, setPlace] = useState((): Place => {
    const params = new URLSearchParams(location.search);
    return Object.fromEntries(names.map((name) => [name, params.get(name) || undefined]));
  });

  useEffect(() => {
    const url = new URL(location.href);
    for (const name of names) {
      const value = place[name];
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    const timer = setTimeout(() => location.pathname === url.pathname && navigate(url, { replace: true }), pauseMs);
    return () => clearTimeout(timer);
  }, [place]);

  return [place, (change) => setPlace((before) => ({ ...before, ...change }))];
}
