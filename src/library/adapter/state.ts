interface BaseState {
  readonly systemPrompt?: string;
}

/** The state that a run shares with its tools and hooks. */
export interface AgentStateManager<Own extends object = object> {
  get<Key extends keyof Own>(key: Key): Own[Key];
  set<Key extends keyof Own>(key: Key, value: Own[Key]): void;
  mergeUpdate(update: Partial<Own>): void;
  /** A shallow copy. */
  getCurrentState(): Own & BaseState;
  getSystemPrompt(): string | undefined;
  /** Ends the run as `waiting_for_input`, once the calls of this turn have their results. */
  waitForInput(): void;
  isWaiting(): boolean;
  /** Takes `waitForInput` back. Each run starts with this. */
  run(): void;
}

export function createAgentStateManager<Own extends object = object>(options: {
  readonly initialState: Own & BaseState;
}): AgentStateManager<Own> {
  let state = { ...options.initialState };
  let isWaiting = false;
  return {
    get: (key) => state[key],
    set(key, value) {
      state = { ...state, [key]: value };
    },
    mergeUpdate(update) {
      state = { ...state, ...update };
    },
    getCurrentState: () => ({ ...state }),
    getSystemPrompt: () => state.systemPrompt,
    waitForInput() {
      isWaiting = true;
    },
    isWaiting: () => isWaiting,
    run() {
      isWaiting = false;
    },
  };
}
