import { useMutation, useQuery } from "@tanstack/react-query";
import { Trash2, Undo2 } from "lucide-react";
import type { Deletion } from "offshoot/client";
import { everyPage } from "../api/board.ts";
import { client } from "../api/client.ts";
import { Ago, Button, Dialog, EmptyState, Notice, Pending } from "../ui/index.ts";
import css from "./delete-dialog.module.css";

const nameOf = ({ kind, name }: Deletion) => (kind === "task" ? `#${name}` : name);

/** Undoes a deletion whose own Undo has gone, or that was made elsewhere. */
export function DeletedDialog({ onClose }: { onClose: () => void }) {
  const query = useQuery({ queryKey: ["deleted"], queryFn: () => everyPage(client.deleted), meta: { live: true } });
  const undo = useMutation({
    mutationFn: ({ kind, id }: Deletion): Promise<{ warnings?: string[] }> =>
      (kind === "task" ? client.tasks : client.sessions).undoRemove(id),
    meta: { inline: true },
  });
  return (
    <Dialog
      title="Recently deleted"
      description="Tasks and sessions can be brought back until the next “offshoot gc”."
      onClose={onClose}
      error={undo.error}
    >
      {undo.data && (
        <Notice>{[`Brought back ${nameOf(undo.variables)}.`, ...(undo.data.warnings ?? [])].join(" ")}</Notice>
      )}
      {!query.data && <Pending query={query} />}
      {query.data?.length === 0 && <EmptyState icon={Trash2} title="Nothing to bring back" />}
      <ul className={css.deleted}>
        {query.data?.map((each) => (
          <li key={each.id}>
            <div>
              <p className="truncate">{each.title || nameOf(each)}</p>
              <p className="truncate">
                {each.kind === "task" ? "Task" : "Session"} {nameOf(each)} · <Ago at={each.deleted_at} />
              </p>
            </div>
            <Button
              size="sm"
              icon={Undo2}
              aria-label={`Bring back ${nameOf(each)}`}
              busy={undo.isPending && undo.variables.id === each.id}
              // The row is about to go, and the second click of a double click would land on the next.
              onClick={({ detail }) => detail <= 1 && undo.mutate(each)}
            >
              Bring back
            </Button>
          </li>
        ))}
      </ul>
    </Dialog>
  );
}
