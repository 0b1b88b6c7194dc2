// What the tests of the real agents share.
import { expect } from "vitest";
import { sendSignal } from "../../src/exec/processes/signals.ts";
import { main, until } from "../support/world.ts";

export const agentNames = ["claude", "codex"];

/** Each entry in a line: its kind or status, its words if a person or a model said them, and the files that it changed. */
export const linesOf = (entries) =>
  entries.map(({ kind, status, text, changed = [], approximate }) =>
    [status ?? kind, /^(user|assistant)$/.test(kind) && text, changed.length > 0 && `[${changed}]`, approximate && "~"]
      .filter(Boolean)
      .join(" "),
  );

export const resultsOf = async (world, name = "s") =>
  (await world.entries(name)).filter(({ kind }) => kind === "tool_result");

/** Expects a request to hold the first list's texts in that order, and none of the second's. */
export function expectSent(request, held, withheld = []) {
  let at = 0;
  const missing = held.filter((text) => {
    const found = request.indexOf(text, at);
    at = Math.max(at, found);
    return found < 0;
  });
  expect({ missing, leaked: withheld.filter((text) => request.includes(text)) }).toEqual({ missing: [], leaked: [] });
}

/** Codex's program is a script that starts a second one. */
const isAgent = ({ args }) => args.slice(0, 2).some((arg) => /\/(claude|codex)$/.test(arg));
const isOffshoot = ({ args }) => args.includes(main) && !args.includes("record");
const isRecorder = ({ args }) => args.includes(main) && args.includes("record");
const victims = { "the agent": [isAgent], offshoot: [isOffshoot], both: [isOffshoot, isAgent] };

/** Whether an agent, or a recorder that its hook has started, is running. */
export const isRecording = (world) => world.processes().some((each) => isAgent(each) || isRecorder(each));

/** Sends SIGKILL to one of `victims`, and waits until it is gone. */
export async function kill(world, victim) {
  const pids = victims[victim].flatMap((isVictim) => {
    const found = world.processes().filter(isVictim);
    expect(found).not.toEqual([]);
    return found.map(({ pid }) => pid);
  });
  for (const pid of pids) sendSignal(pid, "SIGKILL");
  await until(() => !world.processes().some(({ pid }) => pids.includes(pid)));
}
