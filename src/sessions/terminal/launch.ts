// `offshoot claude` and `offshoot codex`: the agent's own program, on the user's terminal, in a session's folder.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { withoutGitLocations } from "../../core/environment.ts";
import { busy, messageOf, unsupported } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { HookedAgent } from "../../drivers/hooks/agents.ts";
import { hooksFor } from "../../drivers/hooks/config.ts";
import { recorderVariable } from "../../drivers/hooks/protocol.ts";
import { serveHooks } from "../../drivers/hooks/server.ts";
import { writeTranscript } from "../../drivers/hooks/transcript.ts";
import { choosesCodexProvider, commandLineOf } from "../../drivers/terminal/arguments.ts";
import { codexProvider } from "../../drivers/terminal/codex-provider.ts";
import { watchForTranscripts } from "../../drivers/terminal/discover.ts";
import { endAgent, finishRecording } from "../../drivers/terminal/recover.ts";
import { RecorderSupervisor } from "../../drivers/terminal/supervisor.ts";
import { commandEnvironment } from "../../exec/commands/shell-config.ts";
import { identify, markVariable } from "../../exec/processes/signals.ts";
import { findProgram, searchPath } from "../../exec/search-path.ts";
import type { AgentPlace } from "../../formats/native.ts";
import { Journal } from "../../loop/journal.ts";
import { editNotes } from "../../loop/notes/edit-notes.ts";
import { sandboxNotes } from "../../loop/notes/sandbox-notes.ts";
import { checkNotAttached, holdSession } from "../../runs/leases.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { unconfinedShell } from "../../sandbox/folders/commands/shell.ts";
import { waitForLease } from "../../sandbox/system/wait-for-lease.ts";
import { getRecording, putRecording } from "../../store/conversation/recordings.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import {
  launcherResource,
  recorderResource,
  sessionResource,
  useResource,
} from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";
import { endOpenRun } from "../lifecycle/end-open-run.ts";
import type { Runtime } from "../runtime.ts";
import { isUpToDate, newRecording, settingsWith } from "./start.ts";

/** How long an agent has to close by itself after a rewind. */
const closeGraceMs = 5000;

/** A program that ends by one of these was asked to. */
const orderlySignals: readonly unknown[] = [null, "SIGINT", "SIGTERM", "SIGHUP"];

export interface LaunchOptions {
  readonly args: readonly string[];
  /** Is given each process of the agent's, so that signals can be passed on. */
  onStart(child: ChildProcess): void;
}

/** The path of the agent's program. Call this before a session is made for it. */
export function programOf({ caller }: Runtime, { name, title, npmPackage }: HookedAgent): string {
  const program = findProgram(name, searchPath(caller.env));
  if (program) return program;
  throw unsupported(
    `${title} was not found: there is no program '${name}' on your PATH.`,
    `Install it with: npm install -g ${npmPackage}`,
  );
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
  warnOfLostGuards(runtime, session, agent);

  for (let args = options.args, isFirst = true; ; isFirst = false) {
    const launch = await prepare(runtime, session, agent, { args, isFirst });
    const { exitCode, prompts } = await runRecorded(runtime, session, agent, launch, options);
    if (exitCode !== undefined) return exitCode;
    runtime.caller.notify(`${session.name} was rewound, so ${agent.title} starts again at that point.`);
    // A prompt among the arguments has been sent, and must not be sent again.
    args = commandLineOf(agent).withoutConversation(args.filter((arg) => !prompts.has(arg.trim())));
  }
}

function warnOfLostGuards({ caller }: Runtime, { name, settings }: SessionRecord, { title }: HookedAgent): void {
  const guards = [settings.network === false && "the network", settings.extensions?.length && "extensions"].filter(
    Boolean,
  );
  if (guards.length > 0)
    caller.notify(
      `${title} runs under its own rules, so the settings of ${name} for ${guards.join(" and ")} do not apply.`,
    );
}

type Launch = Awaited<ReturnType<typeof prepare>>;

/** Makes the folder and the agent's conversation ready, and stores the recording from which the recorder starts. */
async function prepare(
  runtime: Runtime,
  session: SessionRecord,
  agent: HookedAgent,
  { args, isFirst }: { args: readonly string[]; isFirst: boolean },
) {
  const { store, home } = runtime;
  const program = programOf(runtime, agent);
  await using lease = isFirst
    ? await holdSession(runtime, session)
    : await waitForLease(runtime, sessionResource(session.id), "the rewind");
  await finishRecording(runtime, session.id, lease);
  const journal = await Journal.open(store, session.id, lease);
  const sandbox = await readySandbox(runtime, sandboxIdOf(session));
  const notes =
    journal.entries.length > 0
      ? [...(await sandboxNotes(journal.state, sandbox)), ...(await editNotes(journal, sandbox))]
      : [];
  await journal.append(
    notes.map((note) => ({ ...note, runId: null })),
    { session: { settings: settingsWith(journal.session, agent) } },
  );

  const subfolder = join(sandbox.folder, session.settings.subfolder ?? "");
  const cwd = existsSync(subfolder) ? subfolder : sandbox.folder;
  const mark = newId();
  const env = { ...(await environmentIn(sandbox)), PWD: cwd, [markVariable]: mark, [recorderVariable]: session.id };
  const commandLine = commandLineOf(agent);
  const conversation = commandLine.choosesConversation(args)
    ? undefined
    : await conversationFor(journal, sandbox, agent, { cwd, env, program, args });
  const settingsFile = join(sandbox.stateFolder, `${agent.name}-settings-${session.id}.json`);
  const allArgs = commandLine.add(args, { hooks: hooksFor(agent, home), conversation, settingsFile, cwd });

  const recording = newRecording(journal, { agent: agent.name, cwd, conversation, open: { mark } });
  await journal.transaction((tx) => putRecording(tx, session.id, recording));
  return { program, args: allArgs, cwd, env, mark, settingsFile, isHere: sandbox.record.here };
}

/** The agent keeps all of the user's environment, keys too. In a sandbox, paths into their checkout lead into that. */
async function environmentIn(sandbox: Sandbox) {
  const { env } = sandbox.runtime.caller;
  return sandbox.record.here
    ? env
    : { ...withoutGitLocations(env), ...commandEnvironment(await unconfinedShell(sandbox)) };
}

/** The agent's own conversation, if that is still the session's. Otherwise one that is written for it, or a new one. */
async function conversationFor(
  journal: Journal,
  sandbox: Sandbox,
  agent: HookedAgent,
  place: AgentPlace & { program: string; args: readonly string[] },
) {
  const last = await getRecording(sandbox.runtime.store.db, journal.session.id);
  const own = last?.agent === agent.name && last.cwd === place.cwd && isUpToDate(last, journal) && last.conversation;
  if (own && agent.format.pathOf(own.id, place) === own.path) return { ...own, isNew: false };
  const asksProvider = agent.name === "codex" && !choosesCodexProvider(place.args);
  const providerOf = asksProvider ? () => codexProvider(place.program, place) : undefined;
  const written = await writeTranscript(
    agent,
    { ...place, providerOf },
    { session: journal.session, entries: journal.entries, sandbox },
  );
  if (written) return { ...written, firstSeq: 1, isNew: false };
  return agent.takesNewId
    ? { ...agent.format.newConversation(place), firstSeq: journal.state.seq + 1, isNew: true }
    : undefined;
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
  const exitCode: number = code ?? 128 + constants.signals[signal as NodeJS.Signals];
  return { prompts: supervisor.prompts, exitCode: wasRewound ? undefined : exitCode };
}
