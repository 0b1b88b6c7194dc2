import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import type { Session } from "offshoot/client";
import { type ClipboardEvent, type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { client } from "../../api/client.ts";
import { forgetFile } from "../../ui/draft-files.ts";
import { Button, IconButton, isFocusIdle, Spinner } from "../../ui/index.ts";
import { isTouched } from "../../ui/media.ts";
import type { Conversation } from "../conversation.ts";
import { useHandBackAnswers } from "./answers.ts";
import { type Attached, attach, editBox, type Message, readBox, useBox } from "./box.ts";
import css from "./composer.module.css";
import { sendBox, useOutbox } from "./outbox.ts";
import { OutboxNotices } from "./outbox-notices.tsx";
import { momentIn, useHandBack } from "./queued.ts";

interface ComposerProps {
  conversation: Conversation;
  onSent: () => void;
  /** Shown beside the buttons. */
  children: ReactNode;
}

const isBlank = ({ text, files }: Message) => !text.trim() && files.length === 0;

function placeholderFor({ claimed, in_terminal, status }: Session): string {
  if (in_terminal) return "This session is open in its agent's own terminal. Write there, or fork it";
  if (claimed) return "The MCP client's agent gets this with its next tool result";
  if (status === "waiting") return "Queue a message for afterwards";
  return status === "running" ? "Steer the agent, or queue a message" : "Message the agent";
}

export function Composer({ conversation, onSent, children }: ComposerProps) {
  const { session } = conversation;
  const { id, status, in_terminal: isInTerminal } = session;
  const { text, files } = useBox(id);
  const isSending = useOutbox(id).length > 0;
  /** The files that a reload would still lose, which are the last so many. */
  const [unkept, setUnkept] = useState(0);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  useHandBack(conversation);
  useHandBackAnswers(session);

  useEffect(() => {
    if (isFocusIdle() && !isTouched()) field.current?.focus();
  }, []);

  const stop = useMutation({
    mutationFn: () => client.sessions.stop(id),
    onMutate: () => void (isTouched() || field.current?.focus()),
  });

  const isEmpty = isBlank({ text, files });
  const isRunning = status === "running" && !isInTerminal;
  const isBusy = isRunning || status === "waiting";
  const canQueue = isRunning && !session.claimed;

  function submit(steer: boolean) {
    // The second click of a double click comes before the page shows that the box is empty.
    if (isBlank(readBox(id))) return;
    sendBox(id, { steer: session.claimed || (steer && status !== "waiting"), since: momentIn(conversation) });
    field.current?.focus();
    onSent();
  }
  function onKeyDown(event: KeyboardEvent) {
    // An input method confirms with Enter, and a phone's keyboard has no other way to start a line.
    const isNewline = event.shiftKey || event.nativeEvent.isComposing || isTouched();
    if (event.key !== "Enter" || isNewline) return;
    event.preventDefault();
    submit(!event.altKey);
  }
  function add(added: FileList | null, event?: { preventDefault(): void }) {
    if (!added?.length) return;
    event?.preventDefault();
    const count = added.length;
    setUnkept((others) => others + count);
    void Promise.all([...added].map((file) => attach(id, file))).then(() => setUnkept((all) => all - count));
  }
  function detach(file: Attached) {
    editBox(id, { files: files.filter((other) => other !== file) });
    forgetFile(file.id);
  }
  function onPaste(event: ClipboardEvent) {
    // Office programs put a picture of the selection on the clipboard, beside its text.
    const { types, files: pasted } = event.clipboardData;
    if (!(types.includes("text/html") && types.includes("text/plain"))) add(pasted, event);
  }

  return (
    <>
      <OutboxNotices sessionId={id} />
      <form
        className={css.composer}
        onSubmit={(event) => {
          event.preventDefault();
          submit(true);
        }}
        onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
        onDrop={(event) => add(event.dataTransfer.files, event)}
      >
        {files.length > 0 && (
          <ul className={css.files} aria-label="Files to attach">
            {files.slice(0, Math.max(0, files.length - unkept)).map((file, index) => (
              <li key={index}>
                <span className="truncate">{file.name}</span>
                <IconButton icon={X} label={`Remove ${file.name}`} size="sm" onClick={() => detach(file)} />
              </li>
            ))}
            {unkept > 0 && (
              <li aria-label="Attaching" className={css.attaching}>
                <Spinner />
              </li>
            )}
          </ul>
        )}
        <textarea
          ref={field}
          rows={2}
          aria-label="Message"
          placeholder={placeholderFor(session)}
          disabled={isInTerminal}
          value={text}
          onChange={(event) => editBox(id, { text: event.target.value })}
          onKeyDown={onKeyDown}
          onPaste={onPaste}
        />
        <footer>
          <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              add(target.files);
              target.value = "";
            }}
          />
          <div className={css.about}>{children}</div>
          {isBusy && (
            <Button icon={Square} className={css.stop} busy={stop.isPending} onClick={() => stop.mutate()}>
              Stop
            </Button>
          )}
          {canQueue && !isEmpty && (
            <Button title="Send it when this run has ended (Alt+Enter)" onClick={() => submit(false)}>
              Queue
            </Button>
          )}
          {!(isBusy && isEmpty) && (
            <Button
              type="submit"
              variant="primary"
              icon={ArrowUp}
              disabled={isEmpty || isInTerminal}
              busy={isSending && isEmpty}
            >
              {canQueue ? "Steer" : status === "waiting" ? "Queue" : "Send"}
            </Button>
          )}
        </footer>
      </form>
    </>
  );
}
