import type { Bisection, Entry, Rewound, Session } from "offshoot/client";
import { isBefore, type Opened } from "../session/actions.ts";
import { giveBackPrompt } from "../session/composer/box.ts";
import { OpenedDialog } from "../session/dialogs.tsx";
import { toast, toastError } from "../ui/index.ts";
import { BisectDialog } from "./bisect-dialog.tsx";
import { RestoreDialog, type RestorePoint } from "./restore-dialog.tsx";

/** A dialog keeps the step that it was opened at, while a run moves the timeline on. */
export type StepDialog =
  | Opened
  | { readonly kind: "restore"; readonly point: RestorePoint }
  | { readonly kind: "bisect"; readonly ends: readonly [Entry] | readonly [Entry, Entry] };

interface StepDialogsProps {
  session: Session;
  opened: StepDialog;
  open: (dialog: StepDialog | undefined) => void;
  /** The session's present has changed, by a rewind or a restore. */
  onMoved: () => void;
  onBisect: (bisection: Bisection) => void;
}

export function StepDialogs({ session, opened, open, onMoved, onBisect }: StepDialogsProps) {
  const close = () => open(undefined);
  function onRestored(previous: RestorePoint) {
    onMoved();
    toast("The files were restored.", { label: "Undo", onSelect: () => open({ kind: "restore", point: previous }) });
  }
  function onRewound({ selected_text: text }: Rewound) {
    onMoved();
    if (opened.kind !== "rewind" || opened.entry === "undo") return;
    if (isBefore(opened.entry)) giveBackPrompt(session.id, opened.entry, text).catch(toastError);
    const message = text ? "Rewound. The prompt is back in the chat's message box." : "Rewound.";
    toast(message, { label: "Undo", onSelect: () => open({ kind: "rewind", entry: "undo" }) });
  }

  if (opened.kind === "restore")
    return <RestoreDialog sessionId={session.id} point={opened.point} onRestored={onRestored} onClose={close} />;
  if (opened.kind === "bisect")
    return <BisectDialog sessionId={session.id} ends={opened.ends} onStarted={onBisect} onClose={close} />;
  return <OpenedDialog session={session} opened={opened} onRewound={onRewound} onClose={close} />;
}
