import { useMutation } from "@tanstack/react-query";
import { MessageSquare, Play, Undo2, X } from "lucide-react";
import { ApiError, type Rewound, type Session } from "offshoot/client";
import { useMemo, useRef, useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client.ts";
import { Button, EmptyState, ErrorNotice, IconButton, Loading, Notice, toastError } from "../ui/index.ts";
import { About } from "./about.tsx";
import { type Actions, ActionsContext, isBefore, type Opened, useActions } from "./actions.ts";
import { giveBackPrompt } from "./composer/box.ts";
import { Composer } from "./composer/composer.tsx";
import { type Conversation, lastSeq } from "./conversation.ts";
import { OpenedDialog } from "./dialogs.tsx";
import { Question } from "./question.tsx";
import css from "./session.module.css";
import { TerminalNotice } from "./terminal-notice.tsx";
import { Transcript, type TranscriptHandle } from "./transcript.tsx";
import { useConversation } from "./use-conversation.ts";

interface SessionViewProps {
  sessionId: string;
  /** Shows, read-only, the attempt that ended with this entry. */
  at?: string;
  /** The number of an entry to scroll to and mark, in place of the end. */
  step?: number;
}

export const SessionView = (props: SessionViewProps) => <Followed key={`${props.sessionId} ${props.at}`} {...props} />;

function Followed({ sessionId, at, step }: SessionViewProps) {
  const { conversation, error, retry } = useConversation(sessionId, at);
  return (
    <div className={css.view}>
      {error ? (
        <ErrorNotice
          error={error}
          className={css.failure}
          action={
            <Button size="sm" onClick={retry}>
              Try again
            </Button>
          }
        />
      ) : null}
      {conversation ? (
        <Chat conversation={conversation} isPast={at !== undefined} step={step} />
      ) : (
        !error && <Loading />
      )}
    </div>
  );
}

function Chat({ conversation, isPast, step }: { conversation: Conversation; isPast: boolean; step?: number }) {
  const { session, entries, queued } = conversation;
  const { id, pending_elicitations: questions } = session;
  const [, navigate] = useLocation();
  const [opened, open] = useState<Opened>();
  const [hasFiles, inTask] = [session.has_files, Boolean(session.task_id)];
  const actions = useMemo(
    (): Actions => ({ sessionId: id, hasFiles, inTask, step, open, unfolded: new Map() }),
    [id, hasFiles, inTask, step],
  );
  const transcript = useRef<TranscriptHandle>(null);

  const [rewound, setRewound] = useState<Rewound>();
  // The offer to undo stays until the session continues.
  const isJustRewound = rewound?.session.thread_id === session.thread_id && rewound.seq === lastSeq(conversation);

  function onRewound(result: Rewound) {
    if (opened?.kind === "rewind" && opened.entry !== "undo" && isBefore(opened.entry))
      giveBackPrompt(id, opened.entry, result.selected_text).catch(toastError);
    if (isPast) navigate(`/s/${id}`);
    if (opened?.kind === "rewind" && opened.entry !== "undo") setRewound(result);
  }

  return (
    <ActionsContext value={actions}>
      {entries.length + queued.length > 0 ? (
        <Transcript ref={transcript} conversation={conversation} isPast={isPast} />
      ) : (
        <EmptyState icon={MessageSquare} title="Nothing has been said yet">
          {session.in_terminal ? "Write in the agent's terminal." : "Say what you want done."} Each step is kept, so you
          can fork or rewind at any message.
        </EmptyState>
      )}
      <div className={css.dock}>
        {isPast ? (
          <Notice
            action={
              <Button size="sm" onClick={() => navigate(`/s/${id}`)}>
                Back to the present
              </Button>
            }
          >
            A rewind left this attempt behind. You can still fork from any of its messages, or rewind to one.
          </Notice>
        ) : (
          <>
            {isJustRewound && <JustRewound session={session} onDismiss={() => setRewound(undefined)} />}
            {session.in_terminal && <TerminalNotice session={session} />}
            {session.interrupted && <Interrupted session={session} />}
            {questions.map((question) => (
              <Question key={question.elicitation_id} sessionId={id} question={question} />
            ))}
            <Composer conversation={conversation} onSent={() => transcript.current?.showEnd()}>
              <About session={session} />
            </Composer>
          </>
        )}
      </div>
      {opened && (
        <OpenedDialog session={session} opened={opened} onRewound={onRewound} onClose={() => open(undefined)} />
      )}
    </ActionsContext>
  );
}

function Interrupted({ session }: { session: Session }) {
  const resume = useMutation({ mutationFn: () => client.sessions.resume(session.id) });
  const action = (
    <Button size="sm" icon={Play} busy={resume.isPending} onClick={() => resume.mutate()}>
      Resume
    </Button>
  );
  return (
    <Notice tone="warning" action={action}>
      This run's process ended before the run did. It can continue from its last step.
    </Notice>
  );
}

function JustRewound({ session, onDismiss }: { session: Session; onDismiss: () => void }) {
  const { open } = useActions();
  const undo = useMutation({
    mutationFn: () => client.sessions.rewind(session.id, { undo: true }),
    onSuccess: onDismiss,
    onError(error) {
      // In the user's own folder an undo may need their agreement, which the dialog asks for.
      const isRefused = error instanceof ApiError && (error.reason === "refused" || error.reason === "conflict");
      if (isRefused) open({ kind: "rewind", entry: "undo" });
      else toastError(error);
    },
    meta: { inline: true },
  });
  const action = (
    <>
      <Button size="sm" icon={Undo2} busy={undo.isPending} onClick={() => undo.mutate()}>
        Undo
      </Button>
      <IconButton icon={X} label="Dismiss" size="sm" onClick={onDismiss} />
    </>
  );
  return <Notice action={action}>Rewound. What was left behind is in the tree of forks.</Notice>;
}
