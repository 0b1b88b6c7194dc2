import { assertSecureTokenEndpoint, type FetchLike, selectClientAuthMethod } from "@modelcontextprotocol/client";
import { getString } from "../../../core/text/json.ts";
import type { ConnectOptions } from "../server.ts";
import { authorizationFetch } from "./fetch.ts";
import { type Login, LoginFile, type LoginHost } from "./logins.ts";

export interface SignedOut {
  readonly wasSignedIn: boolean;
  /** The authorization server has ended the tokens too. */
  readonly isRevoked: boolean;
}

/** The tokens are deleted first, so a server that is gone cannot keep anyone signed in. */
export async function signOut(
  host: LoginHost,
  url: URL,
  network: Pick<ConnectOptions, "fetchFor">,
): Promise<SignedOut> {
  let login: Login | undefined;
  await new LoginFile(host, url).update(async (stored) => {
    login = stored;
    return undefined;
  });
  if (!login) return { wasSignedIn: false, isRevoked: false };
  return { wasSignedIn: true, isRevoked: await revoke(login, authorizationFetch(network)).catch(() => false) };
}

/** As in RFC 7009, by which revoking a refresh token should end its access tokens too. The SDK has no call for it. */
async function revoke({ metadata, client, tokens }: Login, fetchFn: FetchLike): Promise<boolean> {
  const endpoint = getString(metadata, "revocation_endpoint");
  if (!endpoint) return false;
  const { client_id: id, client_secret: secret = "" } = client;
  const method = selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  const body = new URLSearchParams({ token: tokens.refresh_token ?? tokens.access_token, client_id: id });
  if (method === "client_secret_post") body.set("client_secret", secret);
  const headers = method === "client_secret_basic" ? { authorization: `Basic ${btoa(`${id}:${secret}`)}` } : undefined;
  return (await fetchFn(assertSecureTokenEndpoint(endpoint), { method: "POST", headers, body, redirect: "manual" })).ok;
}
