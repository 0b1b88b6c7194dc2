// The SDK's transport can sign in by itself, but it would ask for a browser in the middle of a run, and would let two
// processes use one refresh token. So a run only sends the stored token, and renews it.

import { type FetchLike, OAuthError, refreshAuthorization } from "@modelcontextprotocol/client";
import { Secrets } from "../../../core/secrets/masking.ts";
import { secretsOfLogin } from "../../../sandbox/secrets/mcp-tokens.ts";
import type { Login, LoginFile } from "./logins.ts";

/** A token is renewed when this much of its life has passed. */
const renewalShare = 0.9;
/** After one of these errors no later try can succeed. */
const endsLogin: readonly string[] = ["invalid_grant", "invalid_client", "unauthorized_client"];

/** The sign-in could not be renewed this time. The server has not acted on the request. */
export class RenewalFailed extends Error {}

/** Adds one server's token to its requests. */
export class Bearer {
  /** Every token that has been read, so that a server which repeats one does not get it stored. */
  secrets = Secrets.none;
  readonly #file: LoginFile;
  readonly #fetch: FetchLike;

  constructor(file: LoginFile, authorizationFetch: FetchLike) {
    this.#file = file;
    this.#fetch = authorizationFetch;
  }

  /** A request that gets a 401 is sent once more, with a new token. With none to be had, the 401 is the answer. */
  wrap(send: FetchLike): FetchLike {
    const sendWith = (login: Login | undefined, ...[url, init]: Parameters<FetchLike>) => {
      const headers = new Headers(init?.headers);
      if (login) headers.set("authorization", `Bearer ${this.#remember(login).tokens.access_token}`);
      return send(url, { ...init, headers });
    };
    return async (url, init) => {
      // The file is read for each request, so that a run follows a sign-in or a sign-out.
      const stored = this.#file.read();
      const login = stored && isDue(stored) ? await this.#renew(stored).catch(() => stored) : stored;
      const response = await sendWith(login, url, init);
      if (response.status !== 401 || !login) return response;
      const renewed = await this.#renew(login);
      if (!renewed || renewed === login) return response;
      await response.body?.cancel();
      return sendWith(renewed, url, init);
    };
  }

  /** Returns `old` itself if it has no refresh token, and undefined if the sign-in has ended. */
  async #renew(old: Login): Promise<Login | undefined> {
    if (!old.tokens.refresh_token) return old;
    try {
      return await this.#file.update(async (login) => {
        const refreshToken = login?.tokens.refresh_token;
        // Another process may have renewed it while we waited.
        if (!refreshToken || login.issuedAt !== old.issuedAt) return login;
        const { authorizationServerUrl, metadata, resource, client: clientInformation } = this.#remember(login);
        const request = { metadata, resource, clientInformation, refreshToken, fetchFn: this.#fetch };
        return refreshAuthorization(authorizationServerUrl, request).then(
          (tokens) => ({ ...login, tokens, issuedAt: Date.now() }),
          (error) =>
            error instanceof OAuthError && endsLogin.includes(error.code) ? undefined : Promise.reject(error),
        );
      });
    } catch (cause) {
      throw new RenewalFailed("its sign-in could not be renewed", { cause });
    }
  }

  #remember(login: Login): Login {
    this.secrets = this.secrets.with(secretsOfLogin(login));
    return login;
  }
}

const isDue = ({ tokens: { expires_in: seconds }, issuedAt }: Login): boolean =>
  seconds !== undefined && Date.now() > issuedAt + seconds * 1000 * renewalShare;
