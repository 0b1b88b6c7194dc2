import { useQuery } from "@tanstack/react-query";
import type { Diff } from "offshoot/client";
import { useEffect } from "react";
import { queryClient } from "../api/queries.ts";

type Shown = Pick<Diff, "patch" | "checkpoint">;

/** The checkpoint of the diff that this page last showed, if it has shown one. */
export const shownCheckpoint = (id: string) => queryClient.getQueryData<Shown>(["diff", id])?.checkpoint;

/**
 * A diff is too costly to fetch whenever anything changes, so it is fetched again only when `version` does, and never
 * twice at once. Coming back to the window fetches it too, which catches edits by hand.
 */
export function useDiff<Fetched extends Shown>(id: string, version: unknown, fetch: () => Promise<Fetched>) {
  const wanted = JSON.stringify(version);
  const query = useQuery({
    queryKey: ["diff", id],
    queryFn: async () => ({ ...(await fetch()), version: wanted }),
  });
  const isBehind = query.isSuccess && !query.isFetching && query.data.version !== wanted;
  const { refetch } = query;
  useEffect(() => {
    if (isBehind) void refetch();
  }, [isBehind, refetch]);
  return query;
}
