import { useQuery } from "@tanstack/react-query";
import { Paperclip } from "lucide-react";
import type { Entry } from "offshoot/client";
import { client } from "../api/client.ts";
import { isPicture, useDownload, useFileUrl } from "../api/files.ts";
import { useActions } from "./actions.ts";
import css from "./message.module.css";

export function Attachments({ entry: { id, attachments } }: { entry: Pick<Entry, "id" | "attachments"> }) {
  if (!attachments?.length) return null;
  return (
    <ul className={css.attachments} aria-label="Attachments">
      {attachments.map(({ name, media_type }, index) => (
        <li key={index}>
          <Attachment entryId={id} index={index} name={name} type={media_type} />
        </li>
      ))}
    </ul>
  );
}

function Attachment({ entryId, index, name, type }: { entryId: string; index: number; name: string; type: string }) {
  const { sessionId } = useActions();
  const read = () => client.sessions.attachment(sessionId, entryId, index);
  const picture = useQuery({
    queryKey: ["attachment", entryId, index],
    queryFn: read,
    enabled: isPicture(type),
    staleTime: Infinity,
  });
  const url = useFileUrl(picture.data);
  const download = useDownload();
  return url ? (
    <a href={url} title={name} target="_blank" rel="noreferrer">
      <img src={url} alt={name} />
    </a>
  ) : (
    <button
      type="button"
      title={`Download ${name}`}
      className={css.chip}
      onClick={() => download.mutate({ name, read })}
    >
      <Paperclip size={12} />
      <span className="truncate">{name}</span>
    </button>
  );
}
