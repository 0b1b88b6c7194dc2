import { chmodSync, mkdirSync, realpathSync, statSync } from "node:fs";
import type { Agent } from "../agents/agent.ts";
import { findFoldersRoot } from "../agents/folders-root.ts";
import { homeOf } from "../agents/settings-folders.ts";
import type { Caller } from "../core/caller.ts";
import type { Environment } from "../core/environment.ts";
import { messageOf, OffshootError, systemCode } from "../core/errors.ts";
import type { Reader } from "../core/hints/phrase.ts";
import { Commands } from "../exec/commands/commands.ts";
import { GivenModels } from "../loop/config/given-models.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { noExtensions } from "../loop/listeners/listeners.ts";
import type { Engine, EngineRuntime, ServerServices } from "../runs/engines/engine.ts";
import { LiveEvents } from "../runs/events/live.ts";
import type { Duty } from "../runs/scheduler.ts";
import { Supervisor } from "../runs/supervisor.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { taskIdOf } from "../store/board/task-sessions.ts";
import { leaseMsOf, openStore } from "../store/store.ts";

export interface RuntimeOptions extends Reader, Pick<Caller, "lendTerminal"> {
  readonly env: Environment;
  /** "This repository" is the one around it. */
  readonly cwd: string;
  readonly notify?: (text: string) => void;
  readonly agents?: ReadonlyMap<string, Agent>;
  /** Without it there are none. */
  readonly extensionsOf?: LoopRuntime["extensionsOf"];
  readonly givenExtensions?: EngineRuntime["givenExtensions"];
  /** Keep the store in memory, and write nothing. Its sessions can have no files. */
  readonly inMemory?: boolean;
  /** The runtime is opened for `gc`, `rm` or `archive`, which must work on a full disk. */
  readonly freesSpace?: boolean;
  readonly server?: ServerServices;
  readonly isLibrary?: boolean;
  readonly strict?: LoopRuntime["strict"];
  /** Whose timed prompts and unfinished runs the process starts. By default its own timed prompts. */
  readonly duty?: Duty;
}

export async function openRuntime(options: RuntimeOptions): Promise<Runtime> {
  const { env, cwd, notify = () => {}, agents = new Map(), inMemory, freesSpace, wording, lendTerminal } = options;
  const home = inMemory ? homeOf(options) : makeHome(homeOf(options));
  const foldersRoot = inMemory ? () => home : await findFoldersRoot(home, env);
  const store = await openStore(
    inMemory
      ? { home: undefined }
      : { home, databaseUrl: env.OFFSHOOT_DATABASE_URL, env, leaseMs: leaseMsOf(env), freesSpace },
  );
  const commands = new Commands();
  let fileSettings: Promise<Runtime["fileSettings"]> | undefined;
  const hasWorkers = Boolean(env.OFFSHOOT_TEMPORAL_ADDRESS) && !inMemory;
  const openEngine = async () =>
    hasWorkers
      ? (await import("../runs/engines/temporal/engine.ts")).TemporalEngine.open(services)
      : (await import("../runs/engines/local.ts")).localEngine;
  let engine: Promise<Engine> | undefined;
  const services: EngineRuntime = {
    home,
    foldersRoot,
    store,
    commands,
    agents,
    hasWorkers,
    caller: { cwd: realpathSync.native(cwd), env, notify, progress: notify, wording, lendTerminal },
    models: new GivenModels(store.db),
    live: new LiveEvents(store, { isShared: store.isShared || hasWorkers }),
    server: options.server,
    isLibrary: options.isLibrary,
    strict: options.strict,
    resumesRuns: options.duty === "all",
    extensionsOf: options.extensionsOf ?? (async () => noExtensions),
    givenExtensions: options.givenExtensions,
    engine() {
      engine ??= openEngine();
      return engine;
    },
    openDriver: async (options) => (await import("../drivers/port.ts")).openDriver(options),
    subagentTools: async (...given) =>
      (await import("../sessions/subagents/tools.ts")).subagentTools(runtime, ...given),
    closeSubagents: async (parent) => (await import("../sessions/subagents/child.ts")).closeChildren(runtime, parent),
    async boardTools(sessionId) {
      const taskId = await taskIdOf(store.db, sessionId);
      return taskId ? (await import("../tasks/tools.ts")).toolsOfTask(runtime, taskId) : [];
    },
    async blame(session, path, range) {
      const { blameInSession } = await import("../explore/blame/in-session.ts");
      const { reportOf } = await import("../explore/blame/report.ts");
      return reportOf(await blameInSession(runtime, session, path, range));
    },
    async setupCommand({ path }) {
      const { loadConfig } = await import("../agents/config.ts");
      return (await loadConfig({ home, repository: path })).config.setup;
    },
    async fileSettings(repository) {
      fileSettings ??= import("../agents/file-settings.ts").then((loaded) => loaded.fileSettingsReader(home, notify));
      return (await fileSettings)(repository);
    },
  };
  const runtime: Runtime = {
    ...services,
    runs: new Supervisor(services),
    serviceOwners: new Set(),
    async [Symbol.asyncDispose]() {
      await Promise.all([...runtime.serviceOwners].map((owner) => owner[Symbol.asyncDispose]()));
      await runtime.runs.close();
      await (await engine?.catch(() => undefined))?.[Symbol.asyncDispose]();
      await commands[Symbol.asyncDispose]();
      await store[Symbol.asyncDispose]();
    },
  };
  return runtime;
}

/** The home holds conversations and copies of ignored files, so only its owner may enter. */
function makeHome(home: string): string {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    const { mode, uid } = statSync(home);
    // A sticky folder, such as /tmp, is everyone's.
    if (mode & 0o077 && !(mode & 0o1000) && uid === process.getuid?.()) chmodSync(home, 0o700);
    // The native function also corrects a name's case, where the file system ignores it. The file tools compare with that.
    return realpathSync.native(home);
  } catch (cause) {
    if (systemCode(cause) === "ENOSPC") throw cause;
    const message = `Cannot use ${home} as Offshoot's home: ${messageOf(cause)}.`;
    throw new OffshootError("store_failed", message, "Set OFFSHOOT_HOME to a folder that you can write to.", { cause });
  }
}
