import { Clock } from "lucide-react";
import { cx, Notice, plural, Spinner } from "../ui/index.ts";
import { type Conversation, lastSeq } from "./conversation.ts";
import { Markdown } from "./markdown.tsx";
import css from "./message.module.css";
import { PromptText, Reasoning } from "./message.tsx";

/** What comes after the last entry: the reply being written, and the prompts that wait their turn. */
export function Tail({ conversation, isInCall }: { conversation: Conversation; isInCall: boolean }) {
  const { session, entries, live, queued } = conversation;
  const last = entries.at(-1);
  return (
    <>
      {session.status === "running" && !isInCall && (
        <article aria-label="Reply in progress" aria-busy className={cx(css.message, css.step)}>
          {live.reasoning && <Reasoning seq={lastSeq(conversation) + 1} text={live.reasoning} growing={!live.text} />}
          {live.text && <Markdown text={live.text} growing />}
          {live.notice && <Notice tone="warning">{live.notice}</Notice>}
          <p className={css.ending}>
            <Spinner />
            Working
          </p>
        </article>
      )}
      {queued.map(({ id, run_id, text, attachments }) => (
        <article key={id} aria-label="Queued prompt" className={cx(css.prompt, css.queued)}>
          <header>
            <Clock size={12} />
            {run_id === last?.run_id ? "The agent gets this at its next step" : "Queued"}
            {attachments?.length ? `, with ${plural(attachments.length, "attachment")}` : null}
          </header>
          <PromptText text={text} />
        </article>
      ))}
    </>
  );
}
