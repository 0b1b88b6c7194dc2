// Whoever gets past this can run commands as the user.
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Context } from "hono";
import { deleteCookie, getCookie } from "hono/cookie";
import { badInput, systemCode } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { clip } from "../../core/text/text.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { HttpError } from "../routing/errors.ts";

/** `OFFSHOOT_TOKEN`, or one that is kept in the home, so that a restart signs nobody out. */
export function tokenOf({ home, caller }: Pick<Runtime, "caller" | "home">): string {
  const path = join(home, "token");
  const given = caller.env.OFFSHOOT_TOKEN?.trim();
  const token = given || storedToken(path);
  if (/^[\x21-\x7e]+$/.test(token)) return token;
  const message = `${given ? "OFFSHOOT_TOKEN" : path} is empty, or holds a space or a character that is not ASCII.`;
  throw badInput(message, `${given ? "Unset" : "Delete"} it, and one is made.`);
}

function storedToken(path: string): string {
  // The file is linked into place, so that two servers that start together both read the same whole token.
  const draft = `${path}.${newId()}`;
  writeFileSync(draft, `${randomBytes(32).toString("base64url")}\n`, { mode: 0o600 });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (systemCode(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft);
  }
  return readFileSync(path, "utf8").trim();
}

const digestOf = (text: string) => createHash("sha256").update(text).digest();
const urlOf = (text: string) => (URL.canParse(text) ? new URL(text) : undefined);

/** The host as it is written in a URL, where an IPv6 address is in brackets. */
export const bracketed = (host: string): string => (/^[^[].*:.*:|^::/.test(host) ? `[${host}]` : host);

function hostnameOf(given: string): string {
  const hostname = urlOf(given.includes("://") ? given : `http://${bracketed(given)}`)?.hostname;
  if (hostname && !hostname.includes("*")) return hostname;
  const hint = "Give one such as box.example.com.";
  throw badInput(`'${clip(given, 80)}' is not a host's name.`, hint);
}

/**
 * The board sends the token in this header, which leaves `Authorization` to a proxy's own sign-in. No cookie is ever
 * accepted: a browser sends a host's cookies to all its ports, and so to any server that an agent has started.
 */
export const boardTokenHeader = "offshoot-board-token";

export class Access {
  readonly #digest: Buffer;
  readonly #allowed: ReadonlySet<string>;
  readonly #hosts: ReadonlySet<string>;

  constructor(token: string, { host, allowHosts }: { host: string; allowHosts: readonly string[] }) {
    this.#digest = digestOf(token);
    this.#allowed = new Set(allowHosts.map(hostnameOf));
    const own = host === "0.0.0.0" || host === "::" ? [] : [hostnameOf(host)];
    this.#hosts = new Set(["localhost", "127.0.0.1", "[::1]", ...own, ...this.#allowed]);
  }

  /** Keeps out other sites' pages, also those that have pointed their own name at this machine. */
  checkHostAndOrigin({ req }: Context): void {
    const host = req.header("host") ?? "";
    const ours = urlOf(`http://${host}`);
    if (!ours || !this.#hosts.has(ours.hostname)) {
      const hint = "Use localhost, or start the server with --allow-host and that name.";
      throw new HttpError(403, `This server does not answer to the name '${clip(host, 80)}'.`, hint);
    }
    const origin = req.header("origin");
    if (origin === undefined || !/^(https?:|null$)/i.test(origin)) return;
    const theirs = urlOf(origin);
    // A proxy may have rewritten Host. Any other port is another program: an agent's dev server, perhaps.
    if (theirs && (theirs.host === ours.host || (theirs.port === "" && this.#allowed.has(theirs.hostname)))) return;
    throw new HttpError(403, `Pages of ${clip(origin, 80)} may not use this server.`, "Use the board that it serves.");
  }

  checkToken({ req }: Context): void {
    const bearer = /^bearer +(.*)$/i.exec(req.header("authorization") ?? "")?.[1];
    this.#check(req.header(boardTokenHeader) ?? bearer);
  }

  /** The page keeps the token of the link that opened it, so a link with a wrong one must not get the page as it is. */
  refuseWrongLink(context: Context): Response | undefined {
    const url = new URL(context.req.url);
    const given = url.searchParams.get("token");
    if (given === null || this.#isToken(given)) return undefined;
    if (!context.req.header("accept")?.includes("text/html")) this.#check(given);
    url.searchParams.delete("token");
    // A person is sent on to the sign-in page, which says what was wrong. Two slashes would name another host.
    return context.redirect(`${url.pathname.replace(/^\/+/, "/")}${url.search}#wrong-token`, 303);
  }

  /** Earlier versions put the token in a cookie for a year, which the browser would keep sending to other ports. */
  expireTokenCookies(context: Context): void {
    for (const [name, value] of Object.entries(getCookie(context)))
      if (/^offshoot_[0-9a-f]{6}$/.test(name) && this.#isToken(value)) deleteCookie(context, name, { path: "/" });
  }

  #isToken(given: string): boolean {
    return timingSafeEqual(digestOf(given), this.#digest);
  }

  #check(given: string | undefined): void {
    if (given !== undefined && this.#isToken(given)) return;
    const hint = "Open the link that 'offshoot serve' printed, or send its token as 'Authorization: Bearer TOKEN'.";
    throw new HttpError(401, given === undefined ? "This needs the server's token." : "That token is wrong.", hint);
  }
}
