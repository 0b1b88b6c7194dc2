import { OffshootError, toFailure } from "../../core/errors.ts";
import type { TemplatePart } from "../../core/inbox.ts";
import { plural } from "../../core/text/text.ts";
import type { Content, Entry, HostedSession, PromptOptions, SessionInfo } from "../../index.ts";
import { loadHighlighting } from "./draw/code.ts";
import { failureRows, headingRow, noteRow } from "./draw/reports.ts";
import type { Dialogs } from "./input/dialogs.ts";
import { questionFor, settle } from "./questions.ts";
import type { Transcript } from "./transcript.ts";

const shownEntries = 200;
const pollMs = 500;

export interface ConversationOptions {
  readonly transcript: Transcript;
  readonly dialogs: Dialogs;
  /** A message with the files and images that it names. */
  contentOf(text: string, signal: AbortSignal): Promise<Content>;
  handBack(texts: readonly string[]): void;
  /** Puts text in the editor as a message, even if it looks like a command. */
  keepMessage(text: string): void;
  changed(): void;
}

/** The chat's view of one session: it follows the session's events, and sends the user's messages. */
export class Conversation {
  readonly session: HostedSession;
  info: SessionInfo | undefined;
  context: { readonly tokens: number; readonly window: number | null } | undefined;
  /** Messages that have been sent, and that the model has not yet seen. */
  pending: { readonly text: string; readonly steers: boolean }[] = [];
  isStopping = false;
  readonly #options: ConversationOptions;
  readonly #leaving = new AbortController();
  readonly #inFlight = new Set<Promise<unknown>>();
  #stop = new AbortController();
  /** Each message waits for this promise, so that messages are stored in the order in which they were sent. */
  #lastStored: Promise<unknown> = Promise.resolve();
  #onEntry: (() => void)[] = [];
  #seq = 0;
  #question: { readonly entry: Entry; readonly withdraw: AbortController } | undefined;
  #refreshes = 0;
  #poll: NodeJS.Timeout | undefined;

  constructor(session: HostedSession, options: ConversationOptions) {
    this.session = session;
    this.#options = options;
  }

  get isRunning(): boolean {
    return this.#inFlight.size > 0 || this.info?.status === "running";
  }

  get #hasLeft(): boolean {
    return this.#leaving.signal.aborted;
  }

  /** Shows the session's history and status, and follows its events from there. */
  async open({ withHistory = true } = {}): Promise<void> {
    const { transcript } = this.#options;
    const entries = await this.session.entries({ last: shownEntries });
    const info = await this.session.info();
    this.#seq = entries.at(-1)?.seq ?? 0;
    if (withHistory) {
      if (entries.length > 0) await loadHighlighting();
      transcript.print([headingRow(info)]);
      const earlier = (entries[0]?.seq ?? 1) - 1;
      const rest = `${plural(earlier, "earlier entry", "earlier entries")}: 'offshoot show ${info.name}' prints them.`;
      if (earlier > 0) transcript.print([noteRow(rest, "dim")]);
      for (const entry of entries) transcript.show({ type: "entry", runId: entry.runId, entry });
    }
    this.#follow().catch(this.#fail);
    await this.refresh();
    const question = info.status === "waiting" && entries.findLast(({ kind }) => kind === "question");
    if (question) this.#ask(question).catch(this.#fail);
    if (info.status === "interrupted") this.#offerToResume().catch(this.#fail);
  }

  leave(): void {
    this.#leaving.abort();
    this.#question?.withdraw.abort();
    clearTimeout(this.#poll);
    for (const wake of this.#onEntry.splice(0)) wake();
    this.#options.transcript.settle();
  }

  /** With a `template`, the text is a slash command. That is a task of its own, so it waits for the run in progress. */
  send(text: string, template?: readonly TemplatePart[]): void {
    const message = { text, steers: !template && (this.isRunning || this.info?.status === "waiting") };
    const { signal } = this.#stop;
    const before = this.#lastStored;
    this.pending.push(message);
    const takeBack = () => {
      if (this.pending.includes(message)) this.#takeBack([text]);
    };
    const deliver = async () => {
      await before;
      const content = await this.#options.contentOf(text, signal).catch((error: unknown) => {
        if (signal.aborted) return text;
        throw error;
      });
      if (signal.aborted) takeBack();
      else if (message.steers) await this.session.steer(content);
      else if (!(await this.#prompt(content, { signal, template }))) await this.catchUp().then(takeBack);
    };
    const sent = this.#track(
      deliver().catch((error: unknown) => {
        takeBack();
        throw error;
      }),
    );
    // A prompt resolves only when its run is over. An entry shows that it has been stored.
    this.#lastStored = message.steers ? sent : Promise.race([sent, this.#nextEntry()]);
  }

  /** Asks first if the session's task is blocked. Resolves to false if the prompt was withdrawn. */
  async #prompt(content: Content, options: PromptOptions): Promise<boolean> {
    try {
      return !(await this.session.prompt(content, options)).cancelled;
    } catch (error) {
      if (!(error instanceof OffshootError && error.code === "blocked") || options.ignoreBlockers) throw error;
      const signal = AbortSignal.any([this.#leaving.signal, options.signal ?? []].flat());
      const goesAhead = await this.#options.dialogs.confirm(`${error.message} Send anyway?`, { signal });
      return goesAhead && this.#prompt(content, { ...options, ignoreBlockers: true });
    }
  }

  startRun(work: (signal: AbortSignal) => Promise<unknown>): void {
    const { signal } = this.#stop;
    const done = this.#track(
      work(signal).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      }),
    );
    this.#lastStored = Promise.race([done, this.#nextEntry()]);
  }

  stop(): void {
    if (this.isStopping) return;
    this.isStopping = true;
    this.#stop.abort();
    this.#stop = new AbortController();
    const stopping = this.#lastStored.then(() => this.session.stop()).then(() => this.catchUp());
    this.#lastStored = this.#track(stopping).then(() => {
      this.isStopping = false;
    });
  }

  /** `measure` reads the whole thread, so it is left out between the steps of a run. */
  async refresh({ measure = true } = {}): Promise<void> {
    if (this.#hasLeft) return;
    const turn = ++this.#refreshes;
    const stored = this.#inFlight.size === 0 ? [...this.pending] : [];
    const info = await this.session.info();
    if (turn === this.#refreshes || !this.info) this.info = info;
    if (measure) this.context = await this.session.contextUse();
    if (stored.length > 0 && (info.status === "idle" || info.status === "failed")) {
      // An extension swallowed these messages, or they would be in the thread by now.
      await this.catchUp();
      this.pending = this.pending.filter((message) => !stored.includes(message));
    }
    // The status is polled, because no entry is written when another process dies in the middle of a run.
    clearTimeout(this.#poll);
    if ((this.isRunning || this.pending.length > 0) && !this.#hasLeft)
      this.#poll = setTimeout(() => this.refresh({ measure: false }).catch(this.#fail), pollMs);
    this.#options.changed();
  }

  async #follow(): Promise<void> {
    for await (const event of this.session.events({ after: this.#seq, signal: this.#leaving.signal })) {
      await loadHighlighting();
      if (this.#hasLeft) return;
      this.#options.transcript.show(event);
      if (event.type === "entry") this.#note(event.entry);
    }
    if (!this.#hasLeft)
      this.#options.transcript.print([noteRow("This session has been removed. /new starts another.")]);
    this.leave();
  }

  #note(entry: Entry): void {
    const { kind, text, usage } = entry;
    this.#seq = entry.seq;
    // If no pending message has this text, an extension has rewritten the oldest one.
    if (kind === "user") this.pending.splice(Math.max(0, this.#indexOf(text)), 1);
    if (kind === "end") this.#takeBack(entry.cancelled ?? []);
    if (kind === "end" || entry.callIndex === this.#question?.entry.callIndex) this.#question?.withdraw.abort();
    if (kind === "question") this.#ask(entry).catch(this.#fail);
    if (kind === "assistant" && usage?.inputTokens && this.context)
      this.context = { ...this.context, tokens: usage.inputTokens + usage.outputTokens };
    for (const wake of this.#onEntry.splice(0)) wake();
    this.refresh({ measure: kind === "compaction" || entry.runId === null }).catch(this.#fail);
  }

  async #ask(entry: Entry, draft?: string): Promise<void> {
    const withdraw = new AbortController();
    this.#question = { entry, withdraw };
    const answer = await this.#options.dialogs.ask({
      ...questionFor(entry),
      takesText: true,
      draft,
      escape: "stop",
      onUnsent: (text) => this.#options.keepMessage(text),
      signal: withdraw.signal,
    });
    if (withdraw.signal.aborted) return;
    if (answer === undefined) return this.stop();
    await this.#track(settle(this.session, entry, answer, this.#stop.signal));
    // If the answer was refused, the question still stands.
    if (!withdraw.signal.aborted && this.info?.status === "waiting")
      await this.#ask(entry, entry.wants === "approval" ? undefined : answer);
  }

  async #offerToResume(): Promise<void> {
    const title = "Its last run was interrupted. Continue it?";
    if (await this.#options.dialogs.confirm(title, { signal: this.#leaving.signal }))
      await this.#track(this.session.resume({ signal: this.#stop.signal }));
  }

  /** The session counts as running until the work is over and all that it did is on the screen. Never rejects. */
  async #track(work: Promise<unknown>): Promise<void> {
    this.#inFlight.add(work);
    this.#options.changed();
    await work.then(() => this.catchUp()).catch(this.#fail);
    await this.refresh().catch(this.#fail);
    this.#inFlight.delete(work);
    this.#options.changed();
  }

  /** Resolves once every stored entry is on the screen. */
  async catchUp(): Promise<void> {
    const [last] = this.#hasLeft ? [] : await this.session.entries({ last: 1 });
    while (last && this.#seq < last.seq && !this.#hasLeft) await this.#nextEntry();
  }

  #nextEntry(): Promise<void> {
    return new Promise((resolve) => this.#onEntry.push(resolve));
  }

  #indexOf(text: string): number {
    return this.pending.findIndex((message) => message.text === text);
  }

  #takeBack(texts: readonly string[]): void {
    for (const text of texts) if (this.#indexOf(text) >= 0) this.pending.splice(this.#indexOf(text), 1);
    if (texts.length > 0) this.#options.handBack(texts);
  }

  readonly #fail = (error: unknown): void => {
    if (!this.#hasLeft) this.#options.transcript.print(failureRows(toFailure(error)));
  };
}
