import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { getPath, getString, tryParseJson } from "../../core/text/json.ts";
import type { AgentPlace } from "../../formats/native.ts";
import { version } from "../../package.ts";

const timeoutMs = 15_000;

/**
 * Asks Codex which model provider its settings name. They have several layers, and a wrong guess would send the
 * conversation to a service that the user has not chosen. Undefined if it does not say: its screen then asks the user.
 */
export async function codexProvider(program: string, { cwd, env }: AgentPlace): Promise<string | undefined> {
  const server = spawn(program, ["app-server"], { cwd, env, stdio: ["pipe", "pipe", "ignore"], timeout: timeoutMs });
  for (const failing of [server, server.stdin]) failing.on("error", () => {});
  const requests = [
    { id: 1, method: "initialize", params: { clientInfo: { name: "offshoot", version } } },
    { id: 2, method: "config/read", params: { cwd } },
  ];
  server.stdin.write(requests.map((request) => `${JSON.stringify(request)}\n`).join(""));
  try {
    for await (const line of createInterface(server.stdout)) {
      const answer = tryParseJson(line);
      if (getPath(answer, "id") !== 2) continue;
      const config = getPath(answer, "result", "config");
      return config ? (getString(config, "model_provider") ?? "openai") : undefined;
    }
    return undefined;
  } finally {
    // It exits when its input ends.
    server.stdin.end();
    server.stdout.resume();
  }
}
