import { useQuery } from "@tanstack/react-query";
import type { Bisection, Entry } from "offshoot/client";
import { useEffect, useEffectEvent } from "react";
import { client } from "../api/client.ts";
import { queryClient } from "../api/queries.ts";
import { useStored } from "../ui/stored.ts";
import type { Place } from "./place.ts";

const pollMs = 400;

/** The session's last search, from whichever tab. The address names one that runs, so that its loss can be told. */
export function useBisection(sessionId: string, place: Place, move: (change: Place) => void) {
  const queryKey = ["bisection", sessionId];
  const { data } = useQuery({
    queryKey,
    queryFn: async () => (await client.sessions.bisection(sessionId)).bisection,
    refetchInterval: ({ state }) => state.data?.status === "running" && pollMs,
    meta: { live: true },
  });
  const [dismissed, setDismissed] = useStored(sessionStorage, `dismissed-bisection.${sessionId}`);

  const [id, status] = [data?.id, data?.status];
  const note = useEffectEvent((running: string | undefined) => move({ bisect: running }));
  useEffect(() => {
    if (id) note(status === "running" ? id : undefined);
  }, [id, status]);

  return {
    bisection: data && data.id !== dismissed ? data : undefined,
    isLost: data === null && place.bisect !== undefined,
    show: (bisection: Bisection) => queryClient.setQueryData(queryKey, bisection),
    dismiss() {
      setDismissed(id ?? "");
      move({ bisect: undefined });
    },
  };
}

/** After a rewind, a search's numbers are those of other entries. One that runs is still shown, so that it can be stopped. */
export function asItApplies(bisection: Bisection, entries: readonly Entry[]): Bisection | undefined {
  const { last, status } = bisection;
  if (entries[last.seq - 1]?.id === last.entry_id) return bisection;
  return status === "running" ? { ...bisection, checks: [] } : undefined;
}
