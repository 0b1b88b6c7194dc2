import type { Entry } from "offshoot/client";
import { createContext, use } from "react";
import type { FileChanges } from "./messages.ts";

/** A point in a session: just after an entry, or just before a prompt, so that it can be put differently. */
export const isBefore = (entry: Entry): boolean => entry.kind === "user";

export const momentOf = (entry: Entry): string => `just ${isBefore(entry) ? "before" : "after"} #${entry.seq}`;

/** What a message's buttons open. The dialogs live outside the list, which unmounts whatever scrolls out of view. */
export type Opened =
  | { readonly kind: "fork" | "race"; readonly entry?: Entry }
  | { readonly kind: "rewind"; readonly entry: Entry | "undo" }
  | { readonly kind: "changes"; readonly entry: Entry; readonly since?: Entry; readonly changes: FileChanges }
  | { readonly kind: "forks" | "agent" };

export interface Actions {
  readonly sessionId: string;
  readonly hasFiles: boolean;
  readonly inTask: boolean;
  /** The number of the entry that a link has led to. */
  readonly step?: number;
  open(dialog: Opened): void;
  /** Which calls and notes the reader has unfolded or folded. */
  readonly unfolded: Map<string, boolean>;
}

export const ActionsContext = createContext<Actions | undefined>(undefined);

export function useActions(): Actions {
  const actions = use(ActionsContext);
  if (!actions) throw new Error("A message is drawn outside a session.");
  return actions;
}
