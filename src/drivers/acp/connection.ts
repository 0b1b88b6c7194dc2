import {
  type ClientContext,
  type ContentBlock,
  client,
  type PermissionOptionKind,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
  type ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { PromptResponse } from "@agentclientprotocol/sdk/unstable";
import { TimeLimit } from "../../core/async/time-limit.ts";
import { Wakeup } from "../../core/async/wakeup.ts";
import { messageOf, OffshootError } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { clip, plural, wellFormed } from "../../core/text/text.ts";
import type { Program } from "../../exec/program.ts";
import { createTransport, type Launch } from "./transport.ts";

export const defaultTimeoutSeconds = 900;
const startTimeoutSeconds = 60;
/** How long an agent has to finish a cancelled turn, before its processes are ended. */
const cancelGraceMs = 2000;
const authRequired = RequestError.authRequired().code;

interface PermissionRequest {
  readonly kind: "permission";
  readonly call: ToolCallUpdate;
  /** Aborted once no answer is wanted any more: the agent has taken the request back, or its turn is over. */
  readonly withdrawn: AbortSignal;
  respond(allowed: boolean): void;
}

export type PromptEnd =
  | { readonly kind: "end"; readonly response?: PromptResponse; readonly wasCancelled: boolean }
  | { readonly kind: "failure"; readonly error: OffshootError };

/** What an agent does in a turn, in the order that it did it. */
export type AgentEvent =
  | { readonly kind: "update"; readonly update: SessionUpdate; readonly isCancelling: boolean }
  | PermissionRequest
  | PromptEnd;

export interface ConnectionOptions {
  readonly name: string;
  readonly launch: Launch;
  readonly timeoutSeconds?: number;
  /** Takes secrets out of what the agent printed. */
  hide(text: string): string;
}

/** An outside agent's process, for one turn: from its start, through one prompt, to its end. */
export class Connection implements AsyncDisposable {
  readonly agent: ClientContext;
  readonly #options: ConnectionOptions;
  readonly #program: Program;
  readonly #events: AgentEvent[] = [];
  readonly #unanswered = new Set<() => void>();
  readonly #wakeup = new Wakeup();
  #phase: "starting" | "working" | "cancelling" | "over" = "starting";
  #sessionId: string | undefined;
  #timer: TimeLimit | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
    const { program, stream } = createTransport(options.launch, () => this.#restartSilenceTimer());
    this.#program = program;
    this.agent = client({ name: "offshoot" })
      .onNotification("session/update", ({ params: { sessionId, update } }) => {
        // Until we prompt, there is no id to match. That drops the history which `session/load` plays back.
        if (sessionId === this.#sessionId)
          this.#add({ kind: "update", update, isCancelling: this.#phase === "cancelling" });
      })
      .onRequest("session/request_permission", ({ params, signal }) => this.#ask(params, signal))
      .connect(stream).agent;
  }

  async start(): Promise<void> {
    await this.#program.start();
    this.#restartSilenceTimer();
  }

  /** Starts the turn. `next` then returns its events, the last of which says how it ended. */
  prompt(sessionId: string, prompt: ContentBlock[]): void {
    this.#sessionId = sessionId;
    this.#phase = "working";
    this.#restartSilenceTimer();
    const end = (response?: PromptResponse) => {
      const wasCancelled = this.#phase === "cancelling";
      if (!wasCancelled && typeof response?.stopReason !== "string") throw new Error("its answer has no stop reason");
      return { kind: "end", response, wasCancelled } as const;
    };
    void this.agent
      .request("session/prompt", { sessionId, prompt })
      .then(end)
      .catch((cause) =>
        this.#phase === "cancelling" ? end() : { kind: "failure" as const, error: this.explain(cause) },
      )
      .then((ending) => {
        this.#add(ending);
        this.#enter("over");
      });
  }

  /** Returns the next event, or undefined if none has come. It waits until `deadline` at most, in Unix milliseconds. */
  async next(deadline?: number): Promise<AgentEvent | undefined> {
    if (this.#events.length === 0) await this.#wakeup.wait({ timeoutMs: deadline && deadline - Date.now() });
    return this.#events.shift();
  }

  /** Asks the agent to end its turn, and ends its processes if it does not. */
  cancel(): void {
    if (this.#phase === "starting") void this.#program.end();
    if (this.#phase !== "working") return;
    // If this cannot be sent, the prompt has failed too.
    this.agent.notify("session/cancel", { sessionId: this.#sessionId }).catch(() => {});
    this.#enter("cancelling");
    this.#timer = new TimeLimit(cancelGraceMs, () => void this.#program.end());
  }

  /** Explains to the user why a request failed. */
  explain(cause: unknown): OffshootError {
    if (cause instanceof OffshootError) return cause;
    const { name, hide } = this.#options;
    const { death, stderrTail } = this.#program;
    const isRefusal = cause instanceof RequestError;
    const data = isRefusal && cause.data ? ` ${JSON.stringify(cause.data)}` : "";
    const reason = hide(death ?? messageOf(cause) + data);
    const stderr = stderrTail ? `\nIts stderr ended with:\n${hide(stderrTail)}` : "";
    const hint =
      isRefusal && cause.code === authRequired
        ? "Sign in with the agent's own program, or set its API key. Then send another prompt."
        : phrase`What it did so far is kept. Send another prompt to continue, or choose another agent with ${option("agent")}.`;
    const message = `The agent '${name}' failed: ${clip(reason, 1000).replace(/\.?$/, ".")}${stderr}`;
    return new OffshootError("model_failed", wellFormed(message), hint, { cause });
  }

  /** Resolves when none of the agent's processes is left. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#enter("over");
    await this.#program.end();
  }

  #add(event: AgentEvent): void {
    if (this.#phase !== "over") this.#events.push(event);
    this.#wakeup.wake();
  }

  #enter(phase: "cancelling" | "over"): void {
    this.#phase = phase;
    this.#timer?.[Symbol.dispose]();
    for (const withdraw of this.#unanswered) withdraw();
  }

  /** Restarts the wait for the agent's next message. An agent that waits for our answer may be silent for any time. */
  #restartSilenceTimer(): void {
    if (this.#phase === "cancelling" || this.#phase === "over") return;
    this.#timer?.[Symbol.dispose]();
    if (this.#unanswered.size > 0) return;
    const { timeoutSeconds } = this.#options;
    const seconds = timeoutSeconds ?? (this.#phase === "starting" ? startTimeoutSeconds : defaultTimeoutSeconds);
    const giveUp = () => this.#program.fail(`it said nothing for ${plural(seconds, "second")}`);
    this.#timer = new TimeLimit(seconds * 1000, giveUp);
  }

  #ask({ toolCall, options }: RequestPermissionRequest, signal: AbortSignal): Promise<RequestPermissionResponse> {
    return new Promise((resolve) => {
      const withdrawn = new AbortController();
      const choose = (...kinds: PermissionOptionKind[]) => {
        const [option] = kinds.flatMap((kind) => options.filter((each) => each.kind === kind));
        resolve({ outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } });
        this.#unanswered.delete(withdraw);
        this.#restartSilenceTimer();
      };
      const withdraw = () => {
        withdrawn.abort();
        choose();
      };
      if (this.#phase !== "working") return withdraw();
      this.#unanswered.add(withdraw);
      this.#restartSilenceTimer();
      signal.addEventListener("abort", withdraw);
      const respond = (allowed: boolean) =>
        allowed ? choose("allow_once", "allow_always") : choose("reject_once", "reject_always");
      this.#add({ kind: "permission", call: toolCall, withdrawn: withdrawn.signal, respond });
    });
  }
}
