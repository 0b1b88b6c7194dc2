// A session's thread and its sandbox may each be new, continued or forked.
import { badInput, checkOneOf, noSuch } from "../../core/errors.ts";
import { type SandboxShutdown, sandboxShutdowns } from "../../core/settings.ts";
import { wellFormed } from "../../core/text/text.ts";
import { freeThreadId } from "../../store/conversation/removed-threads.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import { findThread } from "../../store/conversation/threads.ts";
import type { WithStore } from "../../store/store.ts";
import type { CheckoutOptions } from "./plan-files.ts";

export type ThreadMode =
  | { readonly mode: "new"; readonly threadId?: string }
  | { readonly mode: "continue" | "fork"; readonly threadId: string };

export type SandboxMode =
  { readonly mode: "new" } | { readonly mode: "continue" | "fork" | "inherit"; readonly sandboxId: string };

export interface Modes {
  readonly thread?: ThreadMode;
  readonly sandbox?: SandboxMode;
  readonly sandboxShutdown?: SandboxShutdown;
}

/** Programs in plain JavaScript pass these too, so the types alone are not enough. */
export function checkModeNames({ thread, sandbox, sandboxShutdown }: Modes): void {
  if (thread) checkOneOf("thread.mode", thread.mode, ["new", "continue", "fork"]);
  if (sandbox) checkOneOf("sandbox.mode", sandbox.mode, ["new", "continue", "fork", "inherit"]);
  if (sandboxShutdown !== undefined) checkOneOf("sandboxShutdown", sandboxShutdown, sandboxShutdowns);
}

export const isId = (id: unknown): boolean =>
  typeof id === "string" && id.length > 0 && id.length <= 200 && id === wellFormed(id);

export function checkModes(options: Modes & CheckoutOptions & { readonly files?: unknown }, repo: string | null): void {
  const { thread, sandbox, base, pr, withChanges, here } = options;
  const wantsCheckout = base !== undefined || pr !== undefined || withChanges || here;
  checkModeNames(options);
  if (thread && (thread.mode !== "new" || thread.threadId !== undefined) && !isId(thread.threadId)) {
    const message = `thread.mode '${thread.mode}' needs a threadId of 1 to 200 characters.`;
    throw badInput(message, "Pass a session's threadId.");
  }
  if (options.files !== undefined) {
    if (repo === null && !wantsCheckout && (sandbox?.mode ?? "new") === "new") return;
    const hint = "Leave out files; or leave out repo, base, pr, withChanges, here and sandbox.";
    throw badInput("A session starts from files, from a repository or from a sandbox, and from only one.", hint);
  }
  if (sandbox && sandbox.mode !== "new") {
    const mode = `sandbox.mode '${sandbox.mode}'`;
    if (!isId(sandbox.sandboxId))
      throw badInput(`${mode} needs a sandboxId.`, "Pass the sandboxId of a session that has files.");
    const message = `base, withChanges and here are for a new sandbox, not for ${mode}.`;
    if (wantsCheckout) throw badInput(message, "Leave them out, or leave out sandbox.");
  } else if (repo === null && (sandbox || wantsCheckout))
    throw badInput("A new sandbox needs a repository.", "Pass its path as repo, or pass files.");
}

/** The thread to continue or fork, and the session that is on it now. A session's id or name stands for its thread. */
export async function findSourceThread({ store }: WithStore, { mode, threadId }: ThreadMode) {
  const { db } = store;
  if (threadId === undefined) return undefined;
  await freeThreadId(store, threadId);
  const named =
    mode === "new"
      ? undefined
      : ((await getSession(db, { id: threadId })) ?? (await getSession(db, { name: threadId })));
  const thread = (await findThread(db, threadId)) ?? (named && (await findThread(db, named.threadId)));
  if (mode === "new" && thread)
    throw badInput(`There is already a thread '${threadId}'.`, "Choose another id, or use mode 'continue'.");
  if (mode === "new") return undefined;
  if (!thread) throw noSuch("thread", threadId, "Pass a session's threadId.");
  const session = await getSession(db, { id: thread.sessionId });
  if (mode === "continue" && session?.threadId !== thread.id) {
    throw badInput(
      `The thread '${threadId}' was left behind by a rewind or a removal.`,
      "Use mode 'fork' to continue from it.",
    );
  }
  return { ...thread, owner: session };
}
