import type { Client } from "offshoot/client";
import { createContext } from "react";
import { drafts } from "../ui/index.ts";
import type { Chosen, Place } from "./anchors.ts";
import type { ChangedFile, Line, Side } from "./patch.ts";

/** A comment, at the place that its lines have in the diff that is shown. */
export interface Comment extends Place {
  readonly id: string;
  readonly quote: string;
  readonly outdated: boolean;
  readonly body: string;
  readonly sent_at: number | null;
}

/** What makes a task's diff more than read-only. */
export interface Review {
  readonly taskId: string;
  /** That of the diff that is shown. */
  readonly checkpoint: string | undefined;
  readonly comments: readonly Comment[];
  /** Resolves once a change to the comments is on the page. */
  refresh(): Promise<unknown>;
}

/** A comment whose lines the diff does not show is on its file as a whole. */
export type Anchor = Line | ChangedFile;

export interface Reviewing extends Review {
  readonly anchored: ReadonlyMap<Anchor, readonly Comment[]>;
  /** The lines chosen for a new comment, and where its form is. */
  readonly draft?: { readonly place: Place; readonly anchor: Anchor };
  /** The next line that is chosen makes a range, as with Shift, which a touch screen lacks. */
  readonly isExtending: boolean;
  setExtending(isExtending: boolean): void;
  choose(file: ChangedFile, line: Line, side: Side, extend: boolean): void;
}

export const ReviewContext = createContext<Reviewing | undefined>(undefined);

/** The names of a review's drafts. A new comment's text outlives its form, which is open while lines are chosen. */
export const draftOf = {
  lines: (taskId: string) => `comment lines ${taskId}`,
  text: (taskId: string) => `comment text ${taskId}`,
  edit: (commentId: string) => `comment edit ${commentId}`,
};

export interface NewComment {
  readonly lines: Chosen;
  readonly body: string;
}

export function addComment(client: Client, taskId: string, { lines, body }: NewComment) {
  const { text: _, from: _from, ...place } = lines;
  return client.tasks.addComment(taskId, { ...place, body });
}

export function dropNewComment(taskId: string): void {
  for (const name of [draftOf.lines, draftOf.text]) drafts.set(name(taskId), undefined);
}
