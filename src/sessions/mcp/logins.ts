// Signing in to the remote MCP servers that agents use, and out.

import { listAgents } from "../../agents/find.ts";
import { repositoryServers } from "../../agents/mcp/repository.ts";
import { settingsFolders } from "../../agents/settings-folders.ts";
import { badInput, messageOf, notFound } from "../../core/errors.ts";
import { didYouMean } from "../../core/text/suggest.ts";
import { clip } from "../../core/text/text.ts";
import { networkFor } from "../../loop/config/network.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { type SignInOptions, signIn } from "../../tools/mcp/oauth/sign-in.ts";
import { signOut } from "../../tools/mcp/oauth/sign-out.ts";
import { httpAddress } from "../../tools/mcp/server.ts";
import { fillVariables } from "../../tools/mcp/variables.ts";

type Options = Pick<SignInOptions, "scope" | "port" | "onLink"> & { readonly clientId?: string };

/** `server` is an address, or the name that an agent gives to one. Only the host is returned, as the rest may be secret. */
export async function signInToMcp(runtime: SandboxRuntime, server: string, { clientId, ...options }: Options) {
  const { env } = runtime.caller;
  const url = await addressOf(runtime, server);
  const secret = env.OFFSHOOT_MCP_CLIENT_SECRET || undefined;
  const client = clientId === undefined ? undefined : { client_id: clientId, client_secret: secret };
  await signIn(runtime, url, { ...options, ...networkFor(env), client });
  return { host: url.host };
}

export async function signOutOfMcp(runtime: SandboxRuntime, server: string) {
  const url = await addressOf(runtime, server);
  return { host: url.host, ...(await signOut(runtime, url, networkFor(runtime.caller.env))) };
}

async function addressOf(runtime: SandboxRuntime, server: string): Promise<URL> {
  const written = /[/$]/.test(server) ? server : await addressNamed(runtime, server);
  try {
    return httpAddress(fillVariables({ url: written }, runtime.caller.env).url);
  } catch (cause) {
    throw badInput(`The server cannot be used: ${messageOf(cause)}.`, "Give its whole address, with https://.", {
      cause,
    });
  }
}

async function addressNamed(runtime: SandboxRuntime, name: string): Promise<string> {
  const { env, notify } = runtime.caller;
  const folders = await settingsFolders(runtime.caller);
  const { agents } = await listAgents(folders, env);
  const { servers, isTrusted } = await repositoryServers(folders, env, notify);
  const remote = [isTrusted ? servers : {}, ...agents.map(({ spec }) => spec.mcp ?? {})]
    .flatMap((each) => Object.entries(each))
    .flatMap(([key, server]) => ("url" in server ? { key, url: server.url } : []));
  const [url, other] = new Set(remote.filter(({ key }) => key === name).map((each) => each.url));
  if (other)
    throw badInput(`Several agents have a server named '${name}', at different addresses.`, "Give the address.");
  if (url) return url;
  const choices = remote.length > 0 ? `${didYouMean(name, [...new Set(remote.map(({ key }) => key))])} ` : "";
  throw notFound(
    `No agent here has a remote MCP server named '${clip(name, 80)}'.`,
    `${choices}An address will do too.`,
  );
}
