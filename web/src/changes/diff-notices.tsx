import type { Diff } from "offshoot/client";
import { useState } from "react";
import { useSend } from "../api/send.ts";
import { ConflictDialog } from "../conflicts/conflict-dialog.tsx";
import { Button, describeError, Notice, plural, toast } from "../ui/index.ts";
import css from "./diff.module.css";

interface DiffNoticesProps {
  diff: Diff;
  /** Why the diff could not be fetched again. */
  error: unknown;
  /** The session in which conflicts are settled. */
  sessionId: string;
  refetch: () => Promise<unknown>;
}

/** What a merge of this diff would refuse, and what it would leave out. */
export function DiffNotices({ diff: { conflicts, left_out }, error, sessionId, refetch }: DiffNoticesProps) {
  const [settling, setSettling] = useState<string>();
  const askAgent = useSend(
    `settle ${sessionId}`,
    (client, paths: readonly string[]) =>
      client.sessions.prompt(sessionId, `Settle the merge conflicts in these files.\n\n${paths.join("\n")}`),
    { onSuccess: () => toast("The agent has been asked to settle them.") },
  );
  const retry = (
    <Button size="sm" onClick={() => refetch()}>
      Try again
    </Button>
  );
  return (
    <>
      {Boolean(error) && (
        <Notice tone="danger" className={css.banner} action={retry}>
          This diff may be out of date. {describeError(error).message}
        </Notice>
      )}
      {conflicts.length > 0 && (
        <Notice tone="warning" className={css.banner}>
          <div className={css.summary}>
            <span>Conflicts are not settled in {plural(conflicts.length, "file")}.</span>
            <Button size="sm" busy={askAgent.isPending} onClick={() => askAgent.mutate(conflicts)}>
              Ask the agent to settle them
            </Button>
          </div>
          <ul className={css.paths}>
            {conflicts.map((path) => (
              <li key={path}>
                <Button size="sm" aria-label={`Settle ${path}`} onClick={() => setSettling(path)}>
                  Settle
                </Button>
                <code>{path}</code>
              </li>
            ))}
          </ul>
        </Notice>
      )}
      {left_out.length > 0 && (
        <Notice className={css.banner}>
          These are not in the diff, and no merge takes them:
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll a long list. */}
          <ul aria-label="Left out" tabIndex={0} className={css.paths}>
            {left_out.map(({ path, reason }) => (
              <li key={path}>
                <code>{path}</code>
                <span>{reason}</span>
              </li>
            ))}
          </ul>
        </Notice>
      )}
      {settling !== undefined && (
        <ConflictDialog
          sessionId={sessionId}
          path={settling}
          onSettled={refetch}
          onClose={() => setSettling(undefined)}
        />
      )}
    </>
  );
}
