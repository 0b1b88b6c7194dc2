import assert from "node:assert";
import { crashPoint } from "../../core/crash-point.ts";
import { messageOf, OffshootError } from "../../core/errors.ts";
import { MaskingStream, type Secrets } from "../../core/secrets/masking.ts";
import { clip, plural } from "../../core/text/text.ts";
import type { SandboxAccess } from "../../sandbox/access.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { SecretTracker, secretsOf } from "../../sandbox/secrets/tracker.ts";
import { recordIntent } from "../../store/conversation/intents.ts";
import { packBlob, putBlobs } from "../../store/files/blobs.ts";
import { mediaTypeOf } from "../../tools/media/media-type.ts";
import type { ToolContext, ToolOutput } from "../../tools/tool.ts";
import { isUnrecordable, type StepContext } from "../context.ts";
import { aboutCall, reviseResult } from "../listeners/revisions.ts";
import { type CallOutcome, packLog } from "./commit-result.ts";
import { callContext, type RunnableCall } from "./plan-call.ts";

/** Built-in tools keep well below this limit by themselves. A user's own tool could otherwise fill any window. */
export const maxResultChars = 1_000_000;

export interface Invoked extends Pick<ToolOutput, "waitsOn"> {
  readonly outcome: CallOutcome;
  /** Call this once the outcome is stored, so that a hook which throws loses no result. */
  finishHooks(): Promise<unknown>;
}

/** Commits the call's intent, and then calls its tool. */
export async function invoke(
  context: StepContext,
  call: RunnableCall,
  files?: { sandbox: Sandbox; access: SandboxAccess },
): Promise<Invoked> {
  const { journal, signal, publish } = context;
  const { open, tool, args } = call;
  const secrets = await secretsDuring(context, call, files?.sandbox);
  signal.throwIfAborted();
  const intent = { checkpointId: files?.sandbox.record.checkpointId ?? null };
  await journal.transaction((tx) => recordIntent(tx, journal.session.id, open.key, intent));
  crashPoint("intent_recorded");
  const about = { callIndex: open.index, toolCallId: open.call.id };
  publish({ type: "tool_start", ...about, tool: tool.name, input: open.call.input });

  const live = new MaskingStream(secrets);
  const show = (delta: string) => delta && publish({ type: "tool_output", ...about, delta });
  const given = toolContext(context, call, files?.access, { secrets, onOutput: (text) => show(live.write(text)) });
  const startedAt = Date.now();
  let output: ToolOutput;
  let finishHooks: Invoked["finishHooks"];
  try {
    const returned = await context.tracer.inCall(open.index, () => tool.handler(args, given));
    output = typeof returned === "string" ? { text: returned } : returned;
    output = { ...output, text: secrets().mask(output.text) };
    const result = { toolResponse: output.text, data: output.data, isError: output.isError ?? false };
    const waits = output.waitsOn;
    const details = { ...aboutCall(call), result, durationMs: Date.now() - startedAt };
    finishHooks = async () => waits || context.emit("tool_returned", details);
  } catch (thrown) {
    if (thrown instanceof OffshootError && isUnrecordable(thrown)) throw thrown;
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    const [listener] = signal.aborted ? [] : context.listeners.listenersAt("tool_threw");
    const hook = listener?.({ ...aboutCall(call), error }, signal);
    const fallback = (await hook?.catch(() => undefined))?.fallbackContent;
    const text = error instanceof OffshootError ? `${error.message} ${error.hint}` : error.message;
    output = fallback === undefined ? { text: secrets().mask(text), isError: true } : { text: String(fallback) };
    finishHooks = async () => hook;
  }
  show(live.flush());
  crashPoint("tool_ran");
  if (!output.waitsOn) output = await reviseResult(context.listeners, call, output);

  const { attachments, dataIsOutput, usage, changes, waitsOn } = output;
  const text = secrets().mask(output.text);
  const log = output.keepLog && files ? await packLog(files.sandbox, open) : undefined;
  const status = !output.isError ? "ok" : signal.aborted ? "interrupted" : "error";
  const cut =
    text.length > maxResultChars ? `\n[Cut here. The whole result had ${plural(text.length, "character")}.]` : "";
  const remark = call.remark && !waitsOn ? `\n${call.remark}` : "";
  const data = secrets().maskJson(asStored(context, tool.name, output.data));
  return {
    outcome: {
      status,
      text: clip(text, maxResultChars) + cut + remark,
      attachments,
      data,
      dataIsOutput,
      usage,
      changes,
      log,
    },
    waitsOn,
    finishHooks,
  };
}

/** Returns a function that gives the secrets as they are at that moment of the call. */
async function secretsDuring({ runtime, journal }: StepContext, { args }: RunnableCall, sandbox: Sandbox | undefined) {
  if (!sandbox) {
    const secrets = await secretsOf(runtime, journal.session.sandboxId);
    return () => secrets;
  }
  const tracker = await SecretTracker.of(sandbox);
  const { command, path } = Object(args);
  for (const text of [command, path]) if (typeof text === "string") tracker.expect(text);
  return () => tracker.current();
}

/** The call has had its effect, so data that JSON cannot hold is left out, and the result is kept. */
function asStored({ runtime }: StepContext, tool: string, data: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify([data]))[0] ?? undefined;
  } catch (error) {
    runtime.caller.notify(`The data that ${tool} returned was not stored: ${messageOf(error)}`);
    return undefined;
  }
}

function toolContext(
  { journal, signal }: StepContext,
  { open }: RunnableCall,
  access: SandboxAccess | undefined,
  { secrets, onOutput }: { secrets: () => Secrets; onOutput: ToolContext["onOutput"] },
): ToolContext {
  return {
    signal,
    sessionId: journal.session.id,
    metadata: journal.session.settings.metadata ?? {},
    ...callContext(journal, open),
    idempotencyKey: open.key,
    hasSandbox: access !== undefined,
    get sandbox() {
      return access ?? assert.fail("This call has no sandbox.");
    },
    get secrets() {
      return secrets();
    },
    onOutput,
    async attach(name, bytes) {
      const { prepareAttachment } = await import("../../tools/attachments.ts");
      return prepareAttachment(name, mediaTypeOf(bytes) ? bytes : secrets().maskBytes(bytes), async (content) => {
        const blob = await packBlob(content);
        await journal.transaction((tx) => putBlobs(tx, [blob]));
        return blob.hash;
      });
    },
  };
}
