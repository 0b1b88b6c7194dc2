import { useMutation } from "@tanstack/react-query";
import type { Diff, Resolve } from "offshoot/client";
import { client } from "../api/client.ts";
import { Button, Notice, plural } from "../ui/index.ts";
import css from "./diff.module.css";

interface DiffNoticesProps {
  diff: Diff;
  /** The session in which conflicts are settled. */
  sessionId: string;
  onResolved: () => unknown;
}

/** What a merge of this diff would refuse, and what it would leave out. */
export function DiffNotices({ diff: { conflicts, left_out }, sessionId, onResolved }: DiffNoticesProps) {
  const askAgent = useMutation({
    mutationFn: () =>
      client.sessions.prompt(sessionId, `Settle the merge conflicts in these files.\n\n${conflicts.join("\n")}`),
  });
  const resolve = useMutation({
    mutationFn: (choice: Resolve) => client.sessions.resolve(sessionId, choice),
    onSuccess: onResolved,
  });
  const take = (path: string, side: Resolve["take"]) => (
    <Button size="sm" disabled={resolve.isPending} onClick={() => resolve.mutate({ paths: [path], take: side })}>
      Take the {side}'s
    </Button>
  );
  const ask = (
    <Button size="sm" busy={askAgent.isPending} onClick={() => askAgent.mutate()}>
      Ask the agent to settle them
    </Button>
  );
  return (
    <>
      {conflicts.length > 0 && (
        <Notice tone="warning" className={css.banner} action={ask}>
          Conflicts are not settled in {plural(conflicts.length, "file")}.
          <ul className={css.paths}>
            {conflicts.map((path) => (
              <li key={path}>
                <code>{path}</code>
                {take(path, "session")}
                {take(path, "base")}
              </li>
            ))}
          </ul>
        </Notice>
      )}
      {left_out.length > 0 && (
        <Notice className={css.banner}>
          A merge leaves out:
          <ul className={css.paths}>
            {left_out.map(({ path, reason }) => (
              <li key={path}>
                <code>{path}</code>
                <span>{reason}</span>
              </li>
            ))}
          </ul>
        </Notice>
      )}
    </>
  );
}
