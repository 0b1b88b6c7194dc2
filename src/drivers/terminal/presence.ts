// Whether an agent is still open. Plain `codex` does its work in a shared server, which outlives the screen.
import { argumentsOf, identify, isAlive, type KnownProcess } from "../../exec/processes/signals.ts";
import { processesUsing } from "../../sandbox/system/open-files.ts";

export interface Presence {
  /** `isBusy` says that the agent is in a turn, which a server finishes with no screen. */
  isOpen(isBusy: boolean): Promise<boolean>;
}

/** `agent` is the process that runs the hooks, and `folder` the one that it works in. */
export async function presenceOf(agent: KnownProcess, folder: string): Promise<Presence> {
  const isServer = (await argumentsOf(agent.pid)).includes("--managed-daemon");
  let screen: KnownProcess | undefined;
  return {
    async isOpen(isBusy) {
      if (!(await isAlive(agent))) return false;
      if (!isServer || isBusy || (await isAlive(screen))) return true;
      screen = await codexScreenIn(folder);
      return screen !== undefined;
    },
  };
}

/** Nothing says which conversation a screen shows, so any in the folder counts. */
async function codexScreenIn(folder: string): Promise<KnownProcess | undefined> {
  for (const { pid, command, cwdInside } of await processesUsing(folder))
    if (cwdInside && command === "codex" && !(await argumentsOf(pid)).includes("app-server")) return identify(pid);
  return undefined;
}
