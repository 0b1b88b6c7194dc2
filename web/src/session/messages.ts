// Entries as people read them: a reply, its calls and their results are one message.
import type { Entry } from "offshoot/client";

export type FileChanges = Pick<Entry, "changed" | "changed_local">;

export interface Call {
  readonly name: string;
  readonly input: string;
  /** An outside agent's own summary of the call. */
  readonly title?: string;
  question?: Entry;
  result?: Entry;
}

export interface Message {
  readonly entry: Entry;
  readonly calls: readonly Call[];
  /** The message's last entry, where a fork or a rewind cuts. */
  last: Entry;
  /** On the message that ends a run: the run's prompt, and what has been changed and spent since. */
  run?: FileChanges & { readonly prompt: Entry; readonly costUsd: number };
}

export function messagesOf(entries: readonly Entry[]): Message[] {
  const messages: Message[] = [];
  let reply: Message | undefined;
  let run: { prompt: Entry; changed: Set<string>; local: Set<string>; costUsd: number } | undefined;

  for (const entry of entries) {
    if (entry.kind === "user" && entry.run_id !== run?.prompt.run_id)
      run = { prompt: entry, changed: new Set(), local: new Set(), costUsd: 0 };
    if (run && entry.run_id === run.prompt.run_id) {
      if (entry.kind === "tool_result") {
        for (const path of entry.changed) run.changed.add(path);
        for (const path of entry.changed_local) run.local.add(path);
      }
      run.costUsd += entry.usage?.cost_usd ?? 0;
    }

    if (entry.call_index !== undefined) {
      const call = reply?.calls[entry.call_index];
      if (!reply || !call) continue; // The call's reply is in a page that has not been read yet.
      if (entry.kind === "question") call.question = entry;
      if (entry.kind === "tool_result") call.result = entry;
      reply.last = entry;
    } else if (entry.kind !== "custom") {
      const message: Message = { entry, last: entry, calls: entry.tool_calls?.map((call) => ({ ...call })) ?? [] };
      if (entry.kind === "assistant") reply = message;
      if (endsRun(message) && run?.prompt.run_id === entry.run_id) {
        const { prompt, changed, local, costUsd } = run;
        message.run = { prompt, changed: [...changed], changed_local: [...local], costUsd };
      }
      messages.push(message);
    }
  }
  return messages;
}

export const hasEntry = ({ entry, calls }: Message, seq: number | undefined): boolean =>
  seq !== undefined &&
  (entry.seq === seq || calls.some(({ result, question }) => result?.seq === seq || question?.seq === seq));

export const endsRun = ({ entry, calls }: Message): boolean =>
  entry.kind === "end" || (entry.kind === "assistant" && calls.length === 0);
