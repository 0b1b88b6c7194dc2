import type { Environment } from "../core/environment.ts";
import { OffshootError } from "../core/errors.ts";
import type { ForgeRepository } from "../core/pull-requests.ts";
import type { Timing } from "./api/connection.ts";
import type { Forge } from "./forge.ts";
import { type ForgeConfig, hostsIn, repositoryOf } from "./hosts.ts";
import { tokenFor } from "./token.ts";

export { repositoryOf };

export interface ForgeOptions {
  /** Once it is aborted, every method rejects with its reason. */
  readonly signal?: AbortSignal | undefined;
  readonly timing?: Partial<Timing> | undefined;
}

interface Remote extends ForgeOptions {
  readonly remoteUrl: string;
  readonly config: ForgeConfig;
  readonly env: Environment;
}

/** Undefined if the remote is on no known forge. It sends no request, and rejects if there is no token. */
export async function findForge({ remoteUrl, config, env, ...options }: Remote): Promise<Forge | undefined> {
  const found = repositoryOf(remoteUrl, config);
  return found && forgeAt(found.repository, config, env, options);
}

/** The forge of a repository that was found earlier. The config must still list it, since that says whose the token is. */
export async function forgeAt(
  repository: ForgeRepository,
  config: ForgeConfig,
  env: Environment,
  { signal, timing }: ForgeOptions = {},
): Promise<Forge> {
  const hosts = hostsIn(config);
  const host = hosts.find(({ url }) => url === repository.url);
  if (!host) {
    const hint = "Add it to 'forges' in your own config.yaml, in Offshoot's home.";
    throw new OffshootError("forge_unavailable", `${repository.url} is not a forge that your config lists.`, hint);
  }
  const access = { repository, token: await tokenFor(host, hosts, env, signal), env, signal, timing };
  switch (host.kind) {
    case "github":
      return new (await import("./github/github.ts")).GitHub(access);
    case "gitea":
      return new (await import("./gitea/gitea.ts")).Gitea(access);
  }
}
