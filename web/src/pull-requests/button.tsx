import { GitPullRequest } from "lucide-react";
import { type ComponentProps, useState } from "react";
import { Button, cx } from "../ui/index.ts";
import { useNarrow } from "../ui/media.ts";
import { PullRequestBadge } from "./badge.tsx";
import { OpenDialog } from "./open-dialog.tsx";
import { StatusDialog } from "./status-dialog.tsx";
import type { Work } from "./work.ts";

/** Opens a pull request for the work, or shows the one that is open. */
export function PullRequestButton({ work, ...rest }: { work: Work } & ComponentProps<typeof Button>) {
  // Chosen at the click, so that an answer from the forge does not swap the dialog under the user.
  const [shown, show] = useState<"open" | "status">();
  const Shown = shown && { open: OpenDialog, status: StatusDialog }[shown];
  const narrow = useNarrow();
  const isOpen = work.pulls.some(({ state }) => state === "open");
  return (
    <>
      <Button icon={GitPullRequest} {...rest} onClick={() => show(isOpen ? "status" : "open")}>
        <span className={cx(narrow && "visually-hidden")}>Pull request</span>
      </Button>
      {Shown && <Shown work={work} onClose={() => show(undefined)} />}
    </>
  );
}

export function PullRequestLink({ work }: { work: Work }) {
  const [isShown, setShown] = useState(false);
  return (
    <>
      {work.pulls.map((pull) => (
        <button key={pull.url} type="button" onClick={() => setShown(true)}>
          <PullRequestBadge pull={pull} />
        </button>
      ))}
      {isShown && <StatusDialog work={work} onClose={() => setShown(false)} />}
    </>
  );
}
