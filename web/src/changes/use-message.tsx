import { useQuery } from "@tanstack/react-query";
import type { DraftRequest, MessageDraft } from "offshoot/client";
import { useEffect, useId, useState } from "react";
import { Button, Field, Textarea, useDraft } from "../ui/index.ts";

type AskForDraft = (request: DraftRequest, options: { signal: AbortSignal }) => Promise<MessageDraft>;

/** A click that was meant for the message before must not commit a draft that has just taken its place. */
const noticeMs = 800;

const textOf = ({ title, body }: MessageDraft) => `${title}\n\n${body}`.trim();

const labels = { merge: "Commit message", pull_request: "Title and description" };

/** A dialog's message: the plain one at once, then the model's draft, unless the user has begun their own. */
export function useMessage(workId: string, ask: AskForDraft, kind: keyof typeof labels) {
  const dialogId = useId();
  const query = (plain: boolean) => ({
    queryKey: ["message", dialogId, plain],
    queryFn: ({ signal }: { signal: AbortSignal }) => ask({ kind, plain }, { signal }),
    // A draft costs money, so each dialog asks once.
    staleTime: Infinity,
    gcTime: 0,
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
  });
  const plain = useQuery(query(true));
  const draft = useQuery({ ...query(false), enabled: plain.isSuccess });
  const [own, setOwn] = useDraft<string>(`message ${kind} ${workId}`);
  const [accepted, setAccepted] = useState<string>();
  const [isNoticed, setNoticed] = useState(false);

  const drafted = draft.data?.drafted ? textOf(draft.data) : undefined;
  const text = own ?? accepted ?? drafted ?? (plain.data ? textOf(plain.data) : "");
  useEffect(() => {
    const timer = drafted === undefined ? undefined : setTimeout(setNoticed, noticeMs, true);
    return () => clearTimeout(timer);
  }, [drafted]);

  function takeDraft() {
    setOwn(undefined);
    setAccepted(undefined);
  }

  function status() {
    const reason = (plain.error ?? draft.error)?.message ?? draft.data?.reason;
    if (reason) return `No draft was made. ${reason}`;
    if (drafted === undefined) return "The model is drafting a message…";
    if (text === drafted) return "Drafted by the model. Read it before you use it.";
    return <Button onClick={takeDraft}>Use the model's draft</Button>;
  }

  return {
    checkpoint: plain.data?.checkpoint,
    isReady: text.trim() !== "" && ((own ?? accepted) !== undefined || drafted === undefined || isNoticed),
    /** Returns the message that is shown, which no later draft then replaces. */
    accept() {
      setAccepted(text);
      return text;
    },
    /** Forgets what was typed, once it has been used. */
    discard: () => setOwn(undefined),
    field: (
      <Field label={labels[kind]} hint={status()}>
        <Textarea value={text} onChange={(event) => setOwn(event.target.value)} />
      </Field>
    ),
  };
}
