import { useMutation } from "@tanstack/react-query";
import { Archive, ArchiveRestore, Pencil, RefreshCw, ShieldCheck, Trash2 } from "lucide-react";
import type { Session } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client.ts";
import { DeleteDialog } from "../deleting/delete-dialog.tsx";
import { SyncDialog } from "../pull-requests/sync-dialog.tsx";
import { workOfSession } from "../pull-requests/work.ts";
import { Dialog, Field, Input, Menu, Overtaken, useEdit } from "../ui/index.ts";
import { AllowedDialog } from "./allowed-dialog.tsx";

export function SessionMenu({ session }: { session: Session }) {
  const { id, archived } = session;
  const [opened, open] = useState<"rename" | "sync" | "allowed" | "delete">();
  const archive = useMutation({ mutationFn: () => client.sessions.update(id, { archived: !archived }) });
  const close = () => open(undefined);
  return (
    <>
      <Menu
        label="Session actions"
        items={[
          { label: "Change title", icon: Pencil, onSelect: () => open("rename") },
          session.git_branch !== null && { label: "Sync with a branch", icon: RefreshCw, onSelect: () => open("sync") },
          { label: "Always allowed", icon: ShieldCheck, onSelect: () => open("allowed") },
          {
            label: archived ? "Unarchive" : "Archive",
            icon: archived ? ArchiveRestore : Archive,
            onSelect: archive.mutate,
          },
          "separator",
          { label: "Delete", icon: Trash2, danger: true, onSelect: () => open("delete") },
        ]}
      />
      {opened === "rename" && <TitleDialog session={session} onClose={close} />}
      {opened === "sync" && <SyncDialog work={workOfSession(session)} onClose={close} />}
      {opened === "allowed" && <AllowedDialog sessionId={id} onClose={close} />}
      {opened === "delete" && <DeleteSessionDialog session={session} onClose={close} />}
    </>
  );
}

interface Props {
  session: Session;
  onClose: () => void;
}

function TitleDialog({ session, onClose }: Props) {
  const edit = useEdit(`title ${session.id}`, { title: session.title });
  const save = useMutation({
    mutationFn: () => client.sessions.update(session.id, { ...edit.changes, replaces: edit.replaces }),
    onSuccess() {
      edit.discard();
      onClose();
    },
    meta: { inline: true },
  });
  const isOvertaken = edit.overtaken.length > 0;
  const action = { label: "Save", onSubmit: save.mutate, busy: save.isPending, disabled: isOvertaken };
  return (
    <Dialog
      title="Change title"
      onClose={onClose}
      onDiscard={edit.discard}
      error={!isOvertaken && save.error}
      action={action}
    >
      <Field label="Title">
        <Input value={edit.values.title} onChange={(event) => edit.set({ title: event.target.value })} />
      </Field>
      {!save.isPending && <Overtaken edit={edit} labels={{ title: "Title" }} />}
    </Dialog>
  );
}

function DeleteSessionDialog({ session, onClose }: Props) {
  const [, navigate] = useLocation();
  return (
    <DeleteDialog
      name={session.name}
      description="Its conversation and its files go. Its forks stay."
      remove={(options) => client.sessions.remove(session.id, options)}
      undo={() => client.sessions.undoRemove(session.id)}
      onClose={onClose}
      onDeleted={() => navigate("/s")}
    />
  );
}
