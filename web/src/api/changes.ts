import { useEffect, useState } from "react";
import { client } from "./client.ts";
import { usePageVisible, useReconnecting } from "./connection.ts";
import { queryClient, refreshLive } from "./queries.ts";

/** The pause between refreshes grows with their cost, so that a large board leaves the server time for its runs. */
const [leastRestMs, mostRestMs] = [300, 3000];

/** Keeps the live queries current, whichever process changes the store. */
export function useLiveUpdates(): void {
  const visible = usePageVisible();
  const [lost, setLost] = useState(false);
  useReconnecting(lost);

  useEffect(() => {
    if (!visible) return undefined;
    const leaving = new AbortController();
    const refresh = oneAtATime(refreshLive);
    async function follow() {
      for await (const frame of client.changes({ signal: leaving.signal, onDisconnect: () => setLost(true) })) {
        setLost(false);
        if (frame.type === "open") void queryClient.refetchQueries({ predicate: ({ state }) => state.error !== null });
        if (frame.type === "open" || frame.type === "changed") void refresh();
      }
    }
    follow().catch(() => setLost(true));
    return () => leaving.abort();
  }, [visible]);
}

/** Calls that come during `work` become one more after it, so that busy agents cannot outrun a slow server. */
function oneAtATime(work: () => Promise<void>): () => Promise<void> {
  let working = false;
  let isPending = false;
  return async () => {
    isPending = true;
    if (working) return;
    working = true;
    while (isPending) {
      isPending = false;
      const startedAt = performance.now();
      await work();
      const restMs = Math.min(Math.max(performance.now() - startedAt, leastRestMs), mostRestMs);
      await new Promise((resolve) => setTimeout(resolve, restMs));
    }
    working = false;
  };
}
