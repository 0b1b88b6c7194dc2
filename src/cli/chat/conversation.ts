import { toFailure } from "../../core/errors.ts";
import { plural } from "../../core/text/text.ts";
import type { Entry, HostedSession, Result, SessionInfo } from "../../index.ts";
import { failureRows, headingRow, noteRow } from "./draw/reports.ts";
import { type Dialogs, yesOrNo } from "./input/dialogs.ts";
import type { Transcript } from "./transcript.ts";

const shownEntries = 200;
const pollMs = 500;

export interface ConversationOptions {
  readonly transcript: Transcript;
  readonly dialogs: Dialogs;
  handBack(text: string): void;
  changed(): void;
}

/** One stay in one session: it follows what happens there, and sends what the person says. */
export class Conversation {
  readonly session: HostedSession;
  info: SessionInfo | undefined;
  context: { readonly tokens: number; readonly window: number | null } | undefined;
  /** Sent, and not yet seen by the model. */
  pending: { readonly text: string; readonly steers: boolean }[] = [];
  isStopping = false;
  readonly #around: ConversationOptions;
  readonly #leaving = new AbortController();
  readonly #underWay = new Set<Promise<unknown>>();
  #stop = new AbortController();
  /** Messages are stored in the order in which they were sent: each waits for this. */
  #lastStored: Promise<unknown> = Promise.resolve();
  #onEntry: (() => void)[] = [];
  #seq = 0;
  #question: { readonly entry: Entry; readonly withdraw: AbortController } | undefined;
  #refreshes = 0;
  #poll: NodeJS.Timeout | undefined;

  constructor(session: HostedSession, around: ConversationOptions) {
    this.session = session;
    this.#around = around;
  }

  get isRunning(): boolean {
    return this.#underWay.size > 0 || this.info?.status === "running";
  }

  get #hasLeft(): boolean {
    return this.#leaving.signal.aborted;
  }

  /** Shows where the session stands, and follows it from there. */
  async open({ withHistory = true } = {}): Promise<void> {
    const { transcript } = this.#around;
    const entries = await this.session.entries({ last: shownEntries });
    const info = await this.session.info();
    this.#seq = entries.at(-1)?.seq ?? 0;
    if (withHistory) {
      transcript.print([headingRow(info)]);
      const earlier = (entries[0]?.seq ?? 1) - 1;
      const rest = `${plural(earlier, "earlier entry", "earlier entries")}: 'offshoot show ${info.name}' prints them.`;
      if (earlier > 0) transcript.print([noteRow(rest, "dim")]);
      for (const entry of entries) transcript.show({ type: "entry", entry });
    }
    this.#follow().catch(this.#fail);
    await this.refresh();
    const question = info.status === "waiting" && entries.findLast(({ kind }) => kind === "question");
    if (question) this.#ask(question).catch(this.#fail);
    if (info.status === "interrupted") this.#offerToGoOn().catch(this.#fail);
  }

  leave(): void {
    this.#leaving.abort();
    this.#question?.withdraw.abort();
    clearTimeout(this.#poll);
    for (const wake of this.#onEntry.splice(0)) wake();
    this.#around.transcript.settle();
  }

  send(text: string): void {
    const message = { text, steers: this.isRunning || this.info?.status === "waiting" };
    const { signal } = this.#stop;
    const before = this.#lastStored;
    this.pending.push(message);
    const takeBack = () => {
      if (this.pending.includes(message)) this.#takeBack([text]);
    };
    const deliver = async () => {
      await before;
      if (signal.aborted) takeBack();
      else if (message.steers) await this.session.steer(text);
      else if ((await this.session.prompt(text, { signal })).cancelled) await this.#catchUp().then(takeBack);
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

  stop(): void {
    if (this.isStopping) return;
    this.isStopping = true;
    this.#stop.abort();
    this.#stop = new AbortController();
    const stopping = this.#lastStored.then(() => this.session.stop()).then(() => this.#catchUp());
    this.#lastStored = this.#track(stopping).then(() => {
      this.isStopping = false;
    });
  }

  /** `measure` reads the whole thread, so it is left out between the steps of a run. */
  async refresh({ measure = true } = {}): Promise<void> {
    if (this.#hasLeft) return;
    const turn = ++this.#refreshes;
    const stored = this.#underWay.size === 0 ? [...this.pending] : [];
    const info = await this.session.info();
    if (turn === this.#refreshes || !this.info) this.info = info;
    if (measure) this.context = await this.session.contextUse();
    if (stored.length > 0 && (info.status === "idle" || info.status === "failed")) {
      // An extension swallowed these, or they would be in the thread by now.
      await this.#catchUp();
      this.pending = this.pending.filter((message) => !stored.includes(message));
    }
    // No entry tells of it when another process dies in the middle of a run.
    clearTimeout(this.#poll);
    if ((this.isRunning || this.pending.length > 0) && !this.#hasLeft)
      this.#poll = setTimeout(() => this.refresh({ measure: false }).catch(this.#fail), pollMs);
    this.#around.changed();
  }

  async #follow(): Promise<void> {
    for await (const event of this.session.events({ after: this.#seq, signal: this.#leaving.signal })) {
      if (this.#hasLeft) return;
      this.#around.transcript.show(event);
      if (event.type === "entry") this.#note(event.entry);
    }
    if (!this.#hasLeft) this.#around.transcript.print([noteRow("This session has been removed. /new starts another.")]);
    this.leave();
  }

  #note(entry: Entry): void {
    const { kind, text, usage } = entry;
    this.#seq = entry.seq;
    // An extension may have rewritten it, and then it is the oldest.
    if (kind === "user") this.pending.splice(Math.max(0, this.#placeOf(text)), 1);
    if (kind === "end") this.#takeBack(entry.cancelled ?? []);
    if (kind === "end" || entry.callIndex === this.#question?.entry.callIndex) this.#question?.withdraw.abort();
    if (kind === "question") this.#ask(entry).catch(this.#fail);
    if (kind === "assistant" && usage?.inputTokens && this.context)
      this.context = { ...this.context, tokens: usage.inputTokens + usage.outputTokens };
    for (const wake of this.#onEntry.splice(0)) wake();
    this.refresh({ measure: kind === "compaction" }).catch(this.#fail);
  }

  async #ask(entry: Entry): Promise<void> {
    const withdraw = new AbortController();
    this.#question = { entry, withdraw };
    const isApproval = entry.wants === "approval";
    const answer = await this.#around.dialogs.ask({
      ...(isApproval
        ? { title: "Allow this call?", choices: yesOrNo, strict: true, placeholder: "y, n, or say why not" }
        : { title: "Your answer" }),
      ...{ takesText: true, unasked: true, escape: "stop", signal: withdraw.signal },
    });
    if (withdraw.signal.aborted) return;
    if (answer === undefined) return this.stop();
    const { session } = this;
    const options = { signal: this.#stop.signal };
    const settle = (): Promise<Result> => {
      if (!isApproval) return session.answer(answer, options);
      return answer === "yes" ? session.approve(options) : session.deny(answer === "no" ? undefined : answer, options);
    };
    await this.#track(settle());
    // If the answer was refused, the question still stands.
    if (!withdraw.signal.aborted && this.info?.status === "waiting") await this.#ask(entry);
  }

  async #offerToGoOn(): Promise<void> {
    const title = "Its last run was interrupted. Go on with it?";
    if (await this.#around.dialogs.confirm(title, { unasked: true, signal: this.#leaving.signal }))
      await this.#track(this.session.resume({ signal: this.#stop.signal }));
  }

  /** The session counts as running until the work is over and all that it did is on the screen. Never rejects. */
  async #track(work: Promise<unknown>): Promise<void> {
    this.#underWay.add(work);
    this.#around.changed();
    await work.then(() => this.#catchUp()).catch(this.#fail);
    await this.refresh().catch(this.#fail);
    this.#underWay.delete(work);
    this.#around.changed();
  }

  async #catchUp(): Promise<void> {
    const [last] = this.#hasLeft ? [] : await this.session.entries({ last: 1 });
    while (last && this.#seq < last.seq && !this.#hasLeft) await this.#nextEntry();
  }

  #nextEntry(): Promise<void> {
    return new Promise((resolve) => this.#onEntry.push(resolve));
  }

  #placeOf(text: string): number {
    return this.pending.findIndex((message) => message.text === text);
  }

  #takeBack(texts: readonly string[]): void {
    for (const text of texts) if (this.#placeOf(text) >= 0) this.pending.splice(this.#placeOf(text), 1);
    if (texts.length > 0) this.#around.handBack(texts.join("\n"));
  }

  readonly #fail = (error: unknown): void => {
    if (!this.#hasLeft) this.#around.transcript.print(failureRows(toFailure(error)));
  };
}
