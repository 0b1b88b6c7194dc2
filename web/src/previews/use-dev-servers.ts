import { useQueries } from "@tanstack/react-query";
import type { Service, Session } from "offshoot/client";
import { useRef, useState } from "react";
import { client } from "../api/client.ts";
import { queryClient } from "../api/queries.ts";
import { toastError } from "../ui/index.ts";

export const serviceName = "dev";
/** A service is in no table, so the change feed says nothing of it. */
export const pollMs = 1500;
/** A start holds one of the browser's six connections until the server listens. */
const startsAtOnce = 2;

export interface DevServer {
  readonly session: Session;
  readonly service?: Service;
  readonly status: Service["status"] | "stopped";
  /** Why it has failed. */
  readonly error?: unknown;
  start(): void;
  stop(): void;
}

/** A service that never listened leaves no record, so the page keeps what became of its own request. */
type Attempt = { readonly status: "starting" } | { readonly status: "failed"; readonly error: unknown };

const keyOf = (id: string) => ["services", id];

export function useDevServers(sessions: readonly Session[]): DevServer[] {
  const [attempts, setAttempts] = useState<Readonly<Record<string, Attempt | undefined>>>({});
  const queues = useRef(Array.from({ length: startsAtOnce }, () => Promise.resolve()));
  /** The starts that have been asked for, and not been stopped since. */
  const wanted = useRef(new Map<string, Attempt>());
  const queries = useQueries({
    queries: sessions.map(({ id }) => ({
      queryKey: keyOf(id),
      queryFn: () => client.sessions.services(id),
      refetchInterval: pollMs,
    })),
  });

  return sessions.map((session, index) => {
    const { id } = session;
    const service = queries[index]?.data?.data.find(({ name }) => name === serviceName);
    const attempt = attempts[id];
    const setAttempt = (next: Attempt | undefined) => setAttempts((all) => ({ ...all, [id]: next }));
    const refresh = () => queryClient.invalidateQueries({ queryKey: keyOf(id) });

    async function request(asked: Attempt): Promise<void> {
      const isWanted = () => wanted.current.get(id) === asked;
      if (!isWanted()) return;
      const failure = await client.sessions.startService(id).then(
        () => undefined,
        (error: unknown): Attempt => ({ status: "failed", error }),
      );
      await refresh();
      if (isWanted()) setAttempt(failure);
    }
    function start(): void {
      const asked: Attempt = { status: "starting" };
      wanted.current.set(id, asked);
      setAttempt(asked);
      const [next = Promise.resolve(), ...others] = queues.current;
      queues.current = [...others, next.then(() => request(asked))];
    }
    function stop(): void {
      wanted.current.delete(id);
      setAttempt(undefined);
      client.sessions.stopService(id, serviceName).then(refresh, toastError);
    }

    const state = attempt?.status === "starting" ? attempt : (service ?? attempt ?? { status: "stopped" as const });
    return { session, service, status: state.status, error: "error" in state ? state.error : undefined, start, stop };
  });
}
