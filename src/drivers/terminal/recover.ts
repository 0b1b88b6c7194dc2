import { isAlive, killAll, killDetached, sendSignal } from "../../exec/processes/signals.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { getRecording, type Recording } from "../../store/conversation/recordings.ts";
import { readSession } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import type { WithStore } from "../../store/store.ts";
import { driverOf } from "../driver.ts";

/** Ends an agent that Offshoot started, and the commands that it left, so that nothing more is written. */
export async function endAgent({ mark, process }: NonNullable<Recording["open"]>): Promise<void> {
  if (mark === undefined) return;
  await killAll({ leader: undefined, mark });
  if (process && (await isAlive(process))) sendSignal(process.pid, "SIGKILL");
}

/** Ends the commands that a live agent has in the background, which would go on writing while its files are rewound. */
export async function endAgentsCommands({ store }: WithStore, sessionId: string): Promise<void> {
  const { mark, process } = (await getRecording(store.db, sessionId))?.open ?? {};
  if (mark !== undefined && process && (await isAlive(process))) await killDetached(mark, process.pid);
}

/** Records what was left if the session's last recorder was killed. Whoever continues the session does this first. */
export async function recoverRecording(runtime: LoopRuntime, sessionId: string, lease: Lease): Promise<void> {
  const { db } = runtime.store;
  if (!(await getRecording(db, sessionId))?.open) return;
  const { kind } = await driverOf(runtime, await readSession(db, sessionId));
  if (kind !== "terminal") await finishRecording(runtime, sessionId, lease);
}

/** As `recoverRecording`, for the process that is to record the session next. */
export async function finishRecording(runtime: LoopRuntime, sessionId: string, lease: Lease): Promise<void> {
  const { open } = (await getRecording(runtime.store.db, sessionId)) ?? {};
  if (!open) return;
  await endAgent(open);
  const { Recorder } = await import("./recorder.ts");
  await (await Recorder.open(runtime, sessionId, lease))?.finish({ wasKilled: true });
}
