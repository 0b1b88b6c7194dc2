import type { Rewound, Session } from "offshoot/client";
import { RaceDialog } from "../race/race-dialog.tsx";
import { Dialog } from "../ui/index.ts";
import type { Opened } from "./actions.ts";
import { AgentDialog } from "./agent-dialog.tsx";
import { ChangesDialog } from "./changes-dialog.tsx";
import { ForkDialog } from "./fork-dialog.tsx";
import { ForkTree } from "./fork-tree.tsx";
import { RewindDialog } from "./rewind-dialog.tsx";

interface OpenedDialogProps {
  session: Session;
  opened: Opened;
  onRewound: (result: Rewound) => void;
  onClose: () => void;
}

export function OpenedDialog({ session, opened, onRewound, onClose }: OpenedDialogProps) {
  switch (opened.kind) {
    case "fork":
      return <ForkDialog session={session} entry={opened.entry} onClose={onClose} />;
    case "race":
      return <RaceDialog session={session} entry={opened.entry} onClose={onClose} />;
    case "rewind":
      return <RewindDialog session={session} entry={opened.entry} onRewound={onRewound} onClose={onClose} />;
    case "changes":
      return (
        <ChangesDialog
          sessionId={session.id}
          entry={opened.entry}
          since={opened.since}
          changes={opened.changes}
          onClose={onClose}
        />
      );
    case "agent":
      return <AgentDialog session={session} onClose={onClose} />;
    case "forks":
      return (
        <Dialog wide title="Forks and rewinds" onClose={onClose}>
          <ForkTree sessionId={session.id} onLeave={onClose} />
        </Dialog>
      );
  }
}
