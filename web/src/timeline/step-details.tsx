import type { ReactNode } from "react";
import { Attachments } from "../session/attachments.tsx";
import { CallInput, Output } from "../session/call.tsx";
import { Markdown } from "../session/markdown.tsx";
import { PromptText } from "../session/message.tsx";
import type { Step } from "./steps.ts";
import css from "./timeline.module.css";

/** What was said or run at a step, below `children`. */
export function StepDetails({ step: { entry, call }, children }: { step: Step; children?: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section aria-label={`Details of #${entry.seq}`} tabIndex={0} className={css.details}>
      <div>
        {children}
        {call && <CallInput call={call} />}
        {call ? (
          entry.text && <Output text={entry.text} />
        ) : entry.kind === "assistant" ? (
          <Markdown text={entry.text} />
        ) : (
          <PromptText text={entry.text} />
        )}
        <Attachments entry={entry} />
      </div>
    </section>
  );
}
