import { isSettledIn } from "../core/fold.ts";
import type { EntryView } from "../views/entry.ts";

/** The latest question that a handle has given to its program, which is the one that an answer with no id is for. */
export class SeenQuestion {
  #question: EntryView | undefined;

  get id(): string | undefined {
    return this.#question?.id;
  }

  /** A result names the question that is open now, whatever was seen before. */
  seeOpen(question: EntryView | undefined): void {
    this.#question = question ?? this.#question;
  }

  /** Entries may be history, so a question counts only if they do not settle it, and no later one has been seen. */
  seeEntries(entries: readonly EntryView[]): void {
    const index = entries.findLastIndex(({ kind }) => kind === "question");
    const question = entries[index];
    if (!question || isSettledIn(entries.slice(index + 1), question)) return;
    if (question.createdAt >= (this.#question?.createdAt ?? "")) this.#question = question;
  }

  /** The handle has steered the run `runId`, and gets no result that would tell it of that run's questions. */
  forgetUnlessOf(runId: string): void {
    if (this.#question?.runId !== runId) this.#question = undefined;
  }
}
