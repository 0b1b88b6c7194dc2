// A host in this process, against the strict provider.
import { z } from "zod";
import { builtinTools, defineAgent, defineTool, open } from "../../src/index.ts";
import { createWorld } from "../support/world.ts";

export const lifecycle = ["session_before_switch", "session_before_fork", "session_shutdown", "session_start"];

export const never = () => new Promise(() => {});

/** An extension that keeps the events of these names. `take` gives those since it was last called. */
export function recorder(names = lifecycle) {
  const events = [];
  const extension = (api) => {
    for (const name of names) api.on(name, (event) => void events.push(event));
  };
  return { extension, events, take: () => events.splice(0) };
}

/** An extension with these handlers, each of which is given `api` after its event and its context. */
export const on = (handlers) => (api) => {
  for (const [name, handler] of Object.entries(handlers)) api.on(name, (event, ctx) => handler(event, ctx, api));
};

/**
 * The agent has a tool `echo`, whose arguments are kept in `echoed`; with `files`, the built-in tools too. The model
 * says "Done." unless it is told otherwise. `extensions` may be a function of the world.
 */
export async function createHosted(extensions, { files, definition, ...options } = {}) {
  const world = await createWorld({ files, git: files !== undefined });
  const { provider } = world;
  provider.respond("Done.");
  const [notices, echoed] = [[], []];
  const echo = defineTool({
    name: "echo",
    description: "Says it back",
    schema: z.object({ text: z.string() }),
    handler({ text }) {
      echoed.push(text);
      return text;
    },
  });
  const tools = [echo, ...(files ? builtinTools : [])];
  const inner = defineAgent({ name: "inner", description: "Does a part", prompt: "You do a part.", tools });
  const agent = defineAgent({ name: "main", prompt: "You work.", tools, subagents: [inner], ...definition });
  const offshoot = await open({ env: world.env, agents: [agent], onNotice: (text) => notices.push(text) });
  const host = await offshoot.createHost({
    agent: "main",
    repo: files && world.repo,
    extensions: typeof extensions === "function" ? extensions(world) : extensions,
    ...options,
  });
  return {
    ...{ world, provider, offshoot, host, notices, echoed },
    /** The current session's entries, each as its kind and its text or data. */
    thread: async (session = host.session) =>
      (await session.entries()).map(({ kind, text, data, status }) =>
        kind === "end" ? `end: ${status}` : `${kind}: ${kind === "custom" ? JSON.stringify(data) : text}`,
      ),
    async [Symbol.asyncDispose]() {
      await offshoot.close();
      await world[Symbol.asyncDispose]();
    },
  };
}
