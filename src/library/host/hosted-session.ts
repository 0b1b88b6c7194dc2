import type { Content } from "../../app/definitions/types.ts";
import type { Scope } from "../../app/scope.ts";
import type { Infer, Schema } from "../../core/schema.ts";
import { noUsage } from "../../core/usage.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { PromptOptions } from "../options.ts";
import { type Result, Session } from "../session.ts";

/** Runs the command that `text` names, if an extension has registered it. */
type TryCommand = (text: string) => Promise<boolean>;

/** A host's current session. */
export class HostedSession extends Session {
  readonly #tryCommand: TryCommand;
  readonly #leaving = new AbortController();
  readonly #prompts = new Set<Promise<unknown>>();

  /** @internal */
  constructor(scope: Scope, record: SessionRecord, tryCommand: TryCommand) {
    super(scope, record);
    this.#tryCommand = tryCommand;
  }

  /** A prompt of `/name …` runs that command of an extension's instead, and its result has no run. */
  override async prompt<Output extends Schema = Schema>(
    content: Content,
    options: PromptOptions<Output> = {},
  ): Promise<Result<Infer<Output>>> {
    if (typeof content === "string" && content.startsWith("/")) {
      const session = await this.info(); // Read first, since the command may do away with it.
      const result = {
        session,
        runId: null,
        status: "completed",
        text: "",
        usage: noUsage,
        output: undefined,
      } as const;
      if (await this.#tryCommand(content)) return result;
    }
    if (this.#leaving.signal.aborted) return super.prompt(content, options);
    const signal = options.signal ? AbortSignal.any([options.signal, this.#leaving.signal]) : this.#leaving.signal;
    const result = super.prompt(content, { ...options, signal });
    this.#prompts.add(result);
    return result.finally(() => this.#prompts.delete(result));
  }

  async getUserMessagesForForking(): Promise<{ entryId: string; text: string }[]> {
    return (await this.entries()).flatMap(({ kind, id, text }) => (kind === "user" ? [{ entryId: id, text }] : []));
  }

  /**
   * Stops the prompts that were sent through this handle, even one that has not been stored yet.
   * @internal
   */
  async leave(): Promise<void> {
    this.#leaving.abort();
    await Promise.allSettled(this.#prompts);
  }
}
