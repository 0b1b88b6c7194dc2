import { createContext } from "react";
import type { Place } from "./anchors.ts";
import type { ChangedFile, Line, Side } from "./patch.ts";

export interface Comment extends Place {
  readonly id: string;
  readonly body: string;
  readonly sent_at: number | null;
}

/** What makes a diff more than read-only. */
export interface Review {
  /** Names what is reviewed, so that a half-written comment is kept for it alone. */
  readonly id: string;
  readonly comments: readonly Comment[];
  add(place: Place, body: string): Promise<unknown>;
  edit(comment: Comment, body: string): Promise<unknown>;
  remove(comment: Comment): Promise<unknown>;
}

/** A comment whose lines have been rewritten since is on its file as a whole. */
export type Anchor = Line | ChangedFile;

export interface Reviewing extends Review {
  readonly anchored: ReadonlyMap<Anchor, readonly Comment[]>;
  /** The lines chosen for a new comment, and where its form is. */
  readonly draft?: { readonly place: Place; readonly anchor: Anchor };
  choose(file: ChangedFile, side: Side, line: number, extend: boolean): void;
  closeDraft(): void;
}

export const ReviewContext = createContext<Reviewing | undefined>(undefined);
