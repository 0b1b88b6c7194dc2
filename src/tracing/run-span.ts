import { type Context, type Span, trace } from "@opentelemetry/api";
import type { Carried } from "../core/carried.ts";
import { type AssistantBody, callsOf, type EndBody, type Entry, type ToolCall } from "../core/entries.ts";
import { usageOf } from "../core/fold.ts";
import { modelIdOf } from "../core/model-references.ts";
import type { Settings } from "../core/settings.ts";
import { noUsage } from "../core/usage.ts";
import { modelAttributes, usageAttributes } from "./attributes.ts";
import { parentContextOf } from "./carrier.ts";
import { inputContent, outputContent } from "./content.ts";
import { ToolCallSpans } from "./tool-calls.ts";
import { markFailed, type SpanScope, tracer, withScope } from "./tracer.ts";

export interface TracedRun {
  readonly id: string;
  readonly carried: Carried | undefined;
  readonly settings: Settings;
  /** The calls of its latest reply, if it continues from one. */
  readonly calls: readonly ToolCall[];
}

/** `unfinished`: the run was left for another process. `discarded`: its prompt never reached the thread. */
export type RunStatus = "completed" | "waiting" | "unfinished" | "discarded" | EndBody["status"];

/** An `invoke_agent` span. It ends in the process that started it, so a run that waits or moves has several. */
export class RunSpan {
  readonly runId: string;
  readonly context: Context;
  readonly calls: ToolCallSpans;
  readonly #span: Span;
  readonly #scope: SpanScope;
  readonly #prompts: Entry[] = [];
  #reply: AssistantBody | undefined;
  #usage = noUsage;

  constructor({ id, carried, settings, calls }: TracedRun, scope: SpanScope) {
    const parent = withScope(parentContextOf(carried), scope);
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": settings.agent.name,
      "gen_ai.conversation.id": scope.sessionId,
      ...modelAttributes(modelIdOf(settings.model)),
      "offshoot.run.id": id,
    };
    this.runId = id;
    this.#scope = scope;
    this.#span = tracer().startSpan(`invoke_agent ${settings.agent.name}`, { attributes }, parent);
    this.context = trace.setSpan(parent, this.#span);
    this.calls = new ToolCallSpans(this.context, calls);
  }

  /** Spans are made from what was committed, in which secrets are masked and extensions have had their say. */
  record(entry: Entry): void {
    this.#usage = usageOf([entry], this.#usage);
    if (entry.kind === "user") this.#prompts.push(entry);
    if (entry.kind === "assistant") {
      this.#reply = entry;
      this.calls.expect(callsOf(entry));
    }
    if (entry.kind === "tool_result") this.calls.finish(entry);
    if (entry.kind === "question") this.calls.end(entry.callIndex);
    if (entry.kind === "end" && entry.error) markFailed(this.#span, this.#scope, entry.error.code, entry.error.message);
  }

  end(status: RunStatus): void {
    const [span, reply] = [this.#span, this.#reply];
    this.calls.endAll();
    span.setAttributes({ ...usageAttributes(this.#usage), "offshoot.run.status": status });
    // A function may have chosen another model than the settings name.
    if (reply) span.setAttributes(modelAttributes(reply.model));
    if (this.#scope.withContent && this.#prompts.length > 0) span.setAttributes(inputContent(this.#prompts));
    if (this.#scope.withContent && reply && status === "completed") span.setAttributes(outputContent(reply));
    span.end();
  }
}
