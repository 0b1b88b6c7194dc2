import { useQuery } from "@tanstack/react-query";
import type { Client } from "offshoot/client";
import { ErrorNotice, Notice } from "../ui/index.ts";
import { useMessage } from "./use-message.tsx";

/** The message of a merge dialog. It is shown only if a commit is going to have it. */
export function useMergeMessage(workId: string, api: Pick<Client["sessions"], "draftMessage">, squash: boolean) {
  const message = useMessage(workId, (...request) => api.draftMessage(workId, ...request), "merge");
  // Without a squash, only uncommitted work is sure to need a commit: the rest may be a fast-forward.
  const uncommitted = useQuery({
    queryKey: ["uncommitted", workId],
    queryFn: () => api.draftMessage(workId, { kind: "commit", plain: true }),
    enabled: !squash,
    gcTime: 0,
  });
  if (squash || uncommitted.data?.files) return message;
  const field = uncommitted.data ? (
    <Notice>All the work is committed, and the commits keep their messages.</Notice>
  ) : (
    uncommitted.error && <ErrorNotice error={uncommitted.error} />
  );
  return { ...message, isReady: uncommitted.isSuccess, accept: () => undefined, field };
}
