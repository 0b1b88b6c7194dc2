import assert from "node:assert";
import { crashPoint } from "../core/crash-point.ts";
import { messageOf, OffshootError } from "../core/errors.ts";
import type { SandboxAccess } from "../sandbox/access.ts";
import { lockSandbox, readySandbox } from "../sandbox/acquire.ts";
import { ensureGitDir } from "../sandbox/checkouts/git-dir.ts";
import { capture, mendCheckout, save } from "../sandbox/checkpoints/capture.ts";
import { filesOf, loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { ensureFolder } from "../sandbox/folders/folder.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { packBlob, putBlobs } from "../store/blobs.ts";
import { recordIntent } from "../store/intents.ts";
import type { ToolContext, ToolOutput } from "../tools/tool.ts";
import { isUnrecordable, type StepContext } from "./context.ts";
import type { RunnableCall } from "./plan-call.ts";
import { appendResult, appendResultWithFiles, logOf, type Outcome } from "./results.ts";
import { accessTo } from "./sandbox-access.ts";

/** Runs one call: its intent is committed before it starts, and its result together with the files that it changed. */
export async function executeCall(context: StepContext, call: RunnableCall): Promise<void> {
  const { host, journal, signal } = context;
  const { sandboxId } = journal.session;
  if (!sandboxId || call.tool.files === "none") return appendResult(context, call.open, await invoke(context, call));
  if (call.tool.files !== "reads") return executeUnderLock(context, call, sandboxId);

  const sandbox = await readySandbox(host, sandboxId, signal);
  await ensureGitDir(sandbox.main, filesOf(await loadCheckpoint(sandbox), sandbox.main).state);
  const access = accessTo(context, sandbox, () => assert.fail("A tool that declares files: 'reads' cannot write."));
  await appendResult(context, call.open, await invoke(context, call, { sandbox, access }));
}

async function executeUnderLock(context: StepContext, call: RunnableCall, sandboxId: string): Promise<void> {
  const { host, signal } = context;
  await using lock = await lockSandbox(host, sandboxId, signal);
  await ensureFolder(lock, signal);
  const { sandbox } = lock;
  const before = await lock.checkpoint();
  for (const checkout of sandbox.checkouts) await mendCheckout(checkout, filesOf(before, checkout));

  const paths: string[] = [];
  const access = accessTo(context, sandbox, async (path) => {
    paths.push(path);
    await save(lock, { paths: [path], when: "before" });
  });
  const outcome = await invoke(context, call, { sandbox, access });

  // A tool that names its paths spares us a scan, unless a background command may be changing others.
  const writes = { paths, when: "after" } as const;
  const needsScan = call.tool.files === "any" || host.commands.hasBackground(sandboxId);
  if (needsScan && paths.length > 0) await save(lock, writes);
  const draft = capture(lock, needsScan ? undefined : writes);
  await appendResultWithFiles(context, call.open, outcome, { lock, since: before.id, draft });
}

async function invoke(
  context: StepContext,
  { open, tool, args }: RunnableCall,
  files?: { sandbox: Sandbox; access: SandboxAccess },
): Promise<Outcome> {
  const { journal, signal, emit } = context;
  signal.throwIfAborted();
  const intent = { checkpointId: files?.sandbox.record.checkpointId ?? null };
  await journal.transaction((tx) => recordIntent(tx, journal.session.id, open.key, intent));
  crashPoint("intent_recorded");
  emit({ type: "tool_start", callIndex: open.index, tool: tool.name, input: open.call.input });

  const toolContext: ToolContext = {
    signal,
    toolCallId: open.call.id,
    idempotencyKey: open.key,
    get sandbox() {
      return files?.access ?? assert.fail("A tool that declares files: 'none' has no sandbox.");
    },
    onOutput: (delta) => emit({ type: "tool_output", callIndex: open.index, delta }),
    async attach(name, bytes) {
      const { prepareAttachment } = await import("../tools/attachments.ts");
      return prepareAttachment(name, bytes, async (content) => {
        const blob = await packBlob(content);
        await journal.transaction((tx) => putBlobs(tx, [blob]));
        return blob.hash;
      });
    },
  };
  const output = await Promise.resolve()
    .then(() => tool.handler(args, toolContext))
    .then((result): ToolOutput => (typeof result === "string" ? { text: result } : result), outputOfError);
  crashPoint("tool_ran");

  const log = output.keepLog && files ? await logOf(files.sandbox, open) : undefined;
  const status = !output.isError ? "ok" : signal.aborted ? "interrupted" : "error";
  return { status, text: output.text, attachments: output.attachments, log };
}

function outputOfError(error: unknown): ToolOutput {
  if (!(error instanceof OffshootError)) return { text: messageOf(error), isError: true };
  if (isUnrecordable(error)) throw error;
  return { text: `${error.message} ${error.hint}`, isError: true };
}
