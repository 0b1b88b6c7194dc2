// A session's files and its past.

import { z } from "zod";
import { CommonFields } from "../../../views/entry-fields.ts";
import { Count, component, Flag, Name, Ref, Warnings } from "../../routing/wire.ts";
import { Gate } from "./gate.ts";
import { Session } from "./sessions.ts";

const Paths = z.array(z.string()).readonly();

export const Rewind = z.strictObject({
  to: Ref.optional(),
  before: Ref.optional(),
  undo: z.literal(true).optional(),
  dry_run: z.boolean().optional(),
  confirmed: Paths.optional().describe("The overwrites of a dry run that the user has agreed to."),
  force: z
    .boolean()
    .optional()
    .describe(
      "In the user's own folder, also takes back a path that both they and the session changed. Without confirmed, it overwrites local files unasked.",
    ),
});
export type Rewind = z.output<typeof Rewind>;

export const Rewound = z.object({
  session: Session,
  seq: z.int().describe("The last entry that it now has."),
  changed: Paths,
  changed_local: Paths.describe("The outermost local (ignored) paths that it changed."),
  skipped: Paths.describe("Paths that differ from that moment, and were left as they are."),
  overwrites: Paths.describe(
    "In the user's own folder, the local paths that it overwrites or deletes. That needs confirmed or force.",
  ),
  warnings: Warnings.readonly(),
  selected_text: z.string().optional(),
});
export type Rewound = z.output<typeof Rewound>;

export const Restore = Rewind.pick({ dry_run: true, confirmed: true, force: true }).extend({ at: Ref });
export type Restore = z.output<typeof Restore>;

export const Restored = Rewound.omit({ seq: true, selected_text: true }).extend({
  previous_seq: z.int().describe("The entry that has the files as they were just before. Restoring it undoes this."),
});
export type Restored = z.output<typeof Restored>;

export const DiffQuery = z.object({
  at: Name.optional().describe("Take its files as of this entry."),
  since: Name.optional().describe("Compare with its files as of this entry."),
  entry: Name.optional().describe("Only what this one entry changed."),
  live: Flag.optional().describe("With since: add what a command that is still running has changed."),
  other: Name.optional().describe("What turns its files into this session's."),
});
export type DiffQuery = {
  at?: number | string;
  since?: number | string;
  entry?: number | string;
  other?: string;
  live?: boolean;
};

export const Diff = component("Diff", {
  files: z
    .array(
      z.object({
        path: z.string(),
        status: z.enum(["added", "modified", "deleted"]),
        additions: z.int().nullable().describe("Null for a binary file."),
        deletions: z.int().nullable(),
      }),
    )
    .readonly(),
  patch: z.string(),
  checkpoint: z.string().optional().describe("The one that the patch leads to. A merge takes it as reviewed."),
  conflicts: Paths.describe("Files whose conflicts are not settled."),
  left_out: z
    .array(z.object({ path: z.string(), reason: z.string() }))
    .readonly()
    .describe("What is in the folder and would not be merged."),
});
export type Diff = z.output<typeof Diff>;

export const DraftRequest = z.strictObject({
  kind: z
    .enum(["commit", "merge", "pull_request"])
    .describe("A commit describes the uncommitted work. The others describe all that is unmerged."),
  dir: Name.optional().describe("Of several checkouts, only the one in this folder."),
  plain: z.boolean().optional().describe("Ask no model, and give the message that is used by default."),
});
export type DraftRequest = z.output<typeof DraftRequest>;

export const MessageDraft = component("MessageDraft", {
  title: z.string(),
  body: z.string(),
  checkpoint: z.string().describe("The one that it describes. A merge takes it as reviewed."),
  files: z.int().describe("How many changed files it describes."),
  drafted: z.boolean().describe("False if it is made from the title and the changed files."),
  reason: z.string().optional().describe("Why no model drafted it."),
});
export type MessageDraft = z.output<typeof MessageDraft>;

export const Merge = Gate.extend({
  into: Name.optional(),
  squash: z.boolean().optional(),
  commit: z.boolean().optional().describe("False leaves the work staged."),
});
export type Merge = z.output<typeof Merge>;

export const Merged = z.object({
  commit: z.string().nullable(),
  files: Paths,
  into: z.string(),
  warnings: Warnings.readonly(),
});
export type Merged = z.output<typeof Merged>;

export const Sync = Gate.extend({ from: Name.optional() });
export type Sync = z.output<typeof Sync>;

export const Synced = z.object({ from: z.string(), commit: z.string(), files: Paths, conflicts: Paths });
export type Synced = z.output<typeof Synced>;

export const Resolve = z.strictObject({
  paths: z.array(Name).min(1).describe("A folder stands for the conflicts in it, and '.' for all."),
  take: z.enum(["session", "base"]).optional(),
  text: z.string().optional().describe("In place of take: the whole text that the one file in paths is to have."),
  reviewed: Name.optional().describe(
    "The checkpoint at which they were shown. A file that has changed since is refused.",
  ),
});
export type Resolve = z.output<typeof Resolve>;

export const ConflictQuery = z.object({ path: Name.describe("One of the conflicts of its diff.") });

export const ConflictVersion = component("ConflictVersion", {
  kind: z
    .enum(["text", "binary", "large", "link", "submodule", "absent"])
    .describe("Binary is anything but UTF-8 text, and large is over 1 MiB."),
  bytes: z.int().optional(),
  text: z.string().optional().describe("A text, a link's target or a submodule's commit."),
});
export type ConflictVersion = z.output<typeof ConflictVersion>;

export const ConflictedFile = z.object({
  path: z.string(),
  checkpoint: z.string().describe("To be sent back as reviewed."),
  now: ConflictVersion,
  sides: z
    .object({ session: ConflictVersion, base: ConflictVersion })
    .nullable()
    .describe("Null if git no longer knows them."),
  parts: z
    .array(z.union([z.object({ merged: z.string() }), z.object({ session: z.string(), base: z.string() })]))
    .readonly()
    .nullable()
    .describe("The file in order: what git merged, and the sides of each conflict. Null without complete markers."),
});
export type ConflictedFile = z.output<typeof ConflictedFile>;

export const Resolved = z.object({ resolved: Paths, conflicts: Paths.describe("Those that are left.") });
export type Resolved = z.output<typeof Resolved>;

export const FilesQuery = z.object({ at: Name.optional().describe("As of this entry; by default, as of now.") });

export const ListFilesQuery = FilesQuery.extend({
  under: Name.optional().describe("Only what is below this folder. Of an ignored one, what is directly in it."),
  ignored: Flag.optional().describe("Add the outermost ignored paths."),
});
export type ListFilesQuery = { at?: number | string; under?: string; ignored?: boolean };

export const Files = z.object({ files: Paths.describe("In order. An ignored folder is one item, which ends in /.") });
export type Files = z.output<typeof Files>;

const Attempt = z.object({
  from_seq: z.int(),
  to_seq: z.int(),
  entry_id: z.string(),
  title: z.string(),
  by_hand: z.literal(true).optional().describe("It holds edits by hand."),
});

export const Tree = z
  .object({
    session: Session,
    attempts: z.array(Attempt).describe("What rewinds left behind."),
    get forks() {
      return z.array(Tree);
    },
  })
  .meta({ id: "Tree" });
export type Tree = z.output<typeof Tree>;

export const SearchQuery = z.object({ q: z.string().max(10_000), limit: Count.min(1).max(1000).default(50) });

export const SearchHit = z.object({
  session_id: z.string(),
  session_name: z.string(),
  entry_id: z.string(),
  seq: z.int(),
  kind: CommonFields.shape.kind,
  snippet: z.string(),
  abandoned: z.boolean().describe("It is in an attempt that a rewind left behind."),
});
export type SearchHit = z.output<typeof SearchHit>;

export const FoundSession = Session.extend({
  search_hit: SearchHit.optional().describe("With search_query: the entry that holds most of its words."),
});
export type FoundSession = z.output<typeof FoundSession>;
