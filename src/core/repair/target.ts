/** What one model accepts. Repair knows nothing else about it. */
export interface ModelTarget {
  /** `provider/id`. Reasoning and signatures go back only to the model that made them. */
  readonly model: string;
  /** The `seq` of the first reply whose reasoning may go back: 0 for all, and `Infinity` for none. */
  readonly reasoningFrom: number;
  /** The call ids that the model accepts. The pattern must match any nine letters and digits. */
  readonly callIds: RegExp;
  /** Whether the request declares tools. If not, calls and results are sent as text. */
  readonly hasTools: boolean;
  /** Whether a user message may come straight after tool results. */
  readonly userAfterResults: boolean;
  readonly media: MediaLimits;
}

export interface MediaLimits {
  /** The images and documents that the model reads: none, for a text-only model. */
  readonly types: readonly string[];
  /** Those of `types` that may lie inside a tool result. The others follow in a user message. */
  readonly typesInResults: readonly string[];
  /** Sizes are of the files themselves; base64 adds a third. */
  readonly imageBytes: number;
  /** This limit and those below apply to a whole request. */
  readonly totalBytes: number;
  readonly files: number;
  readonly pages: number;
}
