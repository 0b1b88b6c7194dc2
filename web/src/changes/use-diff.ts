import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";

/**
 * A diff is too dear to fetch whenever anything changes, so it is fetched again only when `version` does, and never
 * twice at once. Coming back to the window fetches it too, which catches edits by hand.
 */
export function useDiff(id: string, version: unknown, fetch: () => Promise<{ patch: string }>) {
  const wanted = JSON.stringify(version);
  const query = useQuery({
    queryKey: ["diff", id],
    queryFn: async () => ({ patch: (await fetch()).patch, version: wanted }),
  });
  const isBehind = query.isSuccess && !query.isFetching && query.data.version !== wanted;
  const { refetch } = query;
  useEffect(() => {
    if (isBehind) void refetch();
  }, [isBehind, refetch]);
  return query;
}
