import { useQuery } from "@tanstack/react-query";
import { FileDiff } from "lucide-react";
import type { DiffQuery, Entry } from "offshoot/client";
import { client } from "../api/client.ts";
import { DiffView } from "../changes/diff-view.tsx";
import { Dialog, EmptyState, Pending } from "../ui/index.ts";
import css from "./session.module.css";

interface ChangesDialogProps {
  sessionId: string;
  entry: Entry;
  since?: Entry;
  onClose: () => void;
}

export function ChangesDialog({ sessionId, entry, since, onClose }: ChangesDialogProps) {
  return (
    <Dialog wide="full" title={since ? "What this run changed" : `What #${entry.seq} changed`} onClose={onClose}>
      <DiffPreview sessionId={sessionId} range={since ? { since: since.id, at: entry.id } : { entry: entry.id }} />
    </Dialog>
  );
}

export function DiffPreview({ sessionId, range }: { sessionId: string; range: DiffQuery }) {
  const diff = useQuery({
    queryKey: ["preview", sessionId, range],
    queryFn: () => client.sessions.diff(sessionId, range),
    gcTime: 0,
  });
  const read = (path: string) => client.sessions.file(sessionId, { path, at: range.entry ?? range.at });
  const empty = (
    <EmptyState icon={FileDiff} title="Nothing to show">
      The changes cancel out, or are to paths that git ignores.
    </EmptyState>
  );
  return (
    <div className={css.preview}>
      {diff.data ? <DiffView patch={diff.data.patch} read={read} empty={empty} /> : <Pending query={diff} />}
    </div>
  );
}
