// A world with an open Offshoot in it, for tests of sessions that have files.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { builtinTools, open } from "../../src/index.ts";
import { call, say } from "../support/provider/index.ts";
import { createWorld, writeFiles } from "../support/world.ts";

/** The provider tells agents apart by their prompt, which is their name. */
export const agent = (name, more = {}) => ({ name, prompt: `<${name}>`, tools: builtinTools, ...more });

export const delegate = (name, prompt = "Do your part") => call("subagent", { agent: name, prompt });

export const lastResult = (request) => request.results.at(-1);

export async function createBench(agents = [agent("coder")], options = {}) {
  const world = await createWorld(options);
  const { provider } = world;
  const notices = [];
  const reopen = () => open({ env: world.env, agents, onNotice: (text) => notices.push(text) });
  const offshoot = await reopen();
  const isOf = (name) => (request) => request.system.includes(`<${name}>`);
  const sandboxes = join(world.home, "sandboxes");

  return {
    ...world,
    ...{ notices, reopen },
    library: offshoot,
    /** A session of the first agent, with a new sandbox. */
    create: (more = {}) => offshoot.createSession({ agent: agents[0]?.name, repo: world.repo, ...more }),
    /** One with only the parts that it is given. */
    compose: (more) => offshoot.createSession({ agent: agents[0]?.name, ...more }),

    /** A run in which the model makes these replies, and then says that it is done. */
    run(session, text, ...replies) {
      provider.reply(...replies, say(`Done: ${text}`));
      return session.prompt(text);
    },

    /** Gives each agent its own queue of replies, so that their requests may come in any order. */
    script(queues) {
      provider.respond((request) => {
        const next = Object.entries(queues)
          .find(([name]) => isOf(name)(request))[1]
          .shift();
        return typeof next === "function" ? next(request) : next;
      });
    },

    sentTo: (name) => provider.requests.filter(isOf(name)),
    folders: () => (existsSync(sandboxes) ? readdirSync(sandboxes) : []),
    branches: () => world.git("branch", "--list", "session/*", "--format=%(refname:short)").split("\n").filter(Boolean),

    /** Writes an agent file in the home, or in another folder. JSON is YAML. */
    agentFile(name, keys = {}, folder = world.home) {
      writeFiles(join(folder, "agents"), { [`${name}.yaml`]: JSON.stringify({ name, prompt: `<${name}>`, ...keys }) });
    },

    async [Symbol.asyncDispose]() {
      await offshoot.close();
      await world[Symbol.asyncDispose]();
    },
  };
}

export const changedIn = async (session, options) => (await session.diff(options)).files.map(({ path }) => path);
