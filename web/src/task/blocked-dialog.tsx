import { useSyncExternalStore } from "react";
import { blockedQuestion } from "../api/blocked.ts";
import { Dialog } from "../ui/index.ts";

export function BlockedDialog() {
  const question = useSyncExternalStore(blockedQuestion.subscribe, blockedQuestion.get);
  if (!question) return null;
  const answer = (goesAhead: boolean) => {
    blockedQuestion.set(undefined);
    question.answer(goesAhead);
  };
  return (
    <Dialog
      title="Send to a blocked task?"
      description={`${question.message} The agent would start now, without that work.`}
      onClose={() => answer(false)}
      action={{ label: "Send anyway", onSubmit: () => answer(true) }}
    />
  );
}
