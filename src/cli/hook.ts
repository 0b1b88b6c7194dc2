// The program that Claude Code and Codex run as a hook. It hands the event to the recorder, starting one if there is none,
// and waits for the answer. It always exits with 0, so that it never stops the agent.
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import {
  type Address,
  addressFile,
  type HookRequest,
  hookTimeoutMs,
  recorderVariable,
} from "../drivers/hooks/protocol.ts";

const [, program = "", , agent = "", home = "", certificates] = process.argv;
const retryMs = 50;

async function main(): Promise<string> {
  const input = JSON.parse(readFileSync(0, "utf8"));
  const key = process.env[recorderVariable] || `${agent}-${input.session_id}`;
  const request = { pid: process.ppid, sentAt: Date.now(), input };
  for (;;) {
    const answer = await ask(key, request).catch(() => "");
    if (answer) return answer;
    const outcome = await startRecorder(key, request);
    // Anything else is the answer of a recorder that has nothing to record, or cannot.
    if (outcome !== "ready") return outcome;
    await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}

function ask(key: string, request: Omit<HookRequest, "token">): Promise<string> {
  return new Promise((resolve, reject) => {
    const { socket, token }: Address = JSON.parse(readFileSync(addressFile(home, key), "utf8"));
    let answer = "";
    connect(socket)
      .setEncoding("utf8")
      .on("data", (piece) => (answer += piece))
      .on("end", () => resolve(answer))
      .on("error", reject)
      .end(JSON.stringify({ ...request, token }));
  });
}

/** Gives the first line that `offshoot record` prints. The recorder outlives this process, and the agent's terminal. */
async function startRecorder(key: string, request: Omit<HookRequest, "token">): Promise<string> {
  const [{ spawn }, { createInterface }] = await Promise.all([import("node:child_process"), import("node:readline")]);
  const recorder = spawn(process.execPath, [join(dirname(program), "main.js"), "record", agent, key], {
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
    env: { ...process.env, OFFSHOOT_HOME: home, ...(certificates && { NODE_EXTRA_CA_CERTS: certificates }) },
  });
  recorder.stdin.end(JSON.stringify(request));
  for await (const line of createInterface(recorder.stdout)) return line;
  throw new Error("its recorder did not start. 'offshoot doctor' may say why");
}

function finish(answer: string): void {
  // Claude Code keeps a row for each hook that prints anything.
  process.stdout.write(answer === "{}" ? "" : answer, () => process.exit(0));
}

function giveUp(error: unknown): void {
  const reason = error instanceof Error ? error.message : error;
  finish(JSON.stringify({ systemMessage: `Offshoot has not recorded this step: ${reason}.` }));
}

process.on("uncaughtException", giveUp);
setTimeout(giveUp, hookTimeoutMs, "its recorder does not answer");
main().then(finish, giveUp);
