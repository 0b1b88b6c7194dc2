import { keepPreviousData, useIsFetching, useQuery } from "@tanstack/react-query";
import type { Entry } from "offshoot/client";
import { useState } from "react";
import { client } from "../api/client.ts";

/** The step that is shown, and the two ends of its diff. The first step has nothing to be compared with. */
export interface Range {
  readonly sessionId: string;
  readonly at: Entry;
  readonly from: Entry | undefined;
  readonly to: Entry;
}

/** An entry's files never change. The last step's stay on the screen until the next one's have come. */
const settings = { staleTime: Infinity, gcTime: 60_000, placeholderData: keepPreviousData };

export const usePathView = (sessionId: string, at: Entry, path?: string) =>
  useQuery({
    ...settings,
    queryKey: ["timeline", sessionId, "view", at.id, path],
    queryFn: async () => ({ ...(await client.sessions.viewPath(sessionId, { at: at.id, path })), at }),
  });

export const useComparison = ({ sessionId, from, to }: Range) =>
  useQuery({
    ...settings,
    queryKey: ["timeline", sessionId, "compare", from?.id, to.id],
    queryFn: async () => ({
      ...(await client.sessions.compare(sessionId, { since: (from ?? to).id, at: to.id })),
      from,
      to,
    }),
  });

export type Compared = NonNullable<ReturnType<typeof useComparison>["data"]>;

/** Passes over the steps that the reader crosses while another is being read, so that a drag leaves no queue behind. */
export function usePaced(wanted: Range): { range: Range; isBehind: boolean } {
  const isFetching = useIsFetching({ queryKey: ["timeline", wanted.sessionId] }) > 0;
  const [range, setRange] = useState(wanted);
  const isSame = range.at === wanted.at && range.from === wanted.from && range.to === wanted.to;
  if (!isFetching && !isSame) setRange(wanted);
  return { range, isBehind: isFetching || !isSame };
}
