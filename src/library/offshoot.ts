import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Backup } from "../admin/backup.ts";
import { type DoctorOptions, diagnose } from "../admin/doctor.ts";
import type { Finding } from "../admin/finding.ts";
import { type Collected, collectGarbage } from "../admin/gc.ts";
import type { Agent, AgentSpec } from "../agents/agent.ts";
import { listAgents } from "../agents/find.ts";
import { settingsFolders } from "../agents/settings-folders.ts";
import { trust } from "../agents/trust.ts";
import { checkCount, checkType, ensure } from "../app/definitions/check.ts";
import { convertAgents } from "../app/definitions/convert.ts";
import type { AgentDefinition } from "../app/definitions/types.ts";
import type { Extension, Ui } from "../app/extensions/types.ts";
import { bindScope, Scope } from "../app/scope.ts";
import { disposeOnError } from "../core/async/scope-stack.ts";
import type { Caller } from "../core/caller.ts";
import { withCaller } from "../core/caller.ts";
import type { Environment } from "../core/environment.ts";
import { notFound } from "../core/errors.ts";
import { type AgentTrace, agentTraceOf } from "../explore/blame/agent-trace.ts";
import { blameInCheckout } from "../explore/blame/in-checkout.ts";
import { type BlameLine, type LineRange, viewBlame } from "../explore/blame/result.ts";
import { type RaceView, viewRace } from "../explore/race/view.ts";
import type { LoopRuntime } from "../loop/context.ts";
import type { Duty } from "../runs/scheduler.ts";
import { findSession } from "../sessions/find.ts";
import { type ListedSession, type ListOptions, listSessionViews } from "../sessions/history/list.ts";
import { type SearchHit, searchSessions } from "../sessions/history/search.ts";
import { type SessionTree, sessionTrees } from "../sessions/history/tree.ts";
import { shutDownAfterCrashes } from "../sessions/lifecycle/after-crash.ts";
import { type CreateOptions, createSession } from "../sessions/lifecycle/create.ts";
import type { RemovalConsent } from "../sessions/removal/consent.ts";
import { type Removed, removeSessions } from "../sessions/removal/remove.ts";
import { undoRemoveSession } from "../sessions/removal/undo.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { listRaces } from "../store/conversation/races.ts";
import type { FoundTranscript } from "../transcripts/discover.ts";
import { type RaceOptions, type RaceProgress, race, resumeRace } from "./explore.ts";
import { libraryWording } from "./hints.ts";
import { createHost } from "./host/create-host.ts";
import type { Host } from "./host/host.ts";
import { type IsolationOptions, strictnessOf } from "./isolation.ts";
import { findByMetadata, listOptionsOf, metadataAsJson } from "./metadata.ts";
import { choicesOf, graceMsOf, type SessionChoices } from "./options.ts";
import { Session } from "./session.ts";
import { Tasks } from "./tasks.ts";

export interface OpenOptions extends IsolationOptions {
  /** Where everything is stored. By default `OFFSHOOT_HOME`, or `~/.offshoot`. */
  readonly home?: string;
  readonly agents?: readonly AgentDefinition[];
  /** Functions, or paths of files. They apply to every session, beside those in the home and in trusted repositories. */
  readonly extensions?: readonly (Extension | string)[];
  /** In place of `process.env`: for keys, settings, and agents' commands. */
  readonly env?: Environment;
  /** Called with what the command line would print as a note. By default notes are dropped. */
  readonly onNotice?: (text: string) => void;
  /** Until it is closed, continues interrupted and suspended runs, and starts timed prompts, whoever sent them. */
  readonly resume?: boolean;
}

export interface CloseOptions {
  /** Lets each run finish its step, and leaves the rest of it, and queued prompts, for the next process. */
  readonly suspend?: boolean;
  /** How long a suspending run's tool or model call may continue. By default 25. */
  readonly graceSeconds?: number;
}

export interface CreateSessionOptions
  extends SessionChoices,
    Omit<CreateOptions, keyof SessionChoices | "extension" | "prompt"> {
  /** A folder in the repository that a new sandbox is a checkout of. */
  readonly repo?: string;
  /** Extensions of the session's own, as with `--extension`. Their paths are stored, so they hold in every process. */
  readonly extensionFiles?: readonly string[];
}

export interface HostOptions extends CreateSessionOptions {
  /** Beside those that apply anyway. They serve the host's session and its subagents. */
  readonly extensions?: readonly (Extension | string)[];
  /** How extensions ask the person. */
  readonly ui?: Partial<Ui>;
  /** The name or id of a session to start with, in place of a new one. */
  readonly session?: string;
}

export interface ImportOptions extends SessionChoices, Pick<CreateOptions, "name" | "here"> {
  /** A folder in the repository that it becomes a session of. By default the current one. */
  readonly repo?: string;
}

export interface AgentSummary {
  readonly name: string;
  readonly description: string;
  readonly source: "code" | "repository" | "home" | "built-in";
}

/** An open store, and the agents that this process can run on it. */
export class Offshoot implements AsyncDisposable {
  readonly tasks: Tasks;
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
    this.tasks = new Tasks(scope);
    bindScope(this, scope);
  }

  /** With `repo`, `files`, or a `sandbox` to continue from, the session has files. */
  createSession(options: CreateSessionOptions = {}): Promise<Session> {
    return this.#scope.run(async (runtime) => {
      const { session } = await createSession(runtime, await createOptionsOf(runtime, options));
      return new Session(this.#scope, session);
    });
  }

  /** A holder of one current session, for an interactive program. The options are also those of each new session. */
  createHost({ extensions, ui, session, ...options }: HostOptions = {}): Promise<Host> {
    return this.#scope.run(async (runtime) => {
      const toCreate = await createOptionsOf(runtime, options);
      return createHost(this.#scope, toCreate, { extensions: extensionsFrom(extensions), ui }, session);
    });
  }

  /** Makes a session of another program's transcript, or of an export. If that has been done before, it gives that one. */
  importSession(file: string, { repo, name, here, ...choices }: ImportOptions = {}): Promise<Session> {
    return this.#in(repo, async (runtime) => {
      const { importSession } = await import("../transcripts/import.ts");
      const options = { ...(await choicesOf(runtime, choices)), name, here };
      const { session } = await importSession(runtime, resolve(this.#scope.runtime.caller.cwd, String(file)), options);
      return new Session(this.#scope, session);
    });
  }

  /** The transcripts that pi, Claude Code, Codex and OpenCode have for a repository, newest first. */
  findTranscripts({ repo }: { readonly repo?: string } = {}): Promise<FoundTranscript[]> {
    return this.#in(repo, async (runtime) =>
      (await import("../transcripts/discover.ts")).findTranscripts(runtime.caller),
    );
  }

  /** By its name or its id. With `metadata`, a session that `listSessions` would leave out is `not_found` too. */
  getSession(session: string, options: Pick<ListOptions, "metadata"> = {}): Promise<Session> {
    return this.#scope.run(
      async (runtime) => new Session(this.#scope, await findByMetadata(runtime, String(session), options)),
    );
  }

  /** Newest first: all of them, or those that pass every filter that is given. */
  listSessions(options: ListOptions & { readonly repo?: string } = {}): Promise<ListedSession[]> {
    return this.#in(options?.repo, (runtime) =>
      listSessionViews(runtime, { ...listOptionsOf(options), all: options.repo === undefined }),
    );
  }

  search(
    text: string,
    { repo, limit }: { readonly repo?: string; readonly limit?: number } = {},
  ): Promise<SearchHit[]> {
    return this.#in(repo, (runtime) => {
      checkCount("limit", limit);
      return searchSessions(runtime, String(text), { all: repo === undefined, limit });
    });
  }

  /** The step that wrote each line of a file in the user's checkout. Its path starts from `repo`, or the current folder. */
  blame(file: string, { repo, ...range }: LineRange & { readonly repo?: string } = {}): Promise<BlameLine[]> {
    return this.#in(repo, async (runtime) => viewBlame(await blameInCheckout(runtime, String(file), range)));
  }

  /** As `blame`, as a record of the Agent Trace specification. */
  agentTrace(file: string, { repo, ...range }: LineRange & { readonly repo?: string } = {}): Promise<AgentTrace> {
    return this.#in(repo, async (runtime) => agentTraceOf(await blameInCheckout(runtime, String(file), range)));
  }

  /** The family of forks, rewinds and subagents that a session is in. */
  tree(session: Session | string): Promise<SessionTree[]> {
    return this.#scope.run(async (runtime) =>
      sessionTrees(runtime, await findSession(runtime, nameOrId(session), { exact: true })),
    );
  }

  /** Runs several models or agents side by side from one start, checks the work of each, and names the winner. */
  race(prompt: string, options: RaceOptions): Promise<RaceView> {
    return this.#in(options?.repo, (runtime) => race(this.#scope, runtime, prompt, options ?? {}));
  }

  /** Finishes a race that a crash interrupted, by its id or its name. One that is over is given as it is. */
  resumeRace(race: string, options: RaceProgress = {}): Promise<RaceView> {
    return this.#scope.run(() => resumeRace(this.#scope, race, options));
  }

  /** Newest first. */
  listRaces(): Promise<RaceView[]> {
    return this.#scope.run(async (runtime) =>
      Promise.all((await listRaces(runtime.store.db)).map((each) => viewRace(runtime, each, { brief: true }))),
    );
  }

  listAgents({ repo }: { readonly repo?: string } = {}): Promise<AgentSummary[]> {
    return this.#in(repo, async (runtime) => {
      const { agents } = await listAgents(
        repo === undefined ? { home: runtime.home } : await settingsFolders(runtime.caller),
        runtime.caller.env,
      );
      const inCode = [...runtime.agents.values()].map((agent) => summaryOf(agent, "code"));
      const inFiles = agents.map(({ spec, source }) => summaryOf(spec, source));
      return [...inCode, ...inFiles.filter(({ name }) => !runtime.agents.has(name))];
    });
  }

  /** Allows a repository's settings, servers, agents and commands, as they are now. Gives the files that this covers. */
  trust(repo: string): Promise<readonly string[]> {
    return this.#in(
      repo,
      async (runtime) =>
        (await trust(runtime.home, (await settingsFolders(runtime.caller)).repository, runtime.caller.env)).files,
    );
  }

  /** Removes all of them, or none. */
  removeSessions(sessions: readonly (Session | string)[], options?: RemovalConsent): Promise<Removed[]> {
    return this.#scope.run(async (runtime) => {
      const found = sessions.map((session) => findSession(runtime, nameOrId(session), { exact: true }));
      return removeSessions(runtime, await Promise.all(found), options);
    });
  }

  /** Brings back a session that has been removed, by its old name or its id, until the next `gc`. */
  undoRemove(session: Session | string, options?: { readonly name?: string }): Promise<Session> {
    return this.#scope.run(
      async (runtime) => new Session(this.#scope, await undoRemoveSession(runtime, nameOrId(session), options)),
    );
  }

  /** Erases what has been removed, and frees idle folders. With `dryRun`, it gives what would go, and changes nothing. */
  gc(options: { readonly olderThanDays?: number; readonly dryRun?: boolean } = {}): Promise<Collected> {
    return this.#scope.run((runtime) => collectGarbage(runtime, options));
  }

  /** With `verify`, it also reads the whole store. With `live`, it sends one small request to the model. */
  doctor(options: DoctorOptions = {}): Promise<Finding[]> {
    return this.#scope.run(({ caller: { env, cwd, wording } }) => diagnose({ env, cwd, wording }, options));
  }

  /** Copies the whole store to a file, even while it is in use. */
  backup(file: string): Promise<Backup> {
    return this.#scope.run(async (runtime) => (await import("../admin/backup.ts")).backUp(runtime, String(file)));
  }

  /** Stops the runs that this process is waiting for, or suspends them. Then it ends their commands, and closes the store. */
  async close({ suspend, graceSeconds }: CloseOptions = {}): Promise<void> {
    checkType(suspend, "boolean", "suspend is not a boolean.", "Pass true, or leave it out.");
    ensure(suspend || graceSeconds === undefined, "A grace is only for suspending.", "Pass suspend: true with it.");
    return suspend ? this.#scope.suspend(graceMsOf(graceSeconds)) : this.#scope.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #in<Value>(repo: string | undefined, work: (runtime: Runtime) => Promise<Value>): Promise<Value> {
    return this.#scope.run(async (runtime) =>
      work(repo === undefined ? runtime : withCaller(runtime, { cwd: folderAt(runtime, repo) })),
    );
  }
}

export async function openOffshoot(
  { home, agents = [], extensions = [], env = process.env, onNotice, resume, isolation, commandEnv }: OpenOptions,
  { wording = libraryWording, lendTerminal }: Pick<Caller, "wording" | "lendTerminal"> = {},
  duty: Duty = resume ? "all" : "own",
): Promise<Offshoot> {
  ensure(Array.isArray(agents), "agents is not an array.", "Pass them as agents: [one, another].");
  checkType(resume, "boolean", "resume is not a boolean.", "Pass true, or leave it out.");

  const strict = await strictnessOf({ isolation, commandEnv }, env);
  const withHome = home === undefined ? env : { ...env, OFFSHOOT_HOME: home };
  const options = { env: withHome, cwd: process.cwd(), notify: onNotice, agents: await convertAgents(agents, env) };
  const scope = await Scope.open(
    { ...options, duty, strict, wording, lendTerminal, isLibrary: wording === libraryWording },
    { extensions: extensionsFrom(extensions) },
  );
  const offshoot = new Offshoot(scope);
  await disposeOnError(offshoot, () => scope.run(shutDownAfterCrashes));
  if (resume) (await scope.scheduler()).start();
  return offshoot;
}

async function createOptionsOf(runtime: LoopRuntime, options: CreateSessionOptions): Promise<CreateOptions> {
  const { repo, metadata, extensionFiles, agent: _agent, model: _model, ...rest } = options;
  return {
    ...rest,
    ...(await choicesOf(runtime, options)),
    repo: repo === undefined ? null : folderAt(runtime, repo),
    prompt: undefined,
    extension: extensionFiles,
    metadata: metadata && metadataAsJson(metadata),
  };
}

function extensionsFrom(given: OpenOptions["extensions"] = []): (Extension | string)[] {
  const isFine = Array.isArray(given) && given.every((each) => typeof each === "function" || typeof each === "string");
  ensure(isFine, "extensions is not an array of functions and paths.", "Pass them as extensions: [(api) => { … }].");
  return given.map((each) => (typeof each === "string" ? resolve(each) : each));
}

function folderAt({ caller }: Pick<Runtime, "caller">, path: string): string {
  const folder = resolve(caller.cwd, String(path));
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return realpathSync.native(folder);
  throw notFound(`There is no folder ${folder}.`, "Pass the path of a git repository as repo.");
}

function summaryOf({ name, description = "" }: Agent | AgentSpec, source: AgentSummary["source"]) {
  return { name, description, source };
}

const nameOrId = (session: Session | string): string => (typeof session === "string" ? session : session.id);
