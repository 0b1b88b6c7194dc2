import { useMutation } from "@tanstack/react-query";
import { Hand } from "lucide-react";
import type { Elicitation } from "offshoot/client";
import { type KeyboardEvent, useEffect, useRef } from "react";
import { client } from "../api/client.ts";
import { Button, Input, isFocusIdle } from "../ui/index.ts";
import { isTouched } from "../ui/media.ts";
import { RuleText } from "./allowed-dialog.tsx";
import { CallInput } from "./call.tsx";
import { answeringKey, useAnswer } from "./composer/answers.ts";
import { Markdown } from "./markdown.tsx";
import css from "./session.module.css";

/** What the run waits for: approval of a call, or an answer. */
export function Question({ sessionId, question }: { sessionId: string; question: Elicitation }) {
  const { elicitation_id: id, wants, tool, params, suggested_rule: rule } = question;
  const [text = "", setText] = useAnswer(sessionId, id);
  const isApproval = wants === "approval";
  const field = useRef<HTMLInputElement>(null);
  // Even an empty message box keeps the focus: the first letters of a message may be on their way.
  useEffect(() => {
    if (!isApproval && isFocusIdle() && !isTouched()) field.current?.focus();
  }, [isApproval]);

  const settle = useMutation({
    mutationKey: answeringKey(sessionId),
    mutationFn(accepted: boolean | "always") {
      if (accepted === "always") return client.sessions.approve(sessionId, id, { always: true });
      if (!accepted) return client.sessions.deny(sessionId, id, text.trim() || undefined);
      return isApproval ? client.sessions.approve(sessionId, id) : client.sessions.answer(sessionId, id, text);
    },
    onSuccess: () => setText(undefined),
  });
  const isSettling = settle.isPending || settle.isSuccess;
  const button = (accepted: boolean | "always") => ({
    busy: isSettling && settle.variables === accepted,
    onClick: () => isSettling || settle.mutate(accepted),
  });
  function onKeyDown({ key, nativeEvent }: KeyboardEvent) {
    if (key === "Enter" && !nativeEvent.isComposing && text.trim()) button(!isApproval).onClick();
  }
  // The loop words an approval as the tool's name and its arguments. A subagent or an outside agent may not.
  const input =
    isApproval && params.message.startsWith(`${tool} {`) ? params.message.slice(tool.length + 1) : undefined;

  return (
    <section aria-label={isApproval ? "Approval" : "Question"} className={css.question}>
      <h2 role="status">
        <Hand size={14} />
        {isApproval ? `The agent wants to use ${tool}` : "The agent has a question"}
      </h2>
      <div className={css.asked}>
        {isApproval ? (
          <CallInput call={{ name: tool, input: input ?? params.message }} />
        ) : (
          <Markdown text={params.message} />
        )}
      </div>
      {rule && (
        <p className={css.rule}>
          <span>
            For the rest of this session: <RuleText rule={rule} />
          </span>
          <Button {...button("always")}>Always allow</Button>
        </p>
      )}
      <footer>
        <Input
          ref={field}
          aria-label={isApproval ? "Reason for denying" : "Your answer"}
          placeholder={isApproval ? "If not, what should it do instead?" : "Your answer"}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={onKeyDown}
        />
        <Button {...button(false)}>{isApproval ? "Deny" : "Decline"}</Button>
        <Button variant="primary" disabled={!isApproval && !text.trim()} {...button(true)}>
          {isApproval ? "Approve" : "Answer"}
        </Button>
      </footer>
    </section>
  );
}
