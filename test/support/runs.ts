/** Sends a prompt or an answer through the supervisor, and gives its run's result. */
export const runInput = async (runtime, session, input, options = {}) =>
  (await runtime.runs.submit(session, { kind: "prompt", ...input }, options)).result;
