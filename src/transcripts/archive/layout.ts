// The export format, as docs/transcripts.md describes it. An export is anybody's file, so all of it is checked on the
// way in, and a field that is not named here is dropped both ways.
import { z } from "zod";
import type { EntryBody } from "../../core/entries.ts";
import { isErrorCode } from "../../core/errors.ts";
import { ownBranch } from "../../core/files.ts";
import { manifestMember } from "./head.ts";

export const formatName = "offshoot-session";
/** The version is raised only for a change that an older reader would get wrong. New optional fields need none. */
export const formatVersion = 1;

/** Git's hash functions, each with the length of an object id. */
export const hashes = new Map([
  ["sha1", 40],
  ["sha256", 64],
]);

/** The files in the tarball. */
export const members = {
  manifest: manifestMember,
  commits: "commits.bundle",
  nested: (hash: string) => `nested-${hash}.pack`,
  blob: (hash: string) => `blobs/${hash}`,
  checkpoints: "checkpoints.jsonl",
  entries: "entries.jsonl",
};

/** What a file of this size may unpack to. Deflate can make a thousand times as much. */
export const maxUnpackedBytes = (fileBytes: number): number => 16 * 1024 * 1024 + 100 * fileBytes;

const id = z.string().min(1).max(200);
const count = z.int().min(0);
const flag = z.literal(true).optional();
const commit = z.string().regex(/^(?:[0-9a-f]{40}|[0-9a-f]{64})$/);
const blob = z.string().regex(/^[0-9a-f]{64}$/);
/** This pattern keeps a ref from being an option or a file outside `refs/`. Git refuses other bad names itself. */
const ref = z.string().regex(/^refs\/[^\0\n]{1,1000}$/);
/** `paths.ts` has the rules, and a message for each. */
const path = z.string();

export const manifestSchema = z.object({
  format: z.literal(formatName),
  version: z.literal(formatVersion),
  writtenBy: z.string(),
  session: z.object({
    name: z.string(),
    title: z.string(),
    agent: z.string(),
    model: z.string(),
    thinking: z.string().optional(),
    contextWindow: z.int().positive().optional(),
    network: z.boolean().optional(),
    subfolder: z.string().optional(),
  }),
  entryCount: count,
  last: id.nullable(),
  undo: z.object({ last: id.nullable(), checkpoint: id.nullable() }).nullable(),
  labels: z.array(z.object({ name: z.string(), entry: id })).max(10_000),
  files: z
    .object({
      base: commit.nullable(),
      needs: z.array(commit),
      baseBranch: z.string().nullable(),
      checkpoint: id,
      /** The session was made from files, and belongs to no repository. */
      standalone: z.literal(true).optional(),
    })
    .nullable(),
});
export type Manifest = z.infer<typeof manifestSchema>;

const mode = z.int().min(0).max(0o7777);

const node = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["file", "link"]), mode, blob: blob.nullable(), pristine: flag, unstored: flag }),
  z.object({ kind: z.literal("folder"), mode }),
  z.object({ kind: z.literal("repository"), head: commit.nullable(), ref: ref.nullable() }),
  z.object({ kind: z.literal("ignored") }),
]);

export const changeSchema = z.object({ path, node: node.nullable() });

const version = z
  .string()
  .regex(/^(100644|100755|120000|160000) [0-9a-f]{40,64}$/)
  .optional();

/** A checkpoint's line follows its changes, which are against the checkpoint before it in the file. */
export const checkpointSchema = z.object({
  checkpoint: id,
  state: z.object({
    fresh: flag,
    head: commit.nullable(),
    ref: z.union([z.literal(ownBranch), ref]).nullable(),
    merging: z.object({ head: commit, message: z.string(), result: commit.optional() }).optional(),
    conflicts: z.array(path).optional(),
    openConflicts: z
      .array(z.object({ path, ancestor: version, ours: version, theirs: version, left: version, syncing: commit }))
      .optional(),
    skipWorktree: z.array(path).optional(),
    landed: z.object({ commit, as: commit }).optional(),
    inherited: z.array(z.object({ commit, branch: z.string().optional() })).optional(),
    spared: z.array(path).optional(),
    skipped: z.array(z.object({ path, reason: z.string(), unwritten: flag })).optional(),
  }),
});

const tokens = z.number().min(0);
const usage = z.object({
  inputTokens: tokens,
  outputTokens: tokens,
  cacheReadTokens: tokens,
  cacheWriteTokens: tokens,
  costUsd: z.number().nullable(),
});
const attachments = z
  .array(
    z.object({
      name: z.string(),
      mediaType: z.string(),
      blob,
      bytes: count,
      original: blob.optional(),
      pages: count.optional(),
    }),
  )
  .optional();
const text = z.string();
const metadata = z.record(z.string(), z.record(z.string(), z.json())).optional();
const aboutCall = { callIndex: count, tool: z.string() };

const part = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "reasoning"]), text, metadata }),
  z.object({ type: z.literal("tool_call"), id: text, name: text, input: text, title: text.optional(), metadata }),
]);

/** What only steers a run in progress is left out, since no imported run continues. */
const bodies = {
  user: z.object({
    text,
    attachments,
    feedback: z.array(text).optional(),
    messageId: text.optional(),
    rewritten: flag,
    forClient: flag,
  }),
  assistant: z.object({
    model: text,
    parts: z.array(part),
    finish: z.enum(["stop", "length", "refusal"]),
    usage,
    retryUsage: usage.optional(),
    metadata,
    byClient: flag,
    outside: z.enum(["unfinished", "finished"]).optional(),
  }),
  tool_result: z.object({
    ...aboutCall,
    status: z.enum(["ok", "error", "interrupted", "not_run"]),
    text,
    attachments,
    output: blob.optional(),
    data: z.unknown().optional(),
    dataIsOutput: flag,
    denial: z.object({ reason: text.optional() }).optional(),
    usage: usage.optional(),
    approximate: flag,
  }),
  question: z.object({ ...aboutCall, wants: z.enum(["approval", "answer"]), text }),
  approval: z.object({ ...aboutCall, passedOn: flag, byRule: flag }),
  note: z.object({ text, byHand: flag, repeated: flag, retry: flag, usage: usage.optional(), approximate: flag }),
  compaction: z.object({ text, keptFrom: count, resultBytes: count.optional(), cleared: flag, model: text, usage }),
  end: z.object({
    status: z.enum(["stopped", "failed", "max_turns", "max_cost"]),
    // A later version may know more ways to fail.
    error: z
      .object({ code: text.transform((code) => (isErrorCode(code) ? code : "internal")), message: text, hint: text })
      .optional(),
    cancelled: z.array(text).optional(),
    partialReply: text.optional(),
    usage: usage.optional(),
  }),
  custom: z.object({ customType: text, data: z.unknown().optional() }),
} satisfies Record<EntryBody["kind"], z.ZodObject>;

const head = {
  id,
  parent: id.nullable(),
  runId: id.nullable(),
  checkpoint: id.nullable(),
  changed: z.array(text),
  createdAt: count.max(8.64e15),
};
const entryOf = <Kind extends keyof typeof bodies>(kind: Kind) =>
  z.object({ kind: z.literal(kind), ...head, ...(bodies[kind].shape as (typeof bodies)[Kind]["shape"]) });

export const entrySchema = z.discriminatedUnion("kind", [
  entryOf("user"),
  entryOf("assistant"),
  entryOf("tool_result"),
  entryOf("question"),
  entryOf("approval"),
  entryOf("note"),
  entryOf("compaction"),
  entryOf("end"),
  entryOf("custom"),
]);
