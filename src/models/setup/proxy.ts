import type { Environment } from "../../core/environment.ts";
import { OffshootError } from "../../core/errors.ts";

const loopback = /^(localhost|.+\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;

/**
 * The proxy that the usual variables name for `target`. Loopback has none, since at a proxy it means another machine.
 * Undici 6's `EnvHttpProxyAgent` would proxy loopback and the subdomains of a `NO_PROXY` host, and prints a warning.
 */
export function proxyFor(target: URL, env: Environment): URL | undefined {
  const name = target.protocol === "https:" ? "https_proxy" : "http_proxy";
  const variable = [name, name.toUpperCase()].find((each) => env[each]?.trim());
  if (!variable || loopback.test(target.hostname) || isExempt(target, env.no_proxy || env.NO_PROXY || ""))
    return undefined;
  const given = env[variable]?.trim() ?? "";
  const address = given.includes("://") ? given : `http://${given}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  // Its value is not shown, since it may hold a password.
  const hint = `Set it as in http://proxy.example:3128, or add ${target.hostname} to NO_PROXY.`;
  throw new OffshootError("model_unavailable", `${variable} is not the address of an HTTP or HTTPS proxy.`, hint);
}

function isExempt(target: URL, list: string): boolean {
  const port = target.port || (target.protocol === "https:" ? "443" : "80");
  return list
    .toLowerCase()
    .split(/[\s,]+/)
    .some((item) => {
      const domain = item.replace(/^\*?\./, "");
      const matches = (host: string) => host === domain || host.endsWith(`.${domain}`);
      return item === "*" || (domain !== "" && [target.hostname, `${target.hostname}:${port}`].some(matches));
    });
}
