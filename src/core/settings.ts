/** What a session remembers about how it runs. A prompt can change any of it from then on. */
export interface Settings {
  /** `provider/id`; for a model that is code, with a `ModelReference` after it. */
  readonly model: string;
  readonly agent: StoredAgent;
  readonly thinking?: string;
  readonly contextWindow?: number;
  /** False where commands are cut off from the network. */
  readonly network?: boolean;
  /** Where in the repository the user was when they started the session. */
  readonly subfolder?: string;
  /** What an imported transcript's absolute paths have for the repository's root, if that is not the user's folder. */
  readonly importedFrom?: string;
  /** The absolute paths of its own extensions. They are kept, so that a guard still holds after a crash. */
  readonly extensions?: readonly string[];
  /** What happens to the sandbox at the end of each run. By default, `keep`. */
  readonly shutdown?: SandboxShutdown;
  /** The caller's own data, for its hooks and tools. */
  readonly metadata?: Readonly<Record<string, unknown>>;
}

/**
 * The `model` of a session that an MCP client started, until it is given one. The default model is used in its place.
 */
export const clientModel = "mcp/client";
/** The `model` of a session that was imported while there was no default model. It too stands for the default model. */
export const unchosenModel = "none/yet";

export const hasClientModel = ({ model }: Settings): boolean => model === clientModel;

export const isStandIn = (model: string): boolean => model === clientModel || model === unchosenModel;

export const sandboxShutdowns = ["destroy", "pause", "pause-until-parent-close", "keep"] as const;
export type SandboxShutdown = (typeof sandboxShutdowns)[number];

/** An agent's definition is kept with the session, which then outlives the file that it came from. */
export interface StoredAgent {
  readonly name: string;
  readonly model?: string;
  /** Only the agent's name is stored, so a process must register an agent of that name to advance the session. */
  readonly inCode?: true;
  /** Set on an agent that was uploaded to a server. */
  readonly uploaded?: { readonly id: string; readonly version: number };
  /** The agent's id over HTTP, in a fork that was given the same agent as its source. */
  readonly alias?: string;
  /** Refers to the agent's own server and key, which are stored apart so that no export holds them. */
  readonly endpointId?: string;
}
