/** What a session remembers about how it runs. A prompt can change any of it from then on. */
export interface Settings {
  /** `provider/id`. */
  readonly model: string;
  readonly agent: StoredAgent;
  readonly thinking?: string;
  readonly contextWindow?: number;
  /** False where commands are cut off from the network. */
  readonly network?: boolean;
  /** Where in the repository the user was when they started the session. */
  readonly subfolder?: string;
}

/** An agent's definition is kept with the session, which then outlives the file that it came from. */
export interface StoredAgent {
  readonly name: string;
}
