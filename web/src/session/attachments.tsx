import { Paperclip } from "lucide-react";
import type { Entry } from "offshoot/client";
import { client } from "../api/client.ts";
import { useActions } from "./actions.ts";
import css from "./message.module.css";

export function Attachments({ entry: { id, attachments } }: { entry: Pick<Entry, "id" | "attachments"> }) {
  const { sessionId } = useActions();
  if (!attachments?.length) return null;
  return (
    <ul className={css.attachments} aria-label="Attachments">
      {attachments.map(({ name, media_type }, index) => {
        const url = client.sessions.attachmentUrl(sessionId, id, index);
        return (
          <li key={url}>
            <a href={url} title={name} target="_blank" rel="noreferrer">
              {media_type.startsWith("image/") ? (
                <img src={url} alt={name} />
              ) : (
                <span className={css.chip}>
                  <Paperclip size={12} />
                  <span className="truncate">{name}</span>
                </span>
              )}
            </a>
          </li>
        );
      })}
    </ul>
  );
}
