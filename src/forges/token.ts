import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Environment } from "../core/environment.ts";
import { OffshootError } from "../core/errors.ts";
import { findProgram, searchPath } from "../exec/search-path.ts";
import { type ForgeHost, githubUrl } from "./hosts.ts";

export interface Token {
  readonly value: string;
  /** How a message names it, as in "the token in GH_TOKEN". */
  readonly label: string;
  /** How to supply another, as the start of a sentence. */
  readonly replace: string;
}

const githubVariables = ["GH_TOKEN", "GITHUB_TOKEN"];
/** `gh auth token` would print one of these in place of the login that it keeps for the host. */
const ghOverrides = [...githubVariables, "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
/** Long enough for a person to unlock a keychain. */
const ghTimeoutMs = 30_000;

export async function tokenFor(
  host: ForgeHost,
  hosts: readonly ForgeHost[],
  env: Environment,
  signal: AbortSignal | undefined,
): Promise<Token> {
  const variables = host.token_env ? [host.token_env] : host.url === githubUrl ? defaultVariables(hosts, env) : [];
  const variable = variables.find((name) => env[name]?.trim());
  if (variable) return checked(env[variable] ?? "", `the token in ${variable}`, `Set ${variable} to a token`);

  const hostname = new URL(host.url).host;
  const login = `'gh auth login${host.url === githubUrl ? "" : ` --hostname ${hostname}`}'`;
  const usesGh = host.kind === "github" && !host.token_env;
  const stored = usesGh ? await storedByGh(hostname, env, signal) : "";
  if (stored) return checked(stored, "the token of gh", `Run ${login} to get a token`);

  const set = variables[0]
    ? `Set ${variables[0]} to one`
    : "Name its variable with 'token_env' in your config's 'forges'";
  const hint = `${set}${usesGh ? `, or run ${login}` : ""}.`;
  throw new OffshootError("forge_unavailable", `There is no token for ${host.url}.`, hint);
}

/** The usual variables of github.com, less those that hold another forge's token. */
function defaultVariables(hosts: readonly ForgeHost[], env: Environment): string[] {
  const taken = hosts.filter(({ url }) => url !== githubUrl).map(({ token_env }) => token_env);
  // In a job of Enterprise Server or of Gitea, both variables are for the server that runs the job.
  if (env.GITHUB_SERVER_URL && env.GITHUB_SERVER_URL !== githubUrl) return [];
  return githubVariables.filter((name) => !taken.includes(name));
}

async function storedByGh(hostname: string, env: Environment, signal: AbortSignal | undefined): Promise<string> {
  const gh = findProgram("gh", searchPath(env));
  if (!gh) return "";
  const unset = Object.fromEntries(ghOverrides.map((name) => [name, undefined]));
  const options = { env: { ...env, ...unset }, timeout: ghTimeoutMs, signal };
  const printed = await promisify(execFile)(gh, ["auth", "token", "--hostname", hostname], options).catch(() => {});
  signal?.throwIfAborted();
  return printed?.stdout.trim() ?? "";
}

function checked(given: string, label: string, replace: string): Token {
  const value = given.trim();
  if (/^[!-~]+$/.test(value)) return { value, label, replace };
  const message = `There is a space, a line break or a character that no token has in ${label}.`;
  throw new OffshootError("forge_unavailable", message, `${replace}, with nothing else.`);
}
