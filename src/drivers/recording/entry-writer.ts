import type { AssistantBody, ToolCall } from "../../core/entries.ts";
import { type FileChanges, hasChanges } from "../../core/file-changes.ts";
import type { OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import type { Secrets } from "../../core/secrets/masking.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import { noUsage } from "../../core/usage.ts";
import { type CallOutcome, commitResult, commitResultWithFiles } from "../../loop/calls/commit-result.ts";
import { maxResultChars } from "../../loop/calls/invoke.ts";
import type { StepContext } from "../../loop/context.ts";
import { reviseResult } from "../../loop/listeners/revisions.ts";
import { askOutsideForAnswer } from "../../loop/missing-answer.ts";
import { verdictOn } from "../../loop/structured-output.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { capture } from "../../sandbox/checkpoints/capture/capture.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import { type AgentLink, putAgentLink } from "../../store/conversation/agent-links.ts";
import { clearIntent } from "../../store/conversation/intents.ts";
import type { Db } from "../../store/db/schema.ts";
import { turnKey } from "./before-turn.ts";
import { type CallGate, isCall, type ReportedCall, type ReportedText, type TurnEnd } from "./reports.ts";

const maxLateResultChars = 4000;

export interface RecordingOptions {
  readonly sandboxId: string;
  readonly link: Omit<AgentLink, "entryId">;
  /** Removes from a text the secrets that the agent was given. */
  hide(text: string): string;
  secrets(): Secrets;
  /** Without one, the agent never waits, and each checkpoint during its turn is approximate. */
  readonly gate?: CallGate;
}

/** Writes the entries of an outside agent's turn, each with the checkpoint that goes with it. */
export class EntryWriter {
  readonly #context: StepContext;
  readonly #options: RecordingOptions;
  #hasReplied = false;

  constructor(context: StepContext, options: RecordingOptions) {
    this.#context = context;
    this.#options = options;
  }

  clean(text: string): string {
    return wellFormed(this.#options.hide(text));
  }

  partOf({ part }: ReportedCall): ToolCall {
    const { id, name, input, title } = part;
    return {
      ...part,
      id: wellFormed(id),
      name: this.clean(name),
      input: this.clean(input),
      title: title && this.clean(title),
    };
  }

  appendReply(
    items: readonly (ReportedText | ReportedCall)[],
    along: (tx: Db, id: string) => Promise<void>,
  ): Promise<void> {
    const id = newId();
    this.#hasReplied = true;
    const write = async (tx: Db) => {
      await along(tx, id);
      await putAgentLink(tx, this.#context.journal.session.id, { ...this.#options.link, entryId: id });
    };
    return this.#context.journal.append([{ ...this.#replyOf(items), id }], { write });
  }

  async appendResult(open: OpenCall, call: ReportedCall, isCancelling: boolean): Promise<void> {
    const { text, isError } = await this.#resultOf(call);
    const status = !isError ? "ok" : isCancelling ? "interrupted" : "error";
    await this.#afterCall(call, (isExact) =>
      call.onlyReads
        ? commitResult(this.#context, open, { status, text })
        : this.#appendWithCheckpoint(open, { status, text }, isExact),
    );
  }

  #afterCall({ part }: ReportedCall, commit: (isExact: () => boolean) => Promise<void>): Promise<void> {
    return this.#options.gate?.afterCall(part.id, commit) ?? commit(() => false);
  }

  async appendCutOff(open: OpenCall, call: ReportedCall | undefined): Promise<void> {
    const printed = call && (await this.#resultOf(call)).text.trimEnd();
    const text = `The agent's turn ended before this call did. It may have done part of its work.${printed ? `\nIts output so far:\n${printed}` : ""}`;
    await this.#appendWithCheckpoint(open, { status: "interrupted", text });
  }

  async appendLateResult(call: ReportedCall): Promise<void> {
    const { text: result, isError } = await this.#resultOf(call);
    const { name, title, input } = this.partOf(call);
    const head = `The earlier call of ${name} (${clip(title ?? input, 200)}) has ${isError ? "failed" : "finished"}.`;
    await this.#afterCall(call, (isExact) =>
      this.#withCheckpoint((changes, write) => {
        // The checkpoint may have found a new `.env`.
        const text = `${head}\n${clip(this.clean(result), maxLateResultChars)}`.trimEnd();
        const approximate = !isExact() || undefined;
        return this.#context.journal.append([{ kind: "note", text, ...changes, approximate }], { write });
      }),
    );
  }

  /** Ends the turn. The agent's processes are gone by now, so this checkpoint is exact. */
  async appendEnd(texts: readonly ReportedText[], end: TurnEnd): Promise<void> {
    const { journal } = this.#context;
    const { link } = this.#options;
    const { status, finish, usage, isConfirmed, totalCostUsd: costUsd = link.costUsd } = end;
    const isFinished = status === "finished";
    const reply: AssistantBody = {
      ...this.#replyOf(texts),
      usage,
      finish,
      outside: isFinished ? "finished" : "unfinished",
    };
    const hasReply = isFinished || texts.length > 0;
    const missing = askOutsideForAnswer(this.#context, reply, { hasActed: this.#hasReplied });
    const after = isFinished ? (missing ?? (await verdictOn(this.#context, reply))) : [];
    if (status === "max_turns" || status === "stopped") after.push({ kind: "end", status });

    await this.#withCheckpoint((changes, writeFiles) => {
      const needsNote = hasChanges(changes) || usage.inputTokens > 0 || Boolean(usage.costUsd);
      const note = { kind: "note", text: "The agent's turn was cut short here.", usage } as const;
      const last = hasReply || needsNote ? { ...(hasReply ? reply : note), id: newId(), ...changes } : undefined;
      const entryId = (last ?? journal.entries.at(-1))?.id;
      // An agent that died, or was cancelled before it did anything, may not have saved the turn, so it is sent again.
      const knowsAll = hasReply || (isConfirmed && (needsNote || this.#hasReplied));
      const write = async (tx: Db) => {
        await writeFiles(tx);
        await clearIntent(tx, turnKey(journal));
        if (entryId && knowsAll) await putAgentLink(tx, journal.session.id, { ...link, costUsd, entryId });
      };
      return journal.append(last ? [last, ...after] : after, { write });
    });
  }

  #replyOf(items: readonly (ReportedText | ReportedCall)[]): AssistantBody {
    const parts = items.map((item) =>
      isCall(item) ? this.partOf(item) : { type: item.type, text: clip(this.clean(item.text), maxResultChars) },
    );
    const { model } = this.#context.journal.session.settings;
    return { kind: "assistant", model, parts, finish: "stop", usage: noUsage, outside: "unfinished" };
  }

  /** Extensions can change what is stored, though the agent has seen the result as it was. */
  #resultOf(call: ReportedCall) {
    const output = { text: clip(this.clean(call.result), maxResultChars), isError: call.hasFailed };
    return reviseResult(this.#context.listeners, { open: { call: this.partOf(call) }, args: call.args }, output);
  }

  /** The lock is held only for the checkpoint, so sessions that share the sandbox are not kept waiting for the agent. */
  async #appendWithCheckpoint(open: OpenCall, outcome: CallOutcome, isExact = () => true): Promise<void> {
    await using lock = await lockSandbox(this.#context.runtime, this.#options.sandboxId);
    const since = lock.sandbox.record.checkpointId;
    const draft = await capture(lock, { author: "session" });
    const approximate = !isExact() || undefined;
    await commitResultWithFiles(this.#context, open, { ...outcome, approximate }, { lock, since, draft });
  }

  async #withCheckpoint(
    append: (changes: FileChanges, write: (tx: Db) => Promise<void>) => Promise<void>,
  ): Promise<void> {
    await using lock = await lockSandbox(this.#context.runtime, this.#options.sandboxId);
    const before = await lock.checkpoint();
    const draft = await capture(lock, { author: "session" });
    const now = draft?.checkpoint ?? (await lock.checkpoint());
    const changes = changesBetween(lock.sandbox, before, now);
    (await SecretTracker.of(lock.sandbox)).see(now);
    await lock.commit({ draft }, (write) => append(changes, write));
  }
}
