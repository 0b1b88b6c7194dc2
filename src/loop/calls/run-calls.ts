import assert from "node:assert";
import { check } from "../../core/schema.ts";
import { lockSandbox, readySandbox } from "../../sandbox/acquire.ts";
import { capture, repairCheckout, save } from "../../sandbox/checkpoints/capture/capture.ts";
import { type Draft, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { ensureGitDir } from "../../sandbox/git/git-dir.ts";
import { isUnrecordable, type StepContext } from "../context.ts";
import { reviseCall } from "../listeners/revisions.ts";
import { noteEditsByHand } from "../notes/edit-notes.ts";
import { appendQuestion, commitResult, commitResultWithFiles, resultOf } from "./commit-result.ts";
import { type Invoked, invoke } from "./invoke.ts";
import type { RunnableCall } from "./plan-call.ts";
import { accessTo } from "./sandbox-access.ts";

/** Runs one call if its listeners let it. Its result commits together with the files that it changed. */
export async function executeCall(context: StepContext, planned: RunnableCall): Promise<void> {
  const { open, tool } = planned;
  const { input, refusal } = await reviseCall(context.listeners, planned);
  if (refusal) return commitResult(context, open, { status: "not_run", text: refusal });
  const args = input === planned.args ? { value: input } : await check(tool.schema, input, "arguments");
  if (args.problems !== undefined) {
    const text = `The call was not run: a hook changed its arguments to ones that are invalid.\n${args.problems}`;
    return commitResult(context, open, { status: "error", text });
  }

  const call = { ...planned, args: args.value };
  const { sandboxId } = context.journal.session;
  const changesFiles = sandboxId && tool.files !== "none" && tool.files !== "reads";
  const invoked = changesFiles ? await executeUnderLock(context, call, sandboxId) : await executeFreely(context, call);
  await invoked.afterwards();
}

async function executeFreely(context: StepContext, call: RunnableCall): Promise<Invoked> {
  const { host, journal, signal } = context;
  const { sandboxId } = journal.session;
  const sandbox = sandboxId && call.tool.files === "reads" ? await readySandbox(host, sandboxId, signal) : undefined;
  if (sandbox)
    for (const checkout of sandbox.checkouts)
      await ensureGitDir(checkout, filesOf(await loadCheckpoint(sandbox), checkout).state);
  const cannotWrite = () => assert.fail("A tool that declares files: 'reads' cannot write.");
  const invoked = await invoke(context, call, sandbox && { sandbox, access: accessTo(context, sandbox, cannotWrite) });
  const { outcome, waitsOn } = invoked;
  if (waitsOn) await appendQuestion(context, call.open, { ...waitsOn, text: outcome.text });
  else await commitResult(context, call.open, outcome);
  return invoked;
}

async function executeUnderLock(context: StepContext, call: RunnableCall, sandboxId: string): Promise<Invoked> {
  const { host, journal, signal } = context;
  await using lock = await lockSandbox(host, sandboxId, signal);
  await ensureFolder(lock, signal);
  const { sandbox } = lock;
  // A tool that names its paths spares us a scan, unless a background command may be changing others.
  const mayChangeAny = () => call.tool.files === "any" || host.commands.hasBackground(sandboxId);
  // In the user's own folder, what they have changed since the last call must not be taken for this call's doing.
  const before = sandbox.record.here && mayChangeAny() ? await save(lock) : await lock.checkpoint();
  for (const checkout of sandbox.checkouts) await repairCheckout(checkout, filesOf(before, checkout));
  await noteEditsByHand(journal, lock.sandbox);

  const paths: string[] = [];
  let since = before.id;
  const access = accessTo(context, sandbox, async (path) => {
    if (paths.includes(path)) return;
    paths.push(path);
    const found = await save(lock, { paths: [path] });
    // A tool that also runs commands may have changed the file itself.
    if (call.tool.files !== "any" && (await noteEditsByHand(journal, lock.sandbox))) since = found.id;
  });
  const invoked = await invoke(context, call, { sandbox, access });

  const needsScan = mayChangeAny();
  using _ = needsScan
    ? context.earlyReply?.duringCheckpoint(context, sandbox, resultOf(call.open, invoked.outcome))
    : undefined;
  let draft: Draft | undefined;
  try {
    draft = await capture(lock, { paths: needsScan ? undefined : paths, author: "session" });
  } catch (error) {
    // The run cannot go on without checkpoints, but the call did finish, and the model must not be told otherwise.
    if (!isUnrecordable(error)) await commitResult(context, call.open, invoked.outcome);
    throw error;
  }
  await commitResultWithFiles(context, call.open, invoked.outcome, { lock, since, draft });
  return invoked;
}
