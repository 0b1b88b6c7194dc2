// Servers with the SDK's client on them: real processes, and, where the process is not the point, ones in this process.

import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "vitest";
import { open } from "../../src/index.ts";
import { McpDispatcher } from "../../src/mcp/dispatcher.ts";
import { serverFor } from "../../src/mcp/server.ts";
import { nodeEnv, nodeFlags } from "../support/node.ts";
import { createWorld, main } from "../support/world.ts";

async function connect(transport, clientOptions) {
  const client = new Client({ name: "tester", version: "1.0.0" }, clientOptions);
  await client.connect(transport);
  const instructions = client.getInstructions();
  const [branch, name] = /session\/([\w-]+)/.exec(instructions) ?? [];
  const server = {
    ...{ client, instructions, branch, name },
    async call(tool, args = {}, options = {}) {
      const result = await client.callTool({ name: tool, arguments: args }, options);
      return { ...result, text: result.content.flatMap((block) => block.text ?? []).join("\n") };
    },
    /** The text of a call that must succeed. */
    async ok(tool, args) {
      const { isError, text } = await server.call(tool, args);
      expect(isError, text).toBe(false);
      return text;
    },
    /** The text of a call that must fail. */
    async refused(tool, args) {
      const { isError, text } = await server.call(tool, args);
      expect(isError, text).toBe(true);
      return text;
    },
  };
  return server;
}

/** A world with no key and no model, as a client's would be. `offshoot` is the library, and has both. */
export async function createMcpWorld(options) {
  const world = await createWorld(options);
  const { PATH, HOME, GIT_CONFIG_NOSYSTEM, OFFSHOOT_HOME, OFFSHOOT_DATABASE_URL } = world.env;
  const bare = { PATH, HOME, GIT_CONFIG_NOSYSTEM, OFFSHOOT_HOME, OFFSHOOT_DATABASE_URL };
  const servers = [];
  const library = await open({ env: world.env });
  return {
    ...world,
    library,
    session: (server) => library.getSession(server.name),
    names: async () => (await library.listSessions()).map(({ name }) => name).sort(),
    branches: () => world.git("branch", "--format=%(refname:short)").split("\n"),

    async spawn({ cwd = world.repo, env = {}, args = [], client } = {}) {
      const launch = { command: process.execPath, args: [...nodeFlags, main, "mcp", ...args], cwd, stderr: "pipe" };
      const transport = new StdioClientTransport({ ...launch, env: { ...nodeEnv, ...bare, PWD: cwd, ...env } });
      let stderr = "";
      transport.stderr.on("data", (chunk) => {
        stderr += chunk;
      });
      const server = await connect(transport, client);
      const exited = new Promise((resolve) => {
        server.client.onclose = resolve;
      });
      const { pid } = transport;
      const started = {
        ...server,
        exited,
        stderr: () => stderr,
        kill: (signal = "SIGKILL") => process.kill(pid, signal) && exited,
        // Not the SDK's close, which kills a server that a loaded machine has kept for two seconds.
        close() {
          transport._process?.stdin.end();
          return exited;
        },
      };
      servers.push(started);
      return started;
    },

    async serve({ cwd = world.repo, ...choices } = {}) {
      const dispatcher = new McpDispatcher({ cwd, env: { ...bare, PWD: cwd } }, choices);
      const [ours, theirs] = InMemoryTransport.createLinkedPair();
      await (await serverFor(dispatcher, choices)).connect(theirs);
      const server = await connect(ours);
      let closing: Promise<void> | undefined;
      const close = () => {
        closing ??= server.client.close().then(() => dispatcher[Symbol.asyncDispose]());
        return closing;
      };
      servers.push({ close });
      return { ...server, close };
    },

    async [Symbol.asyncDispose]() {
      await Promise.all(servers.map((server) => server.close()));
      await library.close();
      await world[Symbol.asyncDispose]();
    },
  };
}
