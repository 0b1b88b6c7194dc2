import { statfsSync } from "node:fs";
import { mayBeInstalled } from "../agents/acp-presets.ts";
import { loadConfig } from "../agents/config.ts";
import { listAgents } from "../agents/find.ts";
import { settingsFolders } from "../agents/settings-folders.ts";
import { openRuntime, type RuntimeOptions } from "../app/open-runtime.ts";
import { failureFor, phrasesOf, toFailure } from "../core/errors.ts";
import { action, option, phrase } from "../core/hints/phrase.ts";
import { formatBytes, plural } from "../core/text/text.ts";
import { confineMode, confiner } from "../exec/confinement.ts";
import { canonicalModelId, defaultModelId, describeProviders, resolveModel } from "../models/setup/resolve.ts";
import { Git } from "../sandbox/git/git.ts";
import { checkGit } from "../sandbox/git/repository.ts";
import { listSessions } from "../store/conversation/sessions.ts";
import { doctorResource } from "../store/coordination/resources.ts";
import { schemaVersion } from "../store/migrations/migrate.ts";
import { type Finding, type Outcome, ok, warning } from "./finding.ts";
import { checkWorkers } from "./runners.ts";

const leastFreeBytes = 1024 ** 3;

type Check = (options: RuntimeOptions) => Promise<Outcome>;

const checks: Readonly<Record<string, Check>> = {
  async git({ env, cwd }) {
    const version = await checkGit(env);
    if (await Git.in(cwd, env).succeeds(["var", "GIT_COMMITTER_IDENT"])) return ok(`git ${version}`);
    const hint = "Set 'git config --global user.name' and 'git config --global user.email'.";
    return warning(`git ${version} does not know who you are, so it cannot commit or merge`, hint);
  },

  async keys(options) {
    const { env, cwd } = options;
    const configured = await loadConfig(await settingsFolders(options)).then(
      ({ config }) => config.model,
      () => undefined,
    );
    let id: string;
    try {
      id = canonicalModelId(defaultModelId(env, configured), cwd);
      await resolveModel(id, env);
    } catch (error) {
      const { agents } = await listAgents(await settingsFolders(options), env);
      const outside = agents.find(({ spec }) => spec.acp)?.spec;
      if (!outside) throw error;
      const failure = toFailure(error);
      const hint = phrase`${phrasesOf(failure).hint} If ${option("agent")} is ${outside.name}, none is needed.`;
      return warning(failure.message, hint);
    }
    const set = describeProviders(env).flatMap(({ variable }) => (env[variable] ? [variable] : []));
    return ok(`the default model is ${id}${set.length > 0 ? `; set, but not tried: ${set.join(", ")}` : ""}`);
  },

  async store(options) {
    await using runtime = await openRuntime(options);
    const { store, home } = runtime;
    await using _ = await store.leases.tryAcquire(doctorResource);
    const { bavail, bsize } = statfsSync(home);
    const sessions = plural((await listSessions(store.db)).length, "session");
    const message = `${store.location}, version ${schemaVersion}, ${sessions}, ${formatBytes(bavail * bsize)} free`;
    return bavail * bsize >= leastFreeBytes
      ? ok(message)
      : warning(message, phrase`Free some space; ${action("gc")} can help.`);
  },

  async size(options) {
    await using runtime = await openRuntime(options);
    return ok(await (await import("./store-size.ts")).describeSize(runtime));
  },

  async workers(options) {
    await using runtime = await openRuntime(options);
    return await checkWorkers(runtime);
  },

  async confinement({ env }) {
    const mode = confineMode(env);
    const unconfined = "so an agent's commands can change any file that you can";
    if (mode === "off") return warning(`OFFSHOOT_CONFINE is off, ${unconfined}`, "Unset it to confine them.");
    const check = await confiner.check(env);
    if (check.works) return ok(`commands run under ${confiner.name}`);
    if (mode === "on")
      return { status: "error", message: `OFFSHOOT_CONFINE is on, but ${check.reason}`, hint: check.hint };
    return warning(`${check.reason}, ${unconfined}`, check.hint);
  },

  async settings(options) {
    const places = await settingsFolders(options);
    const [{ untrusted }, { agents, problems }] = [await loadConfig(places), await listAgents(places, options.env)];
    const [problem] = problems;
    if (problem) return warning(problem.message, problem.hint);
    if (untrusted) return warning(`${untrusted} is not used`, phrase`Read it, then run ${action("trust")}.`);
    const lacking = agents.find(({ spec }) => spec.acp && !mayBeInstalled(spec.acp, options.env))?.spec;
    if (lacking) {
      const message = `the agent '${lacking.name}' needs the program '${lacking.acp?.command}', which was not found`;
      return warning(message, "Install it, or fix 'acp.command' in the agent's file.");
    }
    const outside = agents.flatMap(({ spec }) => (spec.acp ? [spec.name] : []));
    const which = outside.length > 0 ? `outside agents: ${outside.join(", ")}` : "no outside agent is installed";
    return ok(`${plural(agents.length, "agent")}, and no mistake in any settings file; ${which}`);
  },
};

export interface DoctorOptions {
  /** Also read the whole store. */
  readonly verify?: boolean;
  /** Also send one small request to the model. Without this, nothing is sent to any provider. */
  readonly live?: boolean;
  /** The model to check, in place of the default one. */
  readonly model?: string;
}

/** Checks all that a run depends on. It needs no open store, since that is one of the things that may be wrong. */
export async function diagnose(given: RuntimeOptions, { verify, live, model }: DoctorOptions = {}): Promise<Finding[]> {
  const options = model === undefined ? given : { ...given, env: { ...given.env, OFFSHOOT_MODEL: model } };
  const checkLive: Check = async (options) => (await import("./live-check.ts")).checkLive(options, model);
  const findings: Finding[] = [];
  const hasFailed = (check: string) => findings.some(({ name, status }) => name === check && status === "error");
  for (const [name, check] of Object.entries({ ...checks, ...(live && { live: checkLive }) })) {
    if (name === "workers" && !options.env.OFFSHOOT_TEMPORAL_ADDRESS) continue;
    if ((name === "size" || name === "live") && hasFailed("store")) continue;
    try {
      const { hint, ...found } = await check(options);
      findings.push({ name, ...found, ...(hint && { hint: phrase`${hint}`.wordedFor(options) }) });
    } catch (error) {
      const { message, hint } = failureFor(options, toFailure(error));
      findings.push({ name, status: "error", message, hint });
    }
  }
  if (!hasFailed("git") && !hasFailed("settings")) {
    const loaded = await (await import("./loaded-files.ts")).loadedFiles(options);
    const told = findings.map(({ message, hint }) => `${message} ${hint}`);
    findings.push(...loaded.filter(({ message }) => !told.includes(message)));
  }
  if (!verify || hasFailed("store")) return findings;
  await using runtime = await openRuntime(options);
  return [...findings, ...(await (await import("./verify.ts")).verifyStore(runtime))];
}
