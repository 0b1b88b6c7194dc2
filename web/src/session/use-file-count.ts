import { useQuery } from "@tanstack/react-query";
import type { Entry } from "offshoot/client";
import { client } from "../api/client.ts";

/** What only passes by, in a scroll or a drag, is gone before it has asked. */
const restMs = 150;

/** How many files `paths` are. A rename is two paths and one file, which only the files' contents can tell. */
export function useFileCount(sessionId: string, paths: readonly string[], at: Entry, since?: Entry): number {
  const { data } = useQuery({
    queryKey: ["file count", sessionId, since?.id, at.id],
    async queryFn({ signal }) {
      await new Promise((resolve) => setTimeout(resolve, restMs));
      signal.throwIfAborted();
      return client.sessions.countFiles(sessionId, { since: since?.id, at: at.id });
    },
    enabled: paths.length > 1,
    staleTime: Infinity,
  });
  // A run's changes may cancel out, or have somebody else's between them.
  return Math.min(data?.files || Infinity, paths.length);
}
