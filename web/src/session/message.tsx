import { Brain, CircleStop, Flag, FoldVertical, GitFork, History, Info, Tag } from "lucide-react";
import type { Entry } from "offshoot/client";
import { memo, type ReactNode } from "react";
import { Ago, Badge, Button, cx, ErrorNotice, formatCost, modelName, Notice, scrollable } from "../ui/index.ts";
import { useActions } from "./actions.ts";
import { Attachments } from "./attachments.tsx";
import { CallLine } from "./call.tsx";
import { ChangedFiles } from "./changed-files.tsx";
import type { Live } from "./conversation.ts";
import { Fold } from "./fold.tsx";
import { CopyButton, Markdown } from "./markdown.tsx";
import css from "./message.module.css";
import { endsRun, hasEntry, type Message } from "./messages.ts";

interface MessageViewProps {
  message: Message;
  /** Given to the last reply of a running session. */
  outputs?: Live["outputs"];
  /** The question that the session waits on. */
  questionId?: string;
}

export const MessageView = memo(function MessageView({ message, outputs, questionId }: MessageViewProps) {
  const { entry, calls, run } = message;
  const isLinked = hasEntry(message, useActions().step);
  if (entry.kind === "user") {
    return (
      <article aria-label="Prompt" aria-current={isLinked || undefined} className={css.prompt}>
        <header>
          <strong>You</strong>
          <Ago at={entry.created_at} />
          <Buttons message={message} />
        </header>
        <PromptText text={entry.text} />
        <Attachments entry={entry} />
      </article>
    );
  }
  const isEnd = endsRun(message);
  return (
    // On a touch screen a tap gives the message the focus, which shows its buttons.
    <article
      aria-label={names[entry.kind]}
      aria-current={isLinked || undefined}
      tabIndex={-1}
      className={cx(css.message, !isEnd && css.step)}
    >
      <Body entry={entry} />
      {calls.length > 0 && (
        <div>
          {calls.map((call, index) => (
            <CallLine
              key={index}
              id={`${entry.id}/${index}`}
              call={call}
              output={outputs?.[index]}
              waiting={questionId !== undefined && call.question?.id === questionId}
            />
          ))}
        </div>
      )}
      {isEnd ? (
        <footer>
          {entry.kind === "end" && !entry.error && (
            <p className={css.ending}>
              <CircleStop size={14} />
              {entry.text}
            </p>
          )}
          {run && <ChangedFiles entry={entry} since={run.prompt} changes={run} />}
          <span className="truncate" title={entry.model}>
            {[entry.model && modelName(entry.model), run?.costUsd && formatCost(run.costUsd)]
              .filter(Boolean)
              .join(" · ")}
          </span>
          <Buttons message={message} />
        </footer>
      ) : (
        <Buttons message={message} />
      )}
    </article>
  );
});

/** Markdown would garble pasted code and logs, so a prompt must plainly be in it: fenced, or marked up and not indented. */
const isMarkdown = (text: string) =>
  /^```/m.test(text) || (/`\w|\*\*\w.*\*\*/.test(text.slice(0, 2000)) && !/^[ \t]+[^\s*-]/m.test(text));

export const PromptText = ({ text }: { text: string }) => (
  <div {...scrollable("Text")} className={css.said}>
    {isMarkdown(text) ? <Markdown text={text} /> : <p>{text}</p>}
  </div>
);

const names: Partial<Record<Entry["kind"], string>> = {
  assistant: "Reply",
  note: "Note",
  compaction: "Compaction",
  end: "End of the run",
};

const cutShort: Partial<Record<string, string>> = {
  length: "This reply was cut off by the model's limit on output.",
  refusal: "The provider's content filter ended this reply.",
};

function Body({ entry }: { entry: Entry }): ReactNode {
  const { id, text, error } = entry;
  const { inTask } = useActions();
  switch (entry.kind) {
    case "note":
      return (
        <Fold
          id={id}
          icon={<Info size={14} />}
          label={entry.by_hand ? "Edited by hand" : inTask && entry.seq === 1 ? "Handover" : "Note"}
          gist={text.slice(0, 300)}
          aside={<ChangedFiles entry={entry} changes={entry} />}
        >
          <p className={css.aside}>{text}</p>
        </Fold>
      );
    case "compaction":
      if (entry.cleared)
        return (
          <Fold id={id} icon={<FoldVertical size={14} />} label="Cleared" gist="The model has nothing of what is above">
            <Markdown text={text} className={css.answer} />
          </Fold>
        );
      return (
        <Fold
          id={id}
          icon={<FoldVertical size={14} />}
          label="Compacted"
          gist="The model now has less of what is above"
        >
          <Markdown text={text || "Long results were cut. No summary was needed."} className={css.answer} />
        </Fold>
      );
    case "end":
      return (
        <>
          {entry.partial_reply && <Markdown text={entry.partial_reply} />}
          {error && <ErrorNotice error={error} />}
        </>
      );
    default:
      return (
        <>
          {entry.reasoning && <Reasoning seq={entry.seq} text={entry.reasoning} />}
          {text && <Markdown text={text} />}
          {cutShort[entry.finish ?? ""] && <Notice tone="warning">{cutShort[entry.finish ?? ""]}</Notice>}
        </>
      );
  }
}

/** The fold is keyed by `seq`, which unlike an id is known while the reply is still being written. */
export function Reasoning({ seq, text, growing }: { seq: number; text: string; growing?: boolean }) {
  const lines = text.trim().split("\n");
  const gist = (growing ? lines.at(-1) : lines[0])?.replaceAll("**", "").slice(0, 300);
  return (
    <Fold id={`thought ${seq}`} icon={<Brain size={14} />} label={growing ? "Thinking" : "Thought"} gist={gist}>
      <Markdown text={text} growing={growing} className={css.answer} />
    </Fold>
  );
}

const moves = [
  { kind: "fork", icon: GitFork, word: "Fork", label: "Fork from here" },
  { kind: "race", icon: Flag, word: "Race", label: "Race from here" },
  { kind: "rewind", icon: History, word: "Rewind", label: "Rewind to here" },
] as const;

function Buttons({ message: { entry, last, calls } }: { message: Message }) {
  const { open, hasFiles } = useActions();
  const offered = moves.filter(({ kind }) => kind !== "race" || hasFiles);
  const labels = [entry, ...calls.map(({ result }) => result)].flatMap((each) => each?.labels ?? []);
  return (
    <div className={cx(css.buttons, labels.length > 0 && css.labelled)}>
      {labels.map((label) => (
        <Badge key={label} icon={Tag}>
          {label}
        </Badge>
      ))}
      <span className={css.seq} title="Its number, as the command line and the tree of forks have it">
        #{last.seq}
      </span>
      {entry.text && <CopyButton text={entry.text} label="Copy text" />}
      {offered.map(({ kind, icon, word, label }) => (
        <Button
          key={kind}
          variant="ghost"
          size="sm"
          icon={icon}
          title={label}
          aria-label={label}
          onClick={() => open({ kind, entry: last })}
        >
          <span className={css.word}>{word}</span>
        </Button>
      ))}
    </div>
  );
}
