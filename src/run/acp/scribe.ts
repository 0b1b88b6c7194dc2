import type { ReportedCall } from "../../agents/acp/call.ts";
import type { TurnEnd } from "../../agents/acp/connection.ts";
import type { AssistantBody, ToolCall } from "../../core/entries.ts";
import type { OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import { clip, wellFormed } from "../../core/text.ts";
import { noUsage, type Usage } from "../../core/usage.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { capture } from "../../sandbox/checkpoints/capture.ts";
import { changedPaths } from "../../sandbox/checkpoints/checkpoint.ts";
import { type AgentLink, putAgentLink } from "../../store/agent-links.ts";
import type { Db } from "../../store/schema.ts";
import type { StepContext } from "../context.ts";
import { maxResultChars } from "../invoke.ts";
import type { NewEntry } from "../journal.ts";
import { verdictOn } from "../output.ts";
import { appendResult, appendResultWithFiles, type Outcome } from "../results.ts";
import { reviseResult } from "../revisions.ts";
import { isCall, type Words } from "./draft.ts";

const maxLateResultChars = 4000;

export interface ScribeOptions {
  readonly sandboxId: string;
  readonly link: Omit<AgentLink, "entryId">;
  hide(text: string): string;
}

/** Writes the entries of an outside agent's turn, each with the checkpoint that goes with it. */
export class Scribe {
  readonly #context: StepContext;
  readonly #options: ScribeOptions;
  #costUsd: number | undefined;

  constructor(context: StepContext, options: ScribeOptions) {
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

  /** What the agent says that its whole session has cost. */
  noteCost(totalUsd: number): void {
    this.#costUsd = totalUsd;
  }

  appendReply(items: readonly (Words | ReportedCall)[], along: (tx: Db, id: string) => Promise<void>): Promise<void> {
    const id = newId();
    const write = async (tx: Db) => {
      await along(tx, id);
      await putAgentLink(tx, this.#context.journal.session.id, { ...this.#options.link, entryId: id });
    };
    return this.#context.journal.append([{ ...this.#replyOf(items), id }], { write });
  }

  async appendResult(open: OpenCall, call: ReportedCall, isCancelling: boolean): Promise<void> {
    const { text, isError } = await this.#resultOf(call);
    const status = !isError ? "ok" : isCancelling ? "interrupted" : "error";
    if (call.onlyReads) await appendResult(this.#context, open, { status, text });
    else await this.#appendWithCheckpoint(open, { status, text, approximate: true });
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
    const text = `${head}\n${clip(result, maxLateResultChars)}`.trimEnd();
    await this.#withCheckpoint((changed, write) =>
      this.#context.journal.append([{ kind: "note", text, changed, approximate: true }], { write }),
    );
  }

  /** The agent's processes are gone by now, so this checkpoint is exact. Only a turn that it ended by itself ends the run. */
  async appendEnd(words: readonly Words[], end: TurnEnd): Promise<void> {
    const { journal } = this.#context;
    const response = end.kind === "end" ? end.response : undefined;
    const isWhole = end.kind === "end" && !end.wasCancelled && response?.stopReason !== "max_turn_requests";
    const usage = this.#usageOf(end);
    const finish =
      response?.stopReason === "max_tokens" ? "length" : response?.stopReason === "refusal" ? "refusal" : "stop";
    const reply = { ...this.#replyOf(words), usage, finish, outside: isWhole ? "finished" : "unfinished" } as const;
    const isOutOfTurns = response?.stopReason === "max_turn_requests";
    const after = isWhole
      ? await verdictOn(this.#context, reply)
      : isOutOfTurns
        ? [{ kind: "end", status: "max_turns" } as const]
        : [];

    await this.#withCheckpoint((changed, writeFiles) => {
      const id = newId();
      const hasNews = changed.length > 0 || usage.inputTokens > 0 || Boolean(usage.costUsd);
      const note = hasNews
        ? ({ kind: "note", text: "The agent's turn was cut short here.", usage } as const)
        : undefined;
      const last = isWhole || words.length > 0 ? reply : note;
      const entries: NewEntry[] = last ? [{ ...last, id, changed }] : [];
      // One that failed may not have saved all that it did, so it is told again of whatever follows its last reply.
      const entryId = last ? id : journal.entries.at(-1)?.id;
      const link = { ...this.#options.link, costUsd: this.#costUsd ?? this.#options.link.costUsd };
      const write = async (tx: Db) => {
        await writeFiles(tx);
        if (entryId && (response || last === reply)) await putAgentLink(tx, journal.session.id, { ...link, entryId });
      };
      return journal.append([...entries, ...after], { write });
    });
  }

  #replyOf(items: readonly (Words | ReportedCall)[]): AssistantBody {
    const parts = items.map((item) =>
      isCall(item) ? this.partOf(item) : { type: item.type, text: this.clean(clip(item.text, maxResultChars)) },
    );
    const { model } = this.#context.journal.session.settings;
    return { kind: "assistant", model, parts, finish: "stop", usage: noUsage, outside: "unfinished" };
  }

  /** Extensions can change what is stored, though the agent has seen the result as it was. */
  #resultOf(call: ReportedCall) {
    const output = { text: clip(this.clean(call.result), maxResultChars), isError: call.hasFailed };
    return reviseResult(this.#context.audience, { open: { call: this.partOf(call) }, args: call.args }, output);
  }

  #usageOf(end: TurnEnd): Usage {
    const reported = end.kind === "end" ? end.response?.usage : undefined;
    const count = (tokens: unknown) => (typeof tokens === "number" && tokens > 0 ? Math.round(tokens) : 0);
    const [cacheReadTokens, cacheWriteTokens] = [count(reported?.cachedReadTokens), count(reported?.cachedWriteTokens)];
    const [total, before] = [this.#costUsd, this.#options.link.costUsd];
    return {
      inputTokens: count(reported?.inputTokens) + cacheReadTokens + cacheWriteTokens,
      outputTokens: count(reported?.outputTokens),
      ...{ cacheReadTokens, cacheWriteTokens },
      // A total that has gone down was counted from nothing again.
      costUsd: total === undefined ? null : total < before ? total : total - before,
    };
  }

  /** The lock is held only for the checkpoint, so sessions that share the sandbox are not kept waiting for the agent. */
  async #appendWithCheckpoint(open: OpenCall, outcome: Outcome): Promise<void> {
    await using lock = await lockSandbox(this.#context.host, this.#options.sandboxId);
    const since = lock.sandbox.record.checkpointId;
    await appendResultWithFiles(this.#context, open, outcome, { lock, since, draft: await capture(lock) });
  }

  async #withCheckpoint(append: (changed: string[], write: (tx: Db) => Promise<void>) => Promise<void>): Promise<void> {
    await using lock = await lockSandbox(this.#context.host, this.#options.sandboxId);
    const draft = await capture(lock);
    const changed = draft ? changedPaths(lock.sandbox, await lock.checkpoint(), draft.checkpoint) : [];
    await lock.commit({ draft }, (write) => append(changed, write));
  }
}
