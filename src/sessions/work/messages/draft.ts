// Messages that a model drafts. A draft is only ever handed to a person, who may then give it as the message.
import { badInput, toFailure } from "../../../core/errors.ts";
import type { LoopRuntime } from "../../../loop/context.ts";
import { loadCheckpoint } from "../../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../../sandbox/checkpoints/sandbox.ts";
import { emptyTree } from "../../../sandbox/merging/commits.ts";
import { secretsOf } from "../../../sandbox/secrets/tracker.ts";
import type { SessionRecord } from "../../../store/conversation/sessions.ts";
import { readEntries } from "../../../store/conversation/threads.ts";
import { currentSandbox } from "../../files/files-now.ts";
import { rangeOf, rangesOfWork, type WorkRange } from "../diff.ts";
import { checkHasBranch } from "../gate.ts";
import { type Owner, ownerOf } from "../owner.ts";
import { workIn } from "../saved-work.ts";
import { changedFiles, listByKind } from "./changed-files.ts";
import { commitMessage, type Message, parseMessage, pullRequestMessage, titleOfWork } from "./plain.ts";
import { promptsIn, promptsSince } from "./prompts.ts";

export const draftKinds = ["commit", "merge", "pull_request"] as const;

export interface DraftOptions {
  /** `commit` describes the uncommitted work. `merge`, as a commit, and `pull_request` describe all that is unmerged. */
  readonly kind: (typeof draftKinds)[number];
  /** Of several checkouts, describes only the one in this folder. */
  readonly dir?: string;
  /** Asks no model, and gives the message that is made from the title and the changed files. */
  readonly plain?: boolean;
  readonly signal?: AbortSignal;
}

export interface MessageDraft extends Message {
  /** The checkpoint that it describes. A commit or a merge that is given it as `reviewed` takes no later work. */
  readonly checkpoint: string;
  /** How many changed files it describes. */
  readonly files: number;
  /** False if it is the plain message. */
  readonly drafted: boolean;
  /** Why it is the plain message, unless that was asked for. */
  readonly reason?: string;
}

export async function draftMessage(
  runtime: LoopRuntime,
  session: SessionRecord,
  options: DraftOptions,
): Promise<MessageDraft> {
  const sandbox = await currentSandbox(runtime, session);
  return draftFor(runtime, { owner: ownerOf(session), sandbox, sessions: [session] }, options);
}

export interface DraftSource {
  readonly owner: Owner;
  readonly sandbox: Sandbox;
  /** The sessions that did the work. The last one's model is asked. */
  readonly sessions: readonly SessionRecord[];
}

/** Reads one checkpoint and holds no lock, so the work can go on while the model answers. */
export async function draftFor(
  runtime: LoopRuntime,
  { owner, sandbox, sessions }: DraftSource,
  { kind, dir, plain, signal }: DraftOptions,
): Promise<MessageDraft> {
  if (!draftKinds.includes(kind))
    throw badInput(`There is no draft of the kind '${kind}'.`, `Give one of ${draftKinds.join(", ")}.`);
  checkHasBranch(owner, sandbox);
  const all = await (kind === "commit" ? uncommittedRanges(sandbox) : rangesOfWork(sandbox));
  const chosen = all.filter(({ work }) => dir === undefined || work.checkout.record.dir === dir);
  const secrets = await secretsOf(runtime, owner.sandboxId);
  const changes = await Promise.all(chosen.map(({ git, from, to }) => changedFiles(git, from, to, secrets)));
  const ranges = chosen.filter((_, index) => changes[index]?.length);
  const work = (ranges[0] ?? chosen[0])?.work;
  if (!work)
    throw badInput(`${owner.name} has no checkout in '${dir}'.`, "Name a checkout's folder, as its diff does.");

  const files = changes.flat();
  const { head, landed, merging } = work.files.state;
  const since = kind === "commit" ? head : landed?.commit;
  const title = await titleOfWork(owner, work, files, since);
  const about = { checkpoint: sandbox.record.checkpointId, files: files.length, drafted: false };
  if (kind === "commit" && merging?.message)
    return { ...parseMessage(merging.message), ...about, reason: "This commit finishes a merge." };
  const fallback = { ...(kind === "pull_request" ? pullRequestMessage : commitMessage)(title, files), ...about };
  const session = sessions.at(-1);
  if (plain) return fallback;
  if (files.length === 0) return { ...fallback, reason: "There are no changes to describe." };
  if (!session) return { ...fallback, reason: `${owner.name} has no session left whose model could be asked.` };

  const threads = await Promise.all(sessions.map(({ threadId }) => readEntries(runtime.store.db, threadId)));
  const prompts = (await promptsSince(threads.flatMap(promptsIn), work, since)).map(({ text }) => text);
  const form = kind === "pull_request" ? kind : "commit";
  const material = { ranges, files: listByKind(files), prompts, withTemplate: form === "pull_request" };
  try {
    const { askForMessage } = await import("./ask.ts");
    return { ...(await askForMessage(runtime, { session, form, material, secrets, signal })), ...about, drafted: true };
  } catch (error) {
    signal?.throwIfAborted();
    return { ...fallback, reason: toFailure(error).message };
  }
}

async function uncommittedRanges(sandbox: Sandbox): Promise<WorkRange[]> {
  const ranges: WorkRange[] = [];
  for (const checkout of sandbox.checkouts) {
    const work = await workIn(await loadCheckpoint(sandbox), checkout);
    const from = work.files.state.head ?? (await emptyTree(checkout));
    ranges.push({ ...(await rangeOf(checkout, from, work.tree)), work });
  }
  return ranges;
}
