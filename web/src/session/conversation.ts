// A session as the page knows it: a fold over the frames of its stream.
import type { Entry, EntryFrame, QueuedPrompt, Session } from "offshoot/client";

/** What has been seen of the step in progress, and is not stored yet. */
export interface Live {
  readonly text: string;
  readonly reasoning: string;
  /** What each started call has printed, by its index in the last reply. */
  readonly outputs: Readonly<Record<number, string>>;
  readonly notice?: string;
}

export interface Conversation {
  readonly session: Session;
  readonly entries: readonly Entry[];
  readonly queued: readonly QueuedPrompt[];
  readonly live: Live;
}

export const nothingLive: Live = { text: "", reasoning: "", outputs: {} };

/** Only the end of a command's output is of use while it runs. */
const mostOutput = 20_000;

export const lastSeq = ({ entries }: Conversation): number => entries.at(-1)?.seq ?? 0;

export function applyFrame(state: Conversation, frame: EntryFrame): Conversation {
  const { live, entries } = state;
  const withLive = (change: Partial<Live>) => ({ ...state, live: { ...live, notice: undefined, ...change } });
  switch (frame.type) {
    case "open":
      return { ...state, live: nothingLive };
    case "session": {
      const { session, queued } = frame;
      return { ...state, session, queued, live: session.status === "running" ? live : nothingLive };
    }
    case "entry": {
      const { entry } = frame;
      if (entry.seq <= lastSeq(state)) return state;
      // Calls can run side by side, so one's result says nothing of the others.
      const isAboutCall = entry.call_index !== undefined;
      const queued = state.queued.filter(({ id }) => id !== entry.id);
      return { ...state, entries: [...entries, entry], queued, live: isAboutCall ? live : nothingLive };
    }
    case "rewound":
      return { ...state, entries: entries.filter(({ seq }) => seq <= frame.seq), live: nothingLive };
    case "text":
    case "reasoning":
      return withLive({ [frame.type]: live[frame.type] + frame.delta });
    case "tool_start":
      return withLive({ outputs: { ...live.outputs, [frame.call_index]: "" } });
    case "tool_output": {
      const output = ((live.outputs[frame.call_index] ?? "") + frame.delta).slice(-mostOutput);
      return withLive({ outputs: { ...live.outputs, [frame.call_index]: output } });
    }
    case "retry": {
      const next = `Trying again in ${Math.ceil(frame.delay_ms / 1000)} s (${frame.attempt + 1} of ${frame.max_attempts}).`;
      return withLive({ text: "", reasoning: "", notice: `${frame.reason} ${next}` });
    }
    case "notice":
      return withLive({ notice: frame.text });
    case "tool_input":
    case "session.heartbeat":
    case "removed":
      return state;
  }
}
