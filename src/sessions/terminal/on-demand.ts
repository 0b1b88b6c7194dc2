// The recorder that a hook starts: for plain `claude` or `codex`, or for an agent whose `offshoot` process was killed.
import { setTimeout as sleep } from "node:timers/promises";
import { withCaller } from "../../core/caller.ts";
import { refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { isInside } from "../../core/paths.ts";
import type { HookedAgent } from "../../drivers/hooks/agents.ts";
import type { HookEvent } from "../../drivers/hooks/events.ts";
import { serveHooks } from "../../drivers/hooks/server.ts";
import { presenceOf } from "../../drivers/terminal/presence.ts";
import { finishRecording } from "../../drivers/terminal/recover.ts";
import { RecorderSupervisor } from "../../drivers/terminal/supervisor.ts";
import { identify, isAlive } from "../../exec/processes/signals.ts";
import { Journal } from "../../loop/journal.ts";
import { checkNotAttached, holdSession } from "../../runs/leases.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { realPathOf } from "../../sandbox/system/disk.ts";
import { groupFolders } from "../../sandbox/system/location.ts";
import { getRecording, putRecording, sessionsRecording } from "../../store/conversation/recordings.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { conversationResource, recorderResource, useResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";
import { endOpenRun } from "../lifecycle/end-open-run.ts";
import type { Runtime } from "../runtime.ts";
import { createRecordedSession, isUpToDate, newRecording } from "./start.ts";

const aliveCheckMs = 200;

/**
 * Records the agent that sent `first`, until that agent or its conversation ends. `onReady` is called once a hook with
 * `key` will be answered, by this process or another. If there is nothing to record, it is never called.
 */
export async function recordOnDemand(
  given: Runtime,
  agent: HookedAgent,
  { key, first, onReady }: { key: string; first: HookEvent; onReady(): void },
): Promise<void> {
  const notices: string[] = [];
  const runtime = withCaller(given, {
    cwd: realPathOf(first.cwd || given.caller.cwd),
    notify: (text) => void notices.push(text),
  });
  const { db, leases } = runtime.store;
  await using conversation = await leases.tryAcquire(conversationResource(key));
  if (!conversation) return onReady();
  const isPlain = key === `${agent.name}-${first.conversation.id}`;
  const session = isPlain ? await takeUp(runtime, agent, first) : await getSession(db, { id: key });
  const recording = session && (await getRecording(db, session.id));
  if (!session || !recording?.open) return;
  await using recorder = await leases.tryAcquire(recorderResource(session.id));
  if (!recorder) return isPlain ? checkNotAttached(runtime, session, "") : onReady();
  await using _ = await leases.tryAcquire(useResource(sandboxIdOf(session), newId()));

  const process = (!isPlain && recording.hooks.isHeard && recording.open.process) || (await identify(first.pid));
  const presence = await presenceOf(process, (await openSandbox(runtime, sandboxIdOf(session))).folder);
  await using supervisor = new RecorderSupervisor(runtime, session.id);
  for (const notice of notices) supervisor.notices.add(notice);
  {
    // A hook that comes once this has closed starts the next recorder.
    await using _server = await serveHooks(runtime.home, key, async (event) => {
      const answer = await supervisor.onHook(event);
      // Whoever has waited for the agent to exit finds its last turn recorded.
      if (event.kind === "session_end") await supervisor.settle();
      return answer;
    });
    onReady();
    // An agent that Offshoot started keeps its session when it goes on to another conversation.
    do await sleep(aliveCheckMs);
    while (!(isPlain && supervisor.hasSessionEnded) && (await presence.isOpen(supervisor.isBusy)));
  }
  await supervisor.finish({ wasKilled: !supervisor.hasSessionEnded && !(await isAlive(process)) });
}

/** The session of a plain agent's conversation, with its recording open. One is made only once there is work to record. */
async function takeUp(runtime: Runtime, agent: HookedAgent, event: HookEvent): Promise<SessionRecord | undefined> {
  const { store, caller } = runtime;
  if (agent.format.isAside?.(event.conversation.path)) return undefined;
  const known = await sessionOf(runtime, event);
  const earlier = known && (await getRecording(store.db, known.id));
  // Only its recorder has gone.
  if (earlier?.open?.process?.pid === event.pid && (await isAlive(earlier.open.process))) return known;
  const startsWork = event.kind === "prompt" || event.kind === "call_start";
  if (!startsWork && !(known && event.kind === "session_start")) return undefined;

  const session = known ?? (await createHere(runtime, agent));
  await checkNotAttached(runtime, session, "Close that client, then try again.");
  await endOpenRun(runtime, session);
  await using lease = await holdSession(runtime, session);
  await finishRecording(runtime, session.id, lease);
  const journal = await Journal.open(store, session.id, lease);
  const open = { process: await identify(event.pid) };
  const recording = newRecording(journal, {
    agent: agent.name,
    cwd: caller.cwd,
    conversation: earlier && isUpToDate(earlier, journal) ? earlier.conversation : undefined,
    open,
  });
  await journal.transaction((tx) => putRecording(tx, session.id, recording));
  caller.notify(`This is recorded as the session ${session.name}.`);
  return session;
}

/** The session that has recorded this conversation before, in the folder that the agent is in now. */
async function sessionOf(runtime: Runtime, { conversation }: HookEvent): Promise<SessionRecord | undefined> {
  for (const id of await sessionsRecording(runtime.store.db, conversation.id)) {
    const session = await getSession(runtime.store.db, { id });
    const sandbox = session && (await openSandbox(runtime, sandboxIdOf(session)));
    if (sandbox && isInside(sandbox.folder, runtime.caller.cwd)) return session;
  }
  return undefined;
}

function createHere(runtime: Runtime, agent: HookedAgent): Promise<SessionRecord> {
  // A session's folder has a copy of the user's ignored files, and so of the settings that hold the hooks.
  if (groupFolders(runtime).some((folder) => isInside(folder, runtime.caller.cwd)))
    throw refused("This is a session's folder.", phrase`Open that session with ${action(agent.name, "NAME")}.`);
  return createRecordedSession(runtime, agent, { here: true });
}
