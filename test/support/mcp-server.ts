// The two ways to start mcp-server.mjs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const mcpServerPath = fileURLToPath(new URL("mcp-server.mjs", import.meta.url));

/** The settings for it as a stdio server. */
export const stdioServer = (...flags) => ({ command: process.execPath, args: [mcpServerPath, ...flags] });

/** Starts it on loopback, and gives its `url`. */
export async function startHttpServer(...flags) {
  const child = spawn(process.execPath, [mcpServerPath, "--http", ...flags], {
    env: {},
    stdio: ["pipe", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  const [url] = await once(createInterface(child.stdout), "line");
  return {
    url,
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
