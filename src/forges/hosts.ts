// Which forges there are, and which of them a remote's URL is on. Nothing here needs a token or the network.
import type { Forge, ForgeKind } from "./forge.ts";

/** An entry of `forges` in the user's own config. */
export interface ForgeSetting {
  readonly url: string;
  readonly kind: ForgeKind | "forgejo";
  readonly token_env?: string | undefined;
  /** The host in its SSH remotes, if that is not the one in `url`. */
  readonly ssh_host?: string | undefined;
}

export interface ForgeConfig {
  readonly forges?: readonly ForgeSetting[] | undefined;
}

export interface ForgeHost extends ForgeSetting {
  /** With no final slash. */
  readonly url: string;
  readonly kind: ForgeKind;
}

export const githubUrl = "https://github.com";

/** The user's entries come first, so that one of them can give github.com another variable. */
export function hostsIn({ forges = [] }: ForgeConfig): ForgeHost[] {
  const own = forges.map(
    (setting): ForgeHost => ({
      ...setting,
      url: new URL(setting.url).href.replace(/\/+$/, ""),
      kind: setting.kind === "forgejo" ? "gitea" : setting.kind,
    }),
  );
  return [...own, { url: githubUrl, kind: "github" }];
}

/** The repository that a remote's URL names, or undefined if it is on no known forge. */
export function repositoryOf(remoteUrl: string, config: ForgeConfig): Pick<Forge, "kind" | "repository"> | undefined {
  const remote = parseRemote(remoteUrl.trim());
  if (!remote) return undefined;
  const [, folder, owner, name] = remote.path.match(/^(.*)\/([\w.-]+)\/([\w.-]+?)(?:\.git)?\/*$/) ?? [];
  if (!owner || !name || [owner, name].some((part) => /^\.\.?$/.test(part))) return undefined;
  const host = hostsIn(config).find(({ url, ssh_host }) => {
    const address = new URL(url);
    const isInFolder = folder === address.pathname.replace(/\/$/, "");
    if (!remote.isSsh) return remote.host === address.host && isInFolder;
    // SSH has a port of its own, and knows nothing of the folder that a web server puts the forge in.
    return [address.hostname, ssh_host?.toLowerCase()].includes(remote.host) && (folder === "" || isInFolder);
  });
  return host && { kind: host.kind, repository: { url: host.url, owner, name } };
}

function parseRemote(text: string): { isSsh: boolean; host: string; path: string } | undefined {
  const address = text.includes("://") ? text : text.replace(/^((?:[^/:]+@)?(?:\[[^\]]+\]|[^/:]+)):\/?/, "ssh://$1/");
  if (!URL.canParse(address)) return undefined;
  const url = new URL(address);
  const isSsh = /^(ssh|git\+ssh|ssh\+git|git):$/.test(url.protocol);
  if (!isSsh && !/^https?:$/.test(url.protocol)) return undefined;
  const host = (isSsh ? url.hostname : url.host).toLowerCase().replace(/^(ssh|www)\.(?=github\.com$)/, "");
  return { isSsh, host, path: url.pathname };
}
