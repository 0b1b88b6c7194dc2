// The chunks that bring a client's copy of a reply up to date. The protocol can add to a reply, or take back its last step.
import { isDeepStrictEqual } from "node:util";
import { isSettled, partsOf, reasoningId, type Step } from "./transcript.ts";
import { type Chunk, isToolPart, type Part, type ToolPart } from "./types.ts";

/** More of the step that the model is writing. */
export type Delta = { readonly delta: string } & (
  | { readonly type: "text" | "reasoning" }
  | { readonly type: "tool_input"; readonly toolCallId: string; readonly tool: string }
);

export class ChunkWriter {
  #chunks: Chunk[] = [];
  /** How many steps the client has. */
  #steps: number;
  /** The parts of its last step. */
  #shown: Part[];

  /** `parts` are what the client says that it has. They decide only what it is sent. */
  constructor(parts: readonly Part[], storedSteps: number) {
    const steps = parts.filter(({ type }) => type === "step-start").length;
    this.#steps = Math.min(steps, storedSteps + 1);
    this.#shown = parts.slice(parts.findLastIndex(({ type }) => type === "step-start") + 1);
    // What an earlier stream left open, this one cannot continue.
    if (steps === 0 || steps > storedSteps || this.#shown.some(isStreaming)) this.#reset();
  }

  take(): Chunk[] {
    return this.#chunks.splice(0);
  }

  /** Shows the stored steps, in the place of any deltas. */
  update(steps: readonly Step[]): void {
    for (const [index, step] of steps.entries()) {
      if (index + 1 < this.#steps) continue;
      if (index + 1 > this.#steps) this.#startStep();
      const parts = partsOf(step);
      if (!this.#shown.every((part, at) => canBecome(part, parts[at]))) this.#reset();
      for (const [at, part] of parts.entries()) this.#chunks.push(...chunksFor(this.#shown[at], part, this.#steps));
      this.#shown = parts;
    }
  }

  /** `steps` must have been shown. */
  write(steps: readonly Step[], delta: Delta): void {
    // An outside agent may speak while its calls run. Its entry will have those words.
    if (steps.at(-1)?.calls.some((call) => !isSettled(call))) return;
    if (this.#steps === steps.length) this.#startStep();
    if (delta.type === "tool_input") this.#writeInput(delta.toolCallId, delta.tool, delta.delta);
    else this.#writeWords(delta.type, delta.delta);
  }

  /** Takes back the deltas since the last of `steps`. */
  discard(steps: readonly Step[]): void {
    if (this.#steps > steps.length) this.#reset();
  }

  #writeInput(toolCallId: string, toolName: string, inputTextDelta: string): void {
    if (!this.#shown.some((part) => isToolPart(part) && part.toolCallId === toolCallId)) {
      this.#shown.push({ type: `tool-${toolName}`, toolCallId, state: "input-streaming" });
      this.#chunks.push({ type: "tool-input-start", toolCallId, toolName, providerExecuted: true });
    }
    this.#chunks.push({ type: "tool-input-delta", toolCallId, inputTextDelta });
  }

  #writeWords(type: "text" | "reasoning", delta: string): void {
    const id = idOfWords(type, this.#steps);
    const part = this.#shown.find((each) => each.type === type);
    if (part && "text" in part) part.text += delta;
    else {
      this.#shown.push({ type, text: delta, state: "streaming" });
      this.#chunks.push({ type: `${type}-start`, id });
    }
    this.#chunks.push({ type: `${type}-delta`, id, delta });
  }

  #startStep(): void {
    if (this.#steps++ > 0) this.#chunks.push({ type: "finish-step" });
    this.#chunks.push({ type: "start-step" });
    this.#shown = [];
  }

  #reset(): void {
    if (this.#shown.length > 0) this.#chunks.push({ type: "reset-step" });
    this.#shown = [];
  }
}

const idOfWords = (type: "text" | "reasoning", step: number) => (type === "text" ? `text-${step}` : reasoningId(step));

const isStreaming = (part: Part) => "state" in part && (part.state === "streaming" || part.state === "input-streaming");

function canBecome(from: Part, to: Part | undefined): boolean {
  if (from.type !== to?.type) return false;
  if ("text" in from && "text" in to) return isStreaming(from) ? to.text.startsWith(from.text) : to.text === from.text;
  if (!isToolPart(from) || !isToolPart(to)) return true;
  // No chunk removes an approval, or its reason.
  const losesApproval = (from.approval && !to.approval) || (from.approval?.reason && !to.approval?.reason);
  return from.toolCallId === to.toolCallId && !losesApproval;
}

function chunksFor(from: Part | undefined, to: Part, step: number): Chunk[] {
  if (isToolPart(to)) return isDeepStrictEqual(from, to) ? [] : chunksForCall(from as ToolPart | undefined, to);
  if (from && !isStreaming(from)) return [];
  if (to.type === "steering-message") return [to];
  if (to.type !== "text" && to.type !== "reasoning") return [];
  const id = idOfWords(to.type, step);
  const delta = to.text.slice(from && "text" in from ? from.text.length : 0);
  const chunks: Chunk[] = from ? [] : [{ type: `${to.type}-start`, id }];
  if (delta) chunks.push({ type: `${to.type}-delta`, id, delta });
  return [...chunks, { type: `${to.type}-end`, id }];
}

function chunksForCall(from: ToolPart | undefined, to: ToolPart): Chunk[] {
  const { toolCallId, input, providerExecuted, toolMetadata, approval } = to;
  const call = { toolCallId, providerExecuted, toolMetadata };
  const chunks: Chunk[] = [];
  if (!from || from.state === "input-streaming" || to.state === "input-available")
    chunks.push({ type: "tool-input-available", ...call, toolName: to.type.slice("tool-".length), input });
  if (approval) {
    const { id: approvalId, requestReason, approved, reason } = approval;
    if (from?.approval?.id !== approvalId || approved === undefined)
      chunks.push({ type: "tool-approval-request", toolCallId, approvalId, reason: requestReason });
    if (approved !== undefined && (from?.approval?.id !== approvalId || from.approval.approved !== approved))
      chunks.push({ type: "tool-approval-response", approvalId, approved, reason });
  }
  if (to.state === "output-available") chunks.push({ type: "tool-output-available", ...call, output: to.output });
  if (to.state === "output-error") chunks.push({ type: "tool-output-error", ...call, errorText: to.errorText });
  if (to.state === "output-denied") chunks.push({ type: "tool-output-denied", toolCallId });
  return chunks;
}
