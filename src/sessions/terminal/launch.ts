// `offshoot claude` and `offshoot codex`: the agent's own program, on the user's terminal, in a session's folder.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { constants } from "node:os";
import { advise } from "../../core/caller.ts";
import { busy, messageOf, unsupported } from "../../core/errors.ts";
import { phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import type { HookedAgent } from "../../drivers/hooks/agents.ts";
import { serveHooks } from "../../drivers/hooks/server.ts";
import { commandLineOf } from "../../drivers/terminal/arguments.ts";
import { watchForTranscripts } from "../../drivers/terminal/discover.ts";
import { endAgent } from "../../drivers/terminal/recover.ts";
import { RecorderSupervisor } from "../../drivers/terminal/supervisor.ts";
import { identify } from "../../exec/processes/signals.ts";
import { checkNotAttached } from "../../runs/leases.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { launcherResource, recorderResource, useResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";
import { endOpenRun } from "../lifecycle/end-open-run.ts";
import type { Runtime } from "../runtime.ts";
import { type Launch, prepareLaunch } from "./prepare.ts";
import { hasOwnAgent } from "./start.ts";

/** How long an agent has to close by itself after a rewind. */
const closeGraceMs = 5000;

/** A program that ends by one of these was asked to. */
const orderlySignals: readonly unknown[] = [null, "SIGINT", "SIGTERM", "SIGHUP"];

export interface LaunchOptions {
  readonly args: readonly string[];
  /** Called once the session is this process's. */
  onOpen(): void;
  /** Is given each process of the agent's, so that signals can be passed on. */
  onStart(child: ChildProcess): void;
}

/** Runs the agent until it exits, and gives its exit code. After a rewind it is started again, at that point. */
export async function launchAgent(
  runtime: Runtime,
  session: SessionRecord,
  agent: HookedAgent,
  options: LaunchOptions,
) {
  const { leases } = runtime.store;
  await checkNotAttached(runtime, session, "Close that client, then try again.");
  await endOpenRun(runtime, session);
  await using launcher = await leases.tryAcquire(launcherResource(session.id));
  await using recorder = launcher && (await leases.tryAcquire(recorderResource(session.id)));
  if (!recorder) throw busy(`${session.name} has just been opened in another terminal.`, "Go on with it there.");
  await using _ = await leases.tryAcquire(useResource(sandboxIdOf(session), newId()));
  options.onOpen();
  warnOfUnusedRules(runtime, session, agent);

  for (let args = options.args, isFirst = true; ; isFirst = false) {
    const launch = await prepareLaunch(runtime, session, agent, { args, isFirst });
    const { exitCode, prompts } = await runRecorded(runtime, session, agent, launch, options);
    if (exitCode !== undefined) return exitCode;
    runtime.caller.notify(`${session.name} was rewound, so ${agent.title} starts again at that point.`);
    // A prompt among the arguments has been sent, and must not be sent again.
    args = commandLineOf(agent).withoutConversation(args.filter((arg) => !prompts.has(arg.trim())));
  }
}

function warnOfUnusedRules({ caller }: Runtime, { name, settings }: SessionRecord, { title }: HookedAgent): void {
  const unused = [
    hasOwnAgent(settings) && `the agent ${settings.agent.name}`,
    settings.network === false && "no network",
    Boolean(settings.extensions?.length) && "extensions",
  ].filter((rule) => rule !== false);
  if (unused.length > 0)
    caller.notify(
      `${title} runs under its own rules. These settings of ${name} do not apply in it: ${unused.join(", ")}.`,
    );
}

/** Runs the agent's program once. There is no exit code if it was ended because of a rewind. */
async function runRecorded(
  runtime: Runtime,
  session: SessionRecord,
  agent: HookedAgent,
  launch: Launch,
  options: LaunchOptions,
) {
  const { program, args, cwd, env, mark } = launch;
  await using supervisor = new RecorderSupervisor(runtime, session.id);
  await using _server = await serveHooks(runtime.home, session.id, (event) => supervisor.onHook(event));
  await using transcripts = watchForTranscripts(supervisor, agent, launch);
  // All that the transcript gains from here on is of this run.
  await supervisor.sync();

  const child = spawn(program, args, { cwd, env, stdio: "inherit" });
  const exit = once(child, "exit").catch((cause: unknown) => {
    throw unsupported(
      `${agent.title} cannot be started: ${messageOf(cause)}.`,
      `Check that '${program}' runs by itself.`,
      { cause },
    );
  });
  options.onStart(child);
  if (child.pid) void supervisor.setProcess(await identify(child.pid));
  const wasRewound = await Promise.race([exit.then(() => false), supervisor.left.then(() => true)]);
  if (wasRewound) {
    child.kill("SIGTERM");
    const timer = setTimeout(() => child.kill("SIGKILL"), closeGraceMs);
    await exit.finally(() => clearTimeout(timer));
  }

  const [code, signal] = await exit;
  const wasKilled = !orderlySignals.includes(signal) || code === 128 + constants.signals.SIGKILL;
  if (wasKilled) await endAgent({ mark });
  await transcripts.checkOnceMore();
  await supervisor.finish({ wasKilled });
  rmSync(launch.settingsFile, { force: true });
  for (const notice of supervisor.notices) runtime.caller.notify(notice);
  if (launch.resumesOwn && !supervisor.isHeard)
    advise(
      runtime.caller,
      phrase`No hook named the conversation that your arguments opened, so none of it was recorded. ${agent.whyNoHooks}`,
    );
  const exitCode: number = code ?? 128 + constants.signals[signal as NodeJS.Signals];
  return { prompts: supervisor.prompts, exitCode: wasRewound ? undefined : exitCode };
}
