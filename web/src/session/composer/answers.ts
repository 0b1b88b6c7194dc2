// What has been typed in answer to a session's questions.
import { useIsMutating } from "@tanstack/react-query";
import type { Session } from "offshoot/client";
import { useEffect } from "react";
import { drafts, useDraft } from "../../ui/index.ts";
import { giveBack } from "./box.ts";

const nameOf = (sessionId: string, questionId = "") => `answer ${sessionId} ${questionId}`;

export const useAnswer = (sessionId: string, questionId: string) => useDraft<string>(nameOf(sessionId, questionId));

/** The key of a mutation that settles one of the session's questions. */
export const answeringKey = (sessionId: string) => ["answering", sessionId];

/** A stop, a rewind or an answer from elsewhere takes a question's field away, so its text moves to the message box. */
export function useHandBackAnswers({ id, pending_elicitations: questions }: Session): void {
  // The question can go before the page hears that its own answer was taken.
  const isAnswering = useIsMutating({ mutationKey: answeringKey(id) }) > 0;
  useEffect(() => {
    if (isAnswering) return;
    for (const questionId of drafts.namesAfter(nameOf(id))) {
      if (questions.some(({ elicitation_id }) => elicitation_id === questionId)) continue;
      giveBack(id, [{ text: drafts.get<string>(nameOf(id, questionId)) ?? "", files: [] }]);
      drafts.set(nameOf(id, questionId), undefined);
    }
  }, [id, questions, isAnswering]);
}
