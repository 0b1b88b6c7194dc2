import { useMutation, useQuery } from "@tanstack/react-query";
import { Send } from "lucide-react";
import { useState } from "react";
import { client } from "../api/client.ts";
import { useSend } from "../api/send.ts";
import { useGate } from "../changes/use-gate.tsx";
import { Button, Checkbox, Dialog, toast } from "../ui/index.ts";
import { PullRequestStatus } from "./status.tsx";
import type { Work } from "./work.ts";

/** Shows what is known at once, and asks the forge for the rest. */
export function StatusDialog({ work, onClose }: { work: Work; onClose: () => void }) {
  const asking = useQuery({
    queryKey: ["pull-requests", work.id],
    queryFn: () => client.sessions.pullRequestStatus(work.sessionId),
    gcTime: 0,
  });
  const pulls = asking.data?.data ?? work.pulls;
  const [fromAnyone, setFromAnyone] = useState(false);
  const gate = useGate(work.id);
  const update = useMutation({
    mutationFn: () => work.open(gate.options),
    onSuccess({ warnings }) {
      toast(["The pull request has all the work.", ...warnings].join("\n"));
      onClose();
    },
    meta: { inline: true },
  });
  const feedback = useSend(
    `feedback ${work.sessionId}`,
    ({ sessions }, from_anyone: boolean) => sessions.sendFeedback(work.sessionId, { from_anyone }),
    {
      onSuccess({ item_id, warnings }) {
        const done = item_id ? "The agent has the feedback." : "The agent has had all the comments and failed checks.";
        toast([done, ...warnings].join("\n"));
        if (item_id) onClose();
      },
      meta: { inline: true },
    },
  );

  const isOpen = pulls.some(({ state }) => state === "open");
  const lastTried = update.submittedAt > feedback.submittedAt ? update : feedback;
  return (
    <Dialog
      title={pulls.length > 1 ? "Pull requests" : "Pull request"}
      onClose={onClose}
      error={lastTried.error ?? asking.error}
      action={isOpen ? { label: "Push new work", onSubmit: update.mutate, busy: update.isPending } : undefined}
      footer={
        <Button icon={Send} busy={feedback.isPending} onClick={() => feedback.mutate(fromAnyone)}>
          Send feedback
        </Button>
      }
    >
      <div>
        {pulls.map((pull) => (
          <PullRequestStatus key={pull.url} pull={pull} />
        ))}
      </div>
      {isOpen && (
        <Checkbox
          label="Include people who cannot write there"
          checked={fromAnyone}
          onChange={(event) => setFromAnyone(event.target.checked)}
        />
      )}
      {gate.overridesFor(update.error)}
    </Dialog>
  );
}
