// Finds Codex's transcript where no hook names it, as when its user has not trusted the hooks.
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { liveProcesses } from "../../exec/processes/signals.ts";
import type { AgentPlace } from "../../formats/native.ts";
import { processesUsing } from "../../sandbox/system/open-files.ts";
import type { HookedAgent } from "../hooks/agents.ts";
import type { RecorderSupervisor } from "./supervisor.ts";

const pollMs = 100;

interface Launched extends AgentPlace {
  readonly mark: string;
  /** The agent runs in the user's own folder, where they may have started another. */
  readonly isHere: boolean;
}

/** Has the recorder follow each transcript that the agent begins, until a hook is heard. Call it before the agent starts. */
export function watchForTranscripts(supervisor: RecorderSupervisor, { format }: HookedAgent, launched: Launched) {
  const findNew = format.watch?.(launched);
  const stop = new AbortController();

  async function isAnotherAgents(path: string): Promise<boolean> {
    const writers = (await processesUsing(dirname(path))).filter(({ writing }) => writing.includes(path));
    const ours = liveProcesses({ leader: undefined, mark: launched.mark });
    return writers.some(({ pid }) => !ours.includes(pid));
  }

  async function check(): Promise<void> {
    // A transcript that begins during a turn is that of an agent which a call has started.
    for (const conversation of supervisor.isHeard ? [] : (findNew?.() ?? []))
      if (!supervisor.isBusy && !(launched.isHere && (await isAnotherAgents(conversation.path))))
        await supervisor.follow(conversation);
  }

  const watching = (async () => {
    for (const { signal } = stop; findNew && !signal.aborted && !supervisor.isHeard; ) {
      await check().catch(() => {});
      await sleep(pollMs, undefined, { signal }).catch(() => {});
    }
  })();
  const end = () => {
    stop.abort();
    return watching;
  };
  return { checkOnceMore: () => end().then(check), [Symbol.asyncDispose]: end };
}
