// A caller's side of `offshoot/session`: a message store and a sandbox service that write down what they are told.
import { z } from "zod";
import { createAgentStateManager, createSession, defineTool } from "../../src/session.ts";

export const calls = (...named) => ({
  message: "calling",
  rawToolCalls: named.map(([name, args = {}], index) => ({ id: `call-${index}`, name, args })),
});
export const says = (message) => ({ message, rawToolCalls: [] });
export const tool = (name, handler, more = {}) =>
  defineTool({ name, description: name, schema: z.object({}), handler, ...more });
export const shout = tool("shout", ({ word }) => word.toUpperCase(), { schema: z.object({ word: z.string() }) });
export const throwing = (error) => () => Promise.reject(error);

/** The model gives `replies` in order, and then says "done". One that is a function is called. */
export function createCaller(...replies) {
  const told = [];
  const sandboxes = [];
  const ends = [];
  const state = createAgentStateManager({ initialState: { systemPrompt: "Be brief." } });
  const threadOps = {
    initializeThread: (thread) => told.push(["empty", thread]),
    forkThread: (source, target) => told.push(["fork", source, target]),
    appendSystemMessage: (_thread, _id, content) => told.push(["system", content]),
    appendHumanMessage: (_thread, _id, content) => told.push(["human", content]),
    appendAgentMessage: (_thread, _id, message) => told.push(["agent", message]),
    appendToolResult: (_id, { toolCallId, content }) => told.push(["result", content, toolCallId]),
  };
  const noting = (verb, answer) => async (given) => {
    sandboxes.push(typeof given === "string" ? `${verb} ${given}` : verb);
    return answer;
  };
  const sandboxOps = {
    createSandbox: noting("create", { sandboxId: "made" }),
    forkSandbox: noting("fork", "copy"),
    destroySandbox: noting("destroy"),
    pauseSandbox: noting("pause"),
    snapshotSandbox: noting("snapshot"),
  };
  return {
    ...{ told, sandboxes, ends, state, threadOps, sandboxOps },
    results: () => told.filter(([kind]) => kind === "result").map(([, content]) => content),
    async run({ hooks, stateManager = state, ...options } = {}) {
      const session = await createSession({
        ...{ agentName: "clerk", threadOps, buildContextMessage: () => "Go." },
        runAgent(...given) {
          const reply = replies.shift() ?? says("done");
          return typeof reply === "function" ? reply(...given) : reply;
        },
        hooks: { onSessionEnd: ({ exitReason }) => ends.push(exitReason), ...hooks },
        ...options,
      });
      return session.runSession({ stateManager });
    },
  };
}
