import { useMutation } from "@tanstack/react-query";
import { ApiError, type RemoveOptions, type Unmerged } from "offshoot/client";
import { type ReactNode, useEffect, useRef } from "react";
import { refreshLive } from "../api/queries.ts";
import { Dialog, Notice, toast, toastError } from "../ui/index.ts";
import css from "./delete-dialog.module.css";

interface DeleteDialogProps {
  /** Such as `#3` or `fix-login`. */
  name: string;
  description: string;
  /** What else follows from it. */
  consequence?: ReactNode;
  remove: (options: RemoveOptions) => Promise<{ warnings?: string[] }>;
  undo: () => Promise<{ warnings?: string[] }>;
  onClose: () => void;
  onDeleted?: () => void;
}

/** Deletes a task or a session. Unmerged work is given up only once it has been shown, and only what was shown. */
export function DeleteDialog({ name, description, consequence, remove, undo, onClose, onDeleted }: DeleteDialogProps) {
  async function bringBack() {
    const { warnings = [] } = await undo();
    toast([`Brought back ${name}`, ...warnings].join("\n"));
    await refreshLive();
  }
  const deletion = useMutation({
    mutationFn: ({ shown = [], force }: { shown?: readonly Unmerged[]; force: boolean }) =>
      remove({ confirmed: shown.map(({ id }) => id), force }),
    onSuccess({ warnings = [] }) {
      const onSelect = () => void bringBack().catch(toastError);
      toast([`Deleted ${name}`, ...warnings].join("\n"), { label: "Undo", onSelect });
      onClose();
      onDeleted?.();
    },
    meta: { inline: true },
  });
  const { error, variables, isPending } = deletion;
  const confirmed = variables?.shown;
  const unmerged = isPending ? confirmed : error instanceof ApiError ? error.unmerged : undefined;
  // The other refusal is of a subagent that its parent waits for. With `confirmed`, force discards no further work.
  const force = variables?.force || (error instanceof ApiError && error.reason === "refused" && !unmerged);
  return (
    <Dialog
      title={`Delete ${name}?`}
      description={`${description} You can undo this until the next “offshoot gc”.`}
      onClose={onClose}
      error={unmerged ? undefined : error}
      action={{
        label: unmerged ? "Delete with that work" : force ? "Delete anyway" : "Delete",
        danger: true,
        busy: isPending,
        onSubmit: () => deletion.mutate({ shown: unmerged, force }),
      }}
    >
      {(consequence || unmerged) && (
        <>
          {consequence}
          {unmerged && <UnmergedList unmerged={unmerged} hasGrown={!isPending && confirmed !== undefined} />}
        </>
      )}
    </Dialog>
  );
}

/** What cannot come back is first, and the changes, of which there can be many, are last. */
const headings: Record<Unmerged["kind"], string> = {
  unreadable: "Its repository is gone or was cloned anew, so all its work counts as unmerged",
  skipped: "In no checkpoint, so no undo brings it back",
  worktree: "Git worktrees, which no undo brings back",
  commits: "Commits",
  stash: "Stashes",
  staged: "Staged",
  submodule: "Edited in a submodule",
  change: "Changed files",
};

function UnmergedList({ unmerged, hasGrown }: { unmerged: readonly Unmerged[]; hasGrown: boolean }) {
  const list = useRef<HTMLElement>(null);
  // A new list takes the focus from the button, so that a key which was meant for the last question cannot answer this one.
  useEffect(() => {
    if (unmerged.length === 0) return;
    list.current?.focus();
    list.current?.scrollIntoView();
  }, [unmerged]);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a long list is scrolled with the keyboard
    <section ref={list} tabIndex={0} aria-label="Unmerged work" className={css.unmerged}>
      <Notice tone="warning">
        {hasGrown ? "More work has appeared since, so nothing was deleted." : "It holds unmerged work."}
      </Notice>
      {Object.entries(headings).map(([kind, heading]) => {
        const items = unmerged.filter((item) => item.kind === kind);
        return (
          items.length > 0 && (
            <section key={kind} aria-label={heading} className={css.group}>
              <h3 className={items[0]?.reason && css.lost}>{heading}</h3>
              <ul>
                {items.map(({ id, name, reason }) => (
                  <li key={id}>
                    {name} {reason && <span>({reason})</span>}
                  </li>
                ))}
              </ul>
            </section>
          )
        );
      })}
    </section>
  );
}
