// Those who use the store during a storm. Each `step` starts one real process, and kills it if it is still there.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { spawnNode } from "../support/node.ts";
import { serve } from "../support/server.ts";
import { main } from "../support/world.ts";

/** How long each kind of command has lately taken, so that kills land all through it on a machine of any speed. */
const durations = new Map<string, number>();

/** Runs, forks, rewinds, merges and removes, by the command line. */
export async function commandLane({ world, random, record }, name) {
  const begunAt = Date.now();
  await world.json("run", `Work in ${name}`, "--name", name);
  durations.set("run", Date.now() - begunAt);
  const forks = [];

  function nextCommand() {
    const run = ["run", `Work in ${name}`, "--session", name, "--events"];
    const fork = `${name}-${forks.length}`;
    const commands = [run, run, run, ["resume", name, "--events"], ["fork", name, "--name", fork]];
    commands.push(["path", forks.at(-1) ?? name], ["merge", name], ["sync", name], ["gc"]);
    commands.push(["rewind", name, "--to", 1], ["rewind", name, "--undo"]);
    if (forks.length > 1) commands.push(["rm", forks[0], "--force"]);
    const command = commands[Math.floor(random() * commands.length)];
    if (command[0] === "fork") forks.push(fork);
    return command;
  }

  return async function step() {
    const args = nextCommand();
    const [kind, startedAt] = [args[0], Date.now()];
    const child = world.start(...args);
    const usual = durations.get(kind) ?? durations.get("run") / 2;
    const timer = setTimeout(child.kill, usual * (0.4 + 0.8 * random()));
    const { signal, code, stdout, stderr } = await child.done;
    clearTimeout(timer);
    // One that is always killed must be taking longer than we thought.
    durations.set(kind, signal ? usual * 1.05 : (usual + Date.now() - startedAt) / 2);

    for (const line of args.includes("--events") ? stdout.split("\n").slice(0, -1) : [])
      record.entry(JSON.parse(line).entry?.id);
    if (signal) return record.kill(kind);
    // A refusal is fine: to rewind an interrupted run, say. Something that we did not foresee is not.
    expect(stderr, args.join(" ")).not.toMatch(/OFFSHOOT_DEBUG|git \S+ failed|Cannot use the store/);
    if (code === 0 && kind === "fork" && forks.length > 1) record.session(forks.at(-1));
  };
}

/** Prompts two sessions through a server, which must take up their runs each time that it starts. */
export function serverLane({ world, random, record }, name) {
  const ids = [];
  return async function step() {
    const server = await serve(world);
    while (ids.length < 2) {
      const { json } = await server.request("POST", "/v1/sessions", { agent_id: "default", workspace: world.repo });
      ids.push(json.id);
      record.session(json.id);
    }
    const killed = sleep(1.5 * random() * durations.get("run")).then(() => server.process.kill());
    const data = { role: "user", content: [{ type: "input_text", text: `Work in ${name}` }] };
    for (const id of ids) {
      const reply = await server
        .request("POST", `/v1/sessions/${id}/events`, { type: "message", data })
        .catch(() => {});
      if (reply) expect(reply.status, reply.text).toBe(202);
      record.entry(reply?.json.item_id);
    }
    await killed;
    record.kill("serve");
  };
}

/** Calls tools through an MCP server. It speaks the protocol itself, so that it can kill one that is still starting. */
export function mcpLane({ world, random, record, work }, name) {
  return async function step() {
    const child = spawnNode([main, "mcp"], { cwd: world.repo, env: world.env, stdio: "pipe" });
    const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    const timer = setTimeout(() => child.kill("SIGKILL"), durations.get("run") * (0.4 + 1.6 * random()));
    child.stdin.on("error", () => {});
    const clientInfo = { name: "storm", version: "1" };
    send({ id: 0, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo } });

    let command: string | undefined;
    for await (const line of createInterface(child.stdout)) {
      const { id, result } = line.endsWith("}") ? JSON.parse(line) : {};
      if (id === undefined) continue;
      if (id === 0) send({ method: "notifications/initialized" });
      else expect(result, line).toMatchObject({ isError: false });
      record.command(command);
      command = work.command(name);
      send({ id: id + 1, method: "tools/call", params: { name: "bash", arguments: { command } } });
    }
    clearTimeout(timer);
    expect(child.killed, "The server ended by itself").toBe(true);
    record.kill("mcp");
  };
}
