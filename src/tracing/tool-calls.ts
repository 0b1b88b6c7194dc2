import { type Context, type Span, trace } from "@opentelemetry/api";
import type { ToolCall, ToolResultBody } from "../core/entries.ts";
import { clipped } from "./content.ts";
import { markFailed, scopeOf, tracer } from "./tracer.ts";

/** A model can write anything in the place of a name, content included. */
const isToolName = (name: string): boolean => /^[\w.-]{1,128}$/.test(name);

/** The `execute_tool` spans of a run's latest reply, by each call's index. */
export class ToolCallSpans {
  readonly #parent: Context;
  readonly #open = new Map<number, Span>();
  #calls: readonly ToolCall[];

  constructor(parent: Context, calls: readonly ToolCall[]) {
    this.#parent = parent;
    this.#calls = calls;
  }

  expect(calls: readonly ToolCall[]): void {
    this.#calls = calls;
  }

  /** The call's span, which starts now unless it has already. */
  start(index: number): Span {
    const started = this.#open.get(index);
    if (started) return started;
    const { sessionId, withContent } = scopeOf(this.#parent);
    const { id, name = "", input = "" } = this.#calls[index] ?? {};
    const tool = isToolName(name) ? name : "unknown";
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.conversation.id": sessionId,
      "gen_ai.tool.name": tool,
      "gen_ai.tool.type": "function",
      "gen_ai.tool.call.id": id,
      "gen_ai.tool.call.arguments": withContent ? clipped(input) : undefined,
    };
    const span = tracer().startSpan(`execute_tool ${tool}`, { attributes }, this.#parent);
    this.#open.set(index, span);
    return span;
  }

  contextOf(index: number): Context {
    return trace.setSpan(this.#parent, this.start(index));
  }

  /** A call that was refused, or cut off in another process, gets a span of no length. */
  finish({ callIndex, status, text }: ToolResultBody): void {
    const span = this.start(callIndex);
    const scope = scopeOf(this.#parent);
    if (scope.withContent) span.setAttribute("gen_ai.tool.call.result", clipped(text));
    if (status !== "ok") markFailed(span, scope, status === "error" ? "tool_error" : status);
    this.end(callIndex);
  }

  end(index: number): void {
    this.#open.get(index)?.end();
    this.#open.delete(index);
  }

  endAll(): void {
    for (const index of this.#open.keys()) this.end(index);
  }
}
