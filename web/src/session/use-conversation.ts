import { useEffect, useRef, useState } from "react";
import { client } from "../api/client.ts";
import { usePageVisible, useReconnecting } from "../api/connection.ts";
import { applyFrame, type Conversation, lastSeq, nothingLive } from "./conversation.ts";

/** The end comes first, so that a session opens as quickly whatever its length. The rest follows in the background. */
const [firstPage, laterPage] = [200, 2500];

interface Followed {
  readonly conversation?: Conversation;
  readonly error?: unknown;
  readonly retry: () => void;
}

/** Keeps up with a session for as long as the page is visible. With `at`, only reads what led up to that entry. */
export function useConversation(id: string, at?: string): Followed {
  const [conversation, setConversation] = useState<Conversation>();
  const [error, setError] = useState<unknown>();
  const [lost, setLost] = useState(false);
  const latest = useRef<Conversation>(undefined);
  const isWanted = usePageVisible() && !error;
  useReconnecting(lost && isWanted);

  useEffect(() => {
    if (!isWanted) return undefined;
    const stop = new AbortController();
    const { signal } = stop;
    let frame = 0;
    function update(next: Conversation) {
      if (signal.aborted) return;
      latest.current = next;
      // Deltas can come far faster than the screen is drawn.
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => setConversation(next));
    }

    async function readEnd(): Promise<Conversation> {
      const [session, { entries, queued }] = await Promise.all([
        client.sessions.get(id, { include_items: false }),
        client.sessions.entries(id, { at, limit: firstPage }),
      ]);
      return { session, entries, queued, live: nothingLive };
    }

    async function follow(start: Conversation): Promise<void> {
      update(start);
      void readEarlier().catch(fail);
      if (at) return;
      const options = { lastEventId: start.entries.at(-1)?.id, after: 0, signal, onDisconnect: () => setLost(true) };
      for await (const frame of client.sessions.follow(id, options)) {
        if (frame.type === "removed") throw new Error("This session has been deleted.");
        if (frame.type === "open") setLost(false);
        const next = applyFrame(latest.current ?? start, frame);
        update(next);
        // The session was rewound to before all that has been read so far.
        if (frame.type === "rewound" && frame.seq > lastSeq(next)) break;
      }
      if (!signal.aborted) await follow(await readEnd());
    }

    async function readEarlier() {
      const first = () => latest.current?.entries[0];
      for (let next = first(); next && next.seq > 1 && !signal.aborted; next = first()) {
        const { entries } = await client.sessions.entries(id, { at, before: next.seq, limit: laterPage });
        if (entries.length === 0) return;
        const now = latest.current;
        if (now && first() === next) update({ ...now, entries: [...entries, ...now.entries] });
      }
    }

    const fail = (thrown: unknown) => signal.aborted || setError(thrown);
    // After the page has been hidden, the stream continues from the last entry that it had.
    void Promise.resolve(latest.current ?? readEnd())
      .then(follow)
      .catch(fail);
    return () => stop.abort();
  }, [id, at, isWanted]);

  function retry() {
    latest.current = undefined;
    setError(undefined);
  }
  return { conversation, error, retry };
}
