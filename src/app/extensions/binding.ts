// What extensions can do to the session that they serve.
import { setTimeout as sleep } from "node:timers/promises";
import { Serial } from "../../core/async/serial.ts";
import { OffshootError, refused, toFailure } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { Journal } from "../../loop/journal.ts";
import type { HeldSession } from "../../loop/listeners/listeners.ts";
import { acceptPrompt } from "../../runs/input/accept.ts";
import { prepareMessage } from "../../runs/input/message.ts";
import { holdSession } from "../../runs/leases.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import { agentShell } from "../../sandbox/folders/commands/shell.ts";
import { sandboxIdOf } from "../../sessions/find.ts";
import { entryViews } from "../../sessions/history/read.ts";
import { labelEntry } from "../../sessions/lifecycle/naming.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { readSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { defaultTimeoutSeconds } from "../../tools/bash.ts";
import type { EntryView } from "../../views/entry.ts";
import { ensure } from "../definitions/check.ts";
import type { CommandOutcome } from "../definitions/types.ts";

const maxCustomEntryBytes = 1024 * 1024;
const holderWaitMs = 2000;

export class SessionBinding {
  readonly sessionId: string;
  readonly cwd: string;
  /** Set while this process holds the session. */
  held: HeldSession | undefined;
  readonly #runtime: Runtime;
  readonly #leaving = new AbortController();
  readonly #runs = new Set<Promise<unknown>>();
  readonly #writes = new Serial();

  constructor(runtime: Runtime, sessionId: string, cwd: string) {
    this.#runtime = runtime;
    this.sessionId = sessionId;
    this.cwd = cwd;
  }

  /** Writes need not be awaited, so they are kept in order here, and all are done when a handler is. */
  get settled(): Promise<unknown> {
    return this.#writes.idle;
  }

  async entries(): Promise<EntryView[]> {
    await this.#writes.idle;
    return entryViews(this.#runtime, await readSession(this.#runtime.store.db, this.sessionId), {});
  }

  sendUserMessage(text: string, steer: boolean): Promise<void> {
    // Otherwise one that answers each end with a prompt would keep the session running, with its guards gone.
    const isLeaving = this.#leaving.signal.aborted;
    return this.#write(async (session) => {
      if (isLeaving) throw refused("The session is being left, so it takes no prompt.", "Use withSession.");
      // A run that is under way here continues with the prompt, so nothing needs to wait for it.
      const isUnattended = this.held?.takesInput;
      const message = await prepareMessage(this.#runtime, { text: String(text), isUnattended }, session.settings.agent);
      const row = await this.#runtime.store.transaction((tx) =>
        acceptPrompt(tx, session.id, message, { steer, source: "extension" }),
      );
      if (isUnattended && this.held?.takesInput) return;
      const run = this.#runtime.runs
        .attach(session, row, { signal: this.#leaving.signal })
        .result.catch((error: unknown) => this.#runtime.caller.notify(toFailure(error).message))
        .finally(() => this.#runs.delete(run));
      this.#runs.add(run);
    });
  }

  /** Stops the runs that extensions have started, even one that has not started yet, and lets them start no more. */
  async leave(): Promise<void> {
    this.#leaving.abort();
    await this.#writes.idle;
    await Promise.all(this.#runs);
  }

  appendEntry(customType: string, given: unknown): Promise<void> {
    ensure(
      typeof customType === "string" && customType,
      "appendEntry needs a type.",
      "Pass a name for this kind of entry first.",
    );
    // Copied now, since the caller may change it later.
    const json = JSON.stringify([given]);
    ensure(
      Buffer.byteLength(json) <= maxCustomEntryBytes,
      "That entry is over 1 MiB.",
      "Keep the data in a file, and its path in the entry.",
    );
    const entry = { kind: "custom", customType, data: JSON.parse(json)[0], runId: null } as const;
    return this.#write(async (session) => {
      const { store } = this.#runtime;
      // A run in this process may be just starting or just ending.
      for (const deadline = Date.now() + holderWaitMs; !this.held; await sleep(10)) {
        await using lease =
          Date.now() < deadline
            ? await store.leases.tryAcquire(sessionResource(session.id), { borrow: true })
            : await holdSession(this.#runtime, session);
        if (lease) return await (await Journal.open(store, session.id, lease)).append([entry]);
      }
      return this.held.journal.append([entry]);
    });
  }

  setLabel(ref: number | string, label: string): Promise<void> {
    return this.#write(async (session) => void (await labelEntry(this.#runtime, session, ref, String(label))));
  }

  async exec(command: string, signal: AbortSignal, timeoutMs = defaultTimeoutSeconds * 1000): Promise<CommandOutcome> {
    const session = await readSession(this.#runtime.store.db, this.sessionId);
    const sandbox = await readySandbox(this.#runtime, sandboxIdOf(session), signal);
    const shell = await agentShell(sandbox, { network: session.settings.network ?? true });
    const { exitCode, output } = await this.#runtime.commands.run(shell, command, { id: newId(), timeoutMs, signal });
    return { exitCode, output };
  }

  #write(work: (session: SessionRecord) => Promise<void>): Promise<void> {
    const written = this.#writes.run(async () => work(await readSession(this.#runtime.store.db, this.sessionId)));
    written.catch((error: unknown) => {
      this.#runtime.caller.notify(
        `An extension could not change the session: ${error instanceof OffshootError ? error.message : String(error)}`,
      );
    });
    return written;
  }
}
