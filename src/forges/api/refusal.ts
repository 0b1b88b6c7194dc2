// What a forge's answer means for the user, when it is not the one that was asked for.
import { type ErrorCode, OffshootError } from "../../core/errors.ts";
import { getArray, getString, isObject, tryParseJson } from "../../core/text/json.ts";
import { clip, printable } from "../../core/text/text.ts";
import type { Answer, Connection } from "./connection.ts";

/** The forge itself said no. A caller that knows what it asked for can often say more. */
export class Refusal extends OffshootError {
  readonly status: number;
  /** The forge's own words. */
  readonly reason: string;

  constructor(status: number, reason: string, code: ErrorCode, message: string, hint: string) {
    super(code, message, hint);
    this.status = status;
    this.reason = reason;
  }
}

export const isRefusal = (error: unknown, ...statuses: number[]): error is Refusal =>
  error instanceof Refusal && statuses.includes(error.status);

/** The result of `request`, or undefined if the forge refuses it with one of `statuses`. */
export const unlessRefused = <Value>(request: Promise<Value>, ...statuses: number[]): Promise<Value | undefined> =>
  request.catch((error) => (isRefusal(error, ...statuses) ? undefined : Promise.reject(error)));

/** A server's text, fit for a message. Some servers repeat the token that they refuse. */
export const quoted = ({ token }: Connection, text: string): string =>
  clip(printable(text).replaceAll(token.value, "[token]").replace(/\s+/g, " ").trim(), 300).replace(/\.$/, "");

export function errorFor(connection: Connection, { status, headers, text }: Answer): OffshootError {
  const { repository, token, scopes } = connection;
  const { host } = new URL(repository.url);
  const json = tryParseJson(text);
  const reason = quoted(connection, reasonIn(json));
  const said = reason ? `: ${reason}` : ` (status ${status})`;
  const refusal = (code: ErrorCode, message: string, hint: string) => new Refusal(status, reason, code, message, hint);

  if (status >= 500) return refusal("forge_failed", `${host} failed${said}.`, "Try again in a few minutes.");
  if (status === 413) return refusal("bad_input", `The text is too long for ${host}.`, "Shorten it.");
  // A proxy's 403 or 404 says nothing of the token or of the repository.
  if (!isObject(json)) return notTheApi(connection, { status, headers, text });
  if (status === 401) {
    const message = `${host} does not accept ${token.label}, which is wrong, expired or revoked.`;
    return refusal("forge_unavailable", message, `${token.replace} ${scopes}.`);
  }
  if (status === 403) {
    const message = `${host} does not allow this with ${token.label}${said}.`;
    return refusal("forge_unavailable", message, howToBeAllowed(connection, headers));
  }
  if (status === 404) {
    const message = `${host} has no repository ${repository.owner}/${repository.name}, or ${token.label} cannot see it.`;
    return refusal("not_found", message, `Check the remote's URL. A private repository needs a token ${scopes}.`);
  }
  return refusal("refused", `${host} refused the request${said}.`, "Correct that, then try again.");
}

export function notTheApi(connection: Connection, { status, text }: Answer): OffshootError {
  const title = quoted(connection, text.slice(0, 10_000).match(/<title>([^<]*)/i)?.[1] ?? "");
  const what = /^\s*</.test(text) ? `a web page${title && `, '${title}'`}` : "something that is not a forge's answer";
  const hint = "Check the forge's 'url' and 'kind' in your config, and whether a proxy or a login page is in the way.";
  return new OffshootError("forge_failed", `${connection.baseUrl} sent ${what} (status ${status}).`, hint);
}

function reasonIn(json: unknown): string {
  const details = getArray(json, "errors").map((each) =>
    typeof each === "string"
      ? each
      : (getString(each, "message") ?? `${getString(each, "field")} is ${getString(each, "code")}`),
  );
  return details.join("; ") || (getString(json, "message") ?? "");
}

function howToBeAllowed(connection: Connection, headers: Headers): string {
  const signOn = headers.get("x-github-sso")?.match(/^required; url=(\S+)/)?.[1];
  if (signOn) return `Authorise the token for the organisation's single sign-on, at ${quoted(connection, signOn)}.`;
  const permissions = headers.get("x-accepted-github-permissions");
  if (permissions) return `Give the token this permission for the repository: ${quoted(connection, permissions)}.`;
  return `${connection.token.replace} ${connection.scopes}, of an account that has access to the repository.`;
}
