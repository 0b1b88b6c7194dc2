import { wordsIn } from "../../formats/fields.ts";
import { Follower } from "../../formats/follower.ts";
import type { NativeFormat, Update } from "../../formats/native.ts";
import type { Conversation } from "../../store/conversation/recordings.ts";
import type { EntryWriter } from "./entry-writer.ts";
import { splitPast, writePast } from "./past.ts";
import type { Place, RecordedThread } from "./thread.ts";

/** What a transcript is to the entries: the one that they came from, a later file of that conversation, or another. */
type Origin = "recorded" | "continued" | "other";

/** Keeps a thread in step with the transcript that its agent is on, through branches and changes of conversation. */
export class TranscriptSync {
  /** The prompts that have been read, trimmed, and with no secret masked. */
  readonly prompts = new Set<string>();
  readonly #format: NativeFormat;
  readonly #thread: RecordedThread;
  readonly #writer: EntryWriter;
  #follower: Follower | undefined;
  /** Set until the transcript has been compared with the entries. */
  #unmatched: Origin | undefined;

  constructor(format: NativeFormat, thread: RecordedThread, writer: EntryWriter) {
    [this.#format, this.#thread, this.#writer] = [format, thread, writer];
    this.#open("recorded");
  }

  get hasRows(): boolean {
    return this.#follower?.hasRows ?? false;
  }

  get hasUnreadRows(): boolean {
    return this.#follower?.hasGrown ?? false;
  }

  /** Goes on with this transcript, as the agent does after `/clear`, `/resume` or Codex's own rewind. */
  async follow(conversation: Conversation, { mayHavePast }: { mayHavePast: boolean }): Promise<void> {
    const { recording } = this.#thread;
    const earlier = recording.conversation;
    if (!conversation.path || conversation.path === earlier?.path) return;
    await this.read({ toEnd: true });
    if (earlier) await this.#writer.endRun();
    const isSame = conversation.id === earlier?.id;
    const firstSeq = isSame ? earlier.firstSeq : this.#thread.journal.state.seq + 1;
    recording.conversation = { ...conversation, firstSeq };
    recording.mayHavePast = mayHavePast || undefined;
    this.#open(isSame ? "continued" : "other");
  }

  /** Codex's own rewind starts a new file, which no hook names until the next prompt. */
  async followLatestFile(): Promise<void> {
    const { recording, sandbox } = this.#thread;
    const { conversation, cwd } = recording;
    if (!conversation || !this.#format.watch) return;
    const path = this.#format.pathOf(conversation.id, { cwd, env: sandbox.runtime.caller.env });
    if (path) await this.follow({ id: conversation.id, path }, { mayHavePast: false });
  }

  #open(origin: Origin): void {
    const { recording, sandbox } = this.#thread;
    const { env, notify } = sandbox.runtime.caller;
    this.#follower = recording.conversation && new Follower(this.#format, recording.conversation.path, env, notify);
    this.#unmatched = origin;
  }

  /** Writes the entries for the new rows. `toEnd` takes a reply as it is, and `isTurnOver` knows it to be the last. */
  async read({ toEnd = false, isTurnOver = false } = {}): Promise<void> {
    const { recording } = this.#thread;
    let updates = this.#follower?.read({ toEnd }) ?? [];
    if (this.#follower?.isStale) {
      this.#open("recorded");
      return this.read({ toEnd, isTurnOver });
    }
    // After `/clear`, or a rewind to the first prompt, a transcript can stay empty for good.
    const wasEmptied = this.#unmatched === "continued" ? this.hasRows : toEnd;
    if (this.#unmatched && (updates.length > 0 || wasEmptied))
      updates = await this.#skipKnown(updates, this.#unmatched);
    if (recording.mayHavePast) {
      const { first, past, rest } = splitPast(updates);
      await this.#write(first, false);
      recording.mayHavePast = undefined;
      await (past.length > 0 ? writePast(this.#thread, past) : this.#thread.save());
      updates = rest;
    }
    this.#writer.lookForGap(updates.flatMap((update) => ("item" in update ? update.item : [])));
    await this.#write(updates, isTurnOver);
  }

  async #write(updates: readonly Update[], isTurnOver: boolean): Promise<void> {
    for (const update of updates) {
      if ("backTo" in update) {
        await this.#goBack(update.backTo);
        continue;
      }
      if (update.item.kind === "user") this.prompts.add(wordsIn(update.item.blocks).trim());
      await this.#writer.write(update, { isTurnOver: isTurnOver && update === updates.at(-1) });
    }
  }

  /** Leaves out what is recorded already. If the agent has changed transcripts, the thread goes to where they part. */
  async #skipKnown(updates: readonly Update[], origin: Origin): Promise<Update[]> {
    this.#unmatched = undefined;
    const known = await this.#thread.known();
    const placeOf = (update: Update) => ("key" in update ? known.get(update.key) : undefined);
    // A result can be stored ahead of a part of the reply that came before it.
    const shared = updates.findLastIndex(
      (update) => "item" in update && update.item.kind !== "result" && placeOf(update),
    );
    const rest = updates.slice(shared + 1).filter((update) => !placeOf(update));
    if (origin === "recorded") return rest;

    const branchStart = updates.findLastIndex((update, index) => index < shared && "backTo" in update) + 1;
    const places = updates.slice(branchStart).flatMap((update) => placeOf(update) ?? []);
    const last = places.toSorted((a, b) => a.seq - b.seq).at(-1);
    if (!last) await (origin === "other" ? this.#writer.writeClear() : this.#goBack([]));
    else if (!(rest[0] && "backTo" in rest[0])) await this.#goTo(last);
    const { recording, journal } = this.#thread;
    if (recording.conversation && origin === "other") {
      const firstSeq = updates.map(placeOf).find(Boolean)?.seq ?? journal.state.seq + 1;
      recording.conversation = { ...recording.conversation, firstSeq };
    }
    return rest;
  }

  /** Goes to the first of these keys that names an entry, or else to the conversation's start. */
  async #goBack(keys: readonly string[]): Promise<void> {
    const { journal, recording } = this.#thread;
    const known = await this.#thread.known();
    const start = { threadId: journal.session.threadId, seq: (recording.conversation?.firstSeq ?? 1) - 1 };
    await this.#goTo(keys.map((key) => known.get(key)).find(Boolean) ?? start);
  }

  /** A run is not left open on a thread that nobody will advance. */
  #goTo(place: Place): Promise<void> {
    return this.#thread.goTo(place, { beforeLeaving: () => this.#writer.endRun() });
  }
}
