import { useMutation } from "@tanstack/react-query";
import { Archive, ArchiveRestore, Pencil, Trash2 } from "lucide-react";
import { ApiError, type Session } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client.ts";
import { Dialog, Field, Input, Menu, toast } from "../ui/index.ts";

export function SessionMenu({ session }: { session: Session }) {
  const { id, archived } = session;
  const [opened, open] = useState<"rename" | "delete">();
  const archive = useMutation({ mutationFn: () => client.sessions.update(id, { archived: !archived }) });
  const close = () => open(undefined);
  return (
    <>
      <Menu
        label="Session actions"
        items={[
          { label: "Change title", icon: Pencil, onSelect: () => open("rename") },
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
      {opened === "delete" && <DeleteDialog session={session} onClose={close} />}
    </>
  );
}

interface Props {
  session: Session;
  onClose: () => void;
}

function TitleDialog({ session, onClose }: Props) {
  const [title, setTitle] = useState(session.title);
  const save = useMutation({
    mutationFn: () => client.sessions.update(session.id, { title }),
    onSuccess: onClose,
    meta: { inline: true },
  });
  const action = { label: "Save", onSubmit: save.mutate, busy: save.isPending };
  return (
    <Dialog title="Change title" onClose={onClose} error={save.error} action={action}>
      <Field label="Title">
        <Input value={title} onChange={(event) => setTitle(event.target.value)} />
      </Field>
    </Dialog>
  );
}

function DeleteDialog({ session, onClose }: Props) {
  const [, navigate] = useLocation();
  const remove = useMutation({
    mutationFn: (force: boolean) => client.sessions.remove(session.id, { force }),
    onSuccess({ warnings = [] }) {
      for (const warning of warnings) toast(warning);
      navigate("/s");
    },
    meta: { inline: true },
  });
  // Only once the reader has been told what would be lost.
  const force = remove.error instanceof ApiError && remove.error.reason === "refused";
  return (
    <Dialog
      title={`Delete ${session.name}?`}
      description="Its conversation and its files go for good. Its forks stay."
      onClose={onClose}
      error={remove.error}
      action={{
        label: force ? "Delete anyway" : "Delete",
        danger: true,
        busy: remove.isPending,
        onSubmit: () => remove.mutate(force),
      }}
    />
  );
}
