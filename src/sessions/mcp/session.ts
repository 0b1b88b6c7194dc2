import assert from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { onAbort } from "../../core/async/abort.ts";
import { ScopeStack } from "../../core/async/scope-stack.ts";
import type { Entry, ToolResultBody } from "../../core/entries.ts";
import { errorOf } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { type ClientCall, noteOutsideEdits, openCall } from "../../drivers/mcp/call.ts";
import type { StepContext } from "../../loop/context.ts";
import type { OnEvent } from "../../loop/events.ts";
import type { Journal } from "../../loop/journal.ts";
import { addToInbox } from "../../store/conversation/inbox.ts";
import { readSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { deleteMcpSession, putMcpSession } from "../../store/coordination/mcp-sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";
import { applyChoices, type Claim, type ServerChoices } from "./claim.ts";
import { type CleanUpResult, dropIfUnused, holdsWork, retire } from "./clean-up.ts";
import { claimFirstSession, type FirstClaim, startFolderOf } from "./first-claim.ts";
import { openingNote, PendingNotices } from "./notices.ts";
import { claimOrRefuse, sessionOnBranch } from "./switch.ts";

/** The session that an MCP server works on. Except for `session`, its methods must not be called concurrently. */
export class McpSession implements AsyncDisposable {
  /** The server started on a session in which an earlier server had left work. */
  readonly resumed: boolean;
  readonly #runtime: Runtime;
  readonly #choices: ServerChoices;
  #claim: Claim;
  #notices: PendingNotices;
  #journal: Journal | undefined;

  private constructor(runtime: Runtime, choices: ServerChoices, claim: FirstClaim, notices: PendingNotices) {
    this.#runtime = runtime;
    this.#choices = choices;
    this.#claim = claim;
    this.#notices = notices;
    this.resumed = claim.resumed;
  }

  static async open(runtime: Runtime, choices: ServerChoices): Promise<McpSession> {
    const claim = await claimFirstSession(runtime, choices);
    await applyChoices(runtime, claim, choices);
    return new McpSession(runtime, choices, claim, await PendingNotices.of(runtime.store.db, claim.session));
  }

  /** Reads the session as it is now. A person may have renamed or rewound it. */
  session(): Promise<SessionRecord> {
    return readSession(this.#runtime.store.db, this.#claim.session.id);
  }

  /** Has the loop run one of the built-in tools. Aborting `signal` stops it, as does a stop from any process. */
  async call(call: ClientCall, signal: AbortSignal, onEvent?: OnEvent): Promise<Entry<ToolResultBody>> {
    const runId = newId();
    const { id } = this.#claim.session;
    const { db } = this.#runtime.store;
    // Only this call is stopped: a person's message that is queued behind it must still arrive.
    const stop = () => void addToInbox(db, id, runId, { kind: "stop", keepQueued: true }).catch(() => {});
    await using listening = new ScopeStack();
    const start = async (context: StepContext) => {
      await openCall(context, runId, call);
      listening.use(onAbort(signal, stop));
    };
    const entries = await this.#advance(start, signal, onEvent);
    const ofCall = entries.slice(entries.findLastIndex(({ kind }) => kind === "assistant"));
    const error = ofCall.find((entry) => entry.kind === "end")?.error;
    if (error) throw errorOf(error);
    return ofCall.find((entry) => entry.kind === "tool_result") ?? assert.fail("Every call is given a result.");
  }

  /** Makes sure that an entry names the current files, which may have been edited by other means. */
  async checkpoint(signal: AbortSignal): Promise<void> {
    await this.#advance(async (context) => {
      await noteOutsideEdits(context);
      const { journal } = context;
      if (journal.entries.length === 0) await journal.append([{ kind: "note", runId: null, text: openingNote }]);
    }, signal);
  }

  /** Runs something that the client does to the session itself, and so needs no notice of. */
  async withoutNotices<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.#notices.collect(await this.session());
    const result = await work();
    await this.#notices.collect(await this.session(), { isByClient: true });
    return result;
  }

  /** Returns the notices that the client has not had yet. */
  async takeNotices(): Promise<string[]> {
    await this.#notices.collect(await this.session());
    return this.#notices.take();
  }

  /** Moves to that branch's session. Returns what became of the previous one, or undefined if they are the same. */
  async switchTo(branch: string): Promise<CleanUpResult | undefined> {
    const runtime = this.#runtime;
    const { db } = runtime.store;
    const from = await this.session();
    const to = await sessionOnBranch(runtime, from, branch);
    if (to.id === from.id) return undefined;
    const claim = await claimOrRefuse(runtime, to);
    await using _previous = this.#claim;
    this.#claim = claim;
    this.#notices = await PendingNotices.of(db, claim.session);
    await applyChoices(runtime, claim, this.#choices);
    const startFolder = startFolderOf(runtime);
    await putMcpSession(db, { sandboxId: sandboxIdOf(to), sessionId: to.id, startFolder, hasChanged: false });
    await runtime.commands.endBackground(sandboxIdOf(from));
    if (!(await holdsWork(runtime, from))) return await retire(runtime, from);
    await deleteMcpSession(db, sandboxIdOf(from));
    return "kept";
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await using claim = this.#claim;
    await this.#runtime.commands.endBackground(sandboxIdOf(claim.session));
    await dropIfUnused(this.#runtime, await this.session());
  }

  async #advance(work: (context: StepContext) => Promise<void>, signal: AbortSignal, onEvent?: OnEvent) {
    const runtime = this.#runtime;
    const { id } = this.#claim.session;
    await using lease = await this.#lease(signal);
    await runtime.runs.perform(id, lease, {
      onEvent,
      earlier: this.#journal,
      whenIdle: async (resources) => {
        const { session } = resources.journal;
        // A rewind by a person, in another process, could not end the commands of this one.
        if (this.#journal?.session.threadId !== session.threadId)
          await runtime.commands.endBackground(sandboxIdOf(session));
        this.#journal = resources.journal;
        await resources.loadExtensions(session.settings);
        await work(resources.contextFor(signal));
      },
    });
    return this.#journal?.entries ?? [];
  }

  /** No run can start under a claim, so whoever has the lease is doing something short, such as a merge. */
  async #lease(signal: AbortSignal): Promise<Lease> {
    for (;;) {
      signal.throwIfAborted();
      const lease = await this.#runtime.store.leases.tryAcquire(sessionResource(this.#claim.session.id));
      if (lease) return lease;
      await sleep(25);
    }
  }
}
