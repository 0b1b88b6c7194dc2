import { X } from "lucide-react";
import { Button, ErrorNotice, IconButton, Notice } from "../../ui/index.ts";
import css from "./composer.module.css";
import { takeBack, useOutbox, useRefusal } from "./outbox.ts";

/** Says why a message came back to the box, and shows those that wait for the server. */
export function OutboxNotices({ sessionId }: { sessionId: string }) {
  const [refusal, setRefusal] = useRefusal(sessionId);
  const delayed = useOutbox(sessionId).filter(({ isDelayed }) => isDelayed);
  const dismiss = <IconButton icon={X} label="Dismiss" size="sm" onClick={() => setRefusal(undefined)} />;
  return (
    <>
      {refusal && <ErrorNotice error={refusal} action={dismiss} />}
      {delayed.map((message) => (
        <Notice
          key={message.key}
          tone="warning"
          action={
            <Button size="sm" onClick={() => takeBack(sessionId, message)}>
              Take it back
            </Button>
          }
        >
          <p>The server cannot be reached. When it can, the agent gets this, once:</p>
          <p className={css.delayed}>{[message.text, ...message.files.map(({ name }) => name)].join("\n").trim()}</p>
        </Notice>
      ))}
    </>
  );
}
