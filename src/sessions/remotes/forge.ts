// The forge that a remote is on. Only the user's own config is asked, since it decides where tokens go.
import { loadConfig } from "../../agents/config.ts";
import type { ForgeRepository } from "../../core/pull-requests.ts";
import { forgeAt } from "../../forges/find.ts";
import type { Forge } from "../../forges/forge.ts";
import { hostsIn, repositoryOf } from "../../forges/hosts.ts";
import { tokenFor } from "../../forges/token.ts";
import type { Remote, UserRepository } from "./remote.ts";

type Runtime = UserRepository["runtime"];

const configOf = async ({ home }: Runtime) => (await loadConfig({ home })).config;

export async function forgeRepositoryOf({ runtime, urls }: Remote): Promise<ForgeRepository | undefined> {
  const config = await configOf(runtime);
  return urls.flatMap((url) => repositoryOf(url, config) ?? [])[0]?.repository;
}

export const connectTo = async (runtime: Runtime, repository: ForgeRepository, signal?: AbortSignal): Promise<Forge> =>
  forgeAt(repository, await configOf(runtime), runtime.caller.env, { signal });

/** The token of the forge that git reaches this remote at, over HTTP, if there is one. */
export async function forgeTokenOf({ runtime, urls: [used] }: Remote) {
  const config = await configOf(runtime);
  const hosts = hostsIn(config);
  const host = /^https?:/.test(used) && hosts.find(({ url }) => url === repositoryOf(used, config)?.repository.url);
  const token = host && (await tokenFor(host, hosts, runtime.caller.env, undefined).catch(() => undefined));
  return token ? { origin: new URL(host.url).origin, token: token.value } : undefined;
}
