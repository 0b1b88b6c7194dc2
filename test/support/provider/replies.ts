/** What the provider answers with. A plain string stands for `say(string)`. */
export interface Reply {
  /** A list is streamed as exactly those deltas. */
  text?: string | string[];
  /** Signed as the protocol signs it. */
  reasoning?: string;
  /** Claude only: a redacted thinking block comes first. */
  redacted?: boolean;
  /** `args` as a string is sent as it is, JSON or not. */
  calls?: { name: string; args: unknown; id?: string }[];
  /** `length`, `refusal`, `window` and `malformed` are put in each protocol's words. Any other is sent as it is. */
  finish?: string;
  /** Why a reply was refused. Only Claude and Gemini say. */
  explanation?: string;
  /** Responses and chat only: the text is sent as the model's own refusal. */
  refuses?: boolean;
  /** Responses only: the stream ends with `response.failed`, and this error. A gateway's may be `unnumbered`. */
  failed?: { code: string; message: string; unnumbered?: boolean };
  /** In place of the honest count. `input` includes the cached tokens; `null` reports no usage. */
  usage?: { input?: number; output?: number; cacheRead?: number; cacheWrite?: number; cost?: number } | null;
  /** Text comes only in the finished item. */
  noDeltas?: boolean;
  /** What happens after the content, in place of a proper end. */
  fault?: "end" | "cut" | "hang" | { error: Failure };
  /** With the fault `hang`: the reply ends properly once this settles. */
  until?: Promise<unknown>;
  /** An HTTP error in place of a stream. */
  failure?: Failure | { status: number; body: unknown };
  headers?: Record<string, string>;
  /** In seconds; told in the protocol's own way. */
  retryAfter?: number;
}

/** Failures that each protocol words in its own way. */
export type Failure = "bad_key" | "quota" | "rate_limit" | "overloaded" | "server" | "unknown_model" | "too_long";

export const toReply = (reply: Reply | string): Reply => (typeof reply === "string" ? { text: reply } : reply);

export const say = (text: string | string[], more: Reply = {}): Reply => ({ text, ...more });

export const call = (name: string, args: unknown = {}, { id, ...more }: Reply & { id?: string } = {}): Reply => ({
  calls: [{ name, args, id }],
  ...more,
});

/** Several calls in one reply: `calls(call("a"), call("b"))`. */
export const calls = (...each: Reply[]): Reply => ({ calls: each.flatMap((reply) => reply.calls ?? []) });

export const think = (reasoning: string, reply: Reply | string = {}): Reply => ({ ...toReply(reply), reasoning });

/** A call whose arguments the output limit cut off. */
export const cutOff = (name: string, partialJson: string): Reply => call(name, partialJson, { finish: "length" });

/** The stream closes cleanly, with no finish and no error. */
export const endEarly = (reply: Reply | string = "Half a rep"): Reply => ({ ...toReply(reply), fault: "end" });

export const cutSocket = (reply: Reply | string = "Half a rep"): Reply => ({ ...toReply(reply), fault: "cut" });

/** The content is sent, and then nothing more: for ever, or `until` a promise settles. */
export const hang = (reply: Reply | string = "Half a rep", until?: Promise<unknown>): Reply => ({
  ...toReply(reply),
  fault: "hang",
  until,
});

/** An error event inside a 200 stream. With no content before it, it is the first event. */
export const streamError = (error: Failure = "overloaded", reply: Reply | string = "Half a rep"): Reply => ({
  ...toReply(reply),
  fault: { error },
});

export const rateLimited = (retryAfter?: number): Reply => ({ failure: "rate_limit", retryAfter });
export const overloaded = (): Reply => ({ failure: "overloaded" });
export const outOfQuota = (): Reply => ({ failure: "quota" });
export const unknownModel = (): Reply => ({ failure: "unknown_model" });
export const tooLong = (): Reply => ({ failure: "too_long" });

export const httpError = (status: number, body: unknown = "", headers?: Record<string, string>): Reply => ({
  failure: { status, body },
  headers,
});
