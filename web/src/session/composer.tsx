import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import type { Content, Session } from "offshoot/client";
import {
  type ClipboardEvent,
  type KeyboardEvent,
  type ReactNode,
  type Ref,
  useEffect,
  useImperativeHandle,
  useRef,
  useState,
} from "react";
import { client } from "../api/client.ts";
import { Button, ErrorNotice, IconButton } from "../ui/index.ts";
import { isTouched } from "../ui/media.ts";
import { useStored } from "../ui/stored.ts";
import css from "./composer.module.css";

export interface ComposerHandle {
  /** Hands back prompts that a stop or a rewind took out of the session, ahead of whatever is being written. */
  giveBack(texts: readonly string[]): void;
}

interface ComposerProps {
  session: Session;
  onSent: () => void;
  /** Shown beside the buttons. */
  children: ReactNode;
  ref: Ref<ComposerHandle>;
}

function placeholderFor({ claimed, in_terminal, status }: Session): string {
  if (in_terminal) return "This session is open in its agent's own terminal. Write there, or fork it";
  if (claimed) return "The MCP client's agent gets this with its next tool result";
  if (status === "waiting") return "Queue a message for afterwards";
  return status === "running" ? "Steer the agent, or queue a message" : "Message the agent";
}

export function Composer({ session, onSent, children, ref }: ComposerProps) {
  const { id, status, in_terminal: isInTerminal } = session;
  const [text, setText] = useStored(sessionStorage, `prompt.${id}`);
  const [files, setFiles] = useState<readonly File[]>([]);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);

  function giveBack(texts: readonly string[]) {
    setText([...texts, field.current?.value].filter(Boolean).join("\n\n"));
  }
  useImperativeHandle(ref, () => ({ giveBack }));

  useEffect(() => {
    if (document.activeElement === document.body && !isTouched()) field.current?.focus();
  }, []);

  const send = useMutation({
    async mutationFn(message: { text: string; files: readonly File[]; steer: boolean }) {
      const content: Content[] = message.text.trim() ? [{ type: "input_text", text: message.text }] : [];
      for (const file of message.files)
        content.push({ type: "input_file", file_id: (await client.sessions.upload(id, file, file.name)).id });
      await client.sessions.prompt(id, content, { steer: message.steer });
    },
    onError(_, message) {
      giveBack([message.text]);
      setFiles((now) => [...message.files, ...now]);
    },
    // Messages are sent one at a time, so that they arrive in the order in which they were written.
    scope: { id: `prompt ${id}` },
    meta: { inline: true },
  });
  const stop = useMutation({
    mutationFn: () => client.sessions.stop(id),
    onSuccess: ({ cancelled = [] }) => giveBack(cancelled),
  });

  const isEmpty = !text.trim() && files.length === 0;
  const isRunning = status === "running" && !isInTerminal;
  const isBusy = isRunning || status === "waiting";
  const canQueue = isRunning && !session.claimed;

  function submit(steer: boolean) {
    if (isEmpty) return;
    send.mutate({ text, files, steer: session.claimed || (steer && status !== "waiting") });
    setText("");
    setFiles([]);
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
  function attach(added: FileList | null, event?: { preventDefault(): void }) {
    if (!added?.length) return;
    event?.preventDefault();
    setFiles([...files, ...added]);
  }
  function onPaste(event: ClipboardEvent) {
    // Office programs put a picture of the selection on the clipboard, beside its text.
    const { types, files: pasted } = event.clipboardData;
    if (!(types.includes("text/html") && types.includes("text/plain"))) attach(pasted, event);
  }

  return (
    <>
      {send.error && (
        <ErrorNotice
          error={send.error}
          action={<IconButton icon={X} label="Dismiss" size="sm" onClick={send.reset} />}
        />
      )}
      <form
        className={css.composer}
        onSubmit={(event) => {
          event.preventDefault();
          submit(true);
        }}
        onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
        onDrop={(event) => attach(event.dataTransfer.files, event)}
      >
        {files.length > 0 && (
          <ul className={css.files} aria-label="Files to attach">
            {files.map((file, index) => (
              <li key={index}>
                <span className="truncate">{file.name}</span>
                <IconButton
                  icon={X}
                  label={`Remove ${file.name}`}
                  size="sm"
                  onClick={() => setFiles(files.toSpliced(index, 1))}
                />
              </li>
            ))}
          </ul>
        )}
        <textarea
          ref={field}
          rows={2}
          aria-label="Message"
          placeholder={placeholderFor(session)}
          disabled={isInTerminal}
          value={text}
          onChange={(event) => setText(event.target.value)}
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
              attach(target.files);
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
              busy={send.isPending && isEmpty}
            >
              {canQueue ? "Steer" : status === "waiting" ? "Queue" : "Send"}
            </Button>
          )}
        </footer>
      </form>
    </>
  );
}
