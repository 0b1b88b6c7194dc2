// Signing in to a remote server, and out. The SDK does the discovery, the registration, PKCE and the exchange.
import assert from "node:assert";
import {
  assertSecureTokenEndpoint,
  auth,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type OAuthTokens,
} from "@modelcontextprotocol/client";
import { abortable } from "../../../core/async/abort.ts";
import { badInput, OffshootError, orUndefined, refused } from "../../../core/errors.ts";
import { clip, printable } from "../../../core/text/text.ts";
import { rootCauseOf } from "../failure.ts";
import type { ConnectOptions } from "../server.ts";
import { Callback } from "./callback.ts";
import { authorizationFetch } from "./fetch.ts";
import { type Login, LoginFile, type LoginHost } from "./logins.ts";

const signInMinutes = 10;

export interface SignInOptions extends Pick<ConnectOptions, "fetchFor"> {
  /** Scopes to ask for beside those of the stored sign-in. By default, what the server asks for. */
  readonly scope?: string;
  /** A client that was registered by hand, for a server that registers none by itself. */
  readonly client?: OAuthClientInformationMixed;
  /** The port of that client's redirect address. By default any free one. */
  readonly port?: number;
  /** Shows the link. A person whose browser cannot reach this machine can give `paste` the address where it ended. */
  onLink(link: URL, paste: (address: string) => boolean): void;
}

export async function signIn(host: LoginHost, serverUrl: URL, options: SignInOptions): Promise<void> {
  if (!isSecure(serverUrl))
    throw badInput(`A token for ${serverUrl.host} would travel unencrypted.`, "Use the server's https address.");
  try {
    const file = new LoginFile(host, serverUrl);
    // A server names only the scope that one call lacks. With that alone, the other calls would be refused next.
    const scope = options.scope && computeScopeUnion(file.read()?.scope, options.scope);
    const login = await authorize(serverUrl, { ...options, scope });
    await file.update(async () => login);
  } catch (cause) {
    if (cause instanceof OffshootError) throw cause;
    const reason = clip(printable(rootCauseOf(cause)), 300).replace(/\.?$/, ".");
    const hint = "Check the address, and try again. A server that registers no clients needs the id of your own.";
    throw refused(`The sign-in to ${serverUrl.host} failed: ${reason}`, hint, { cause });
  }
}

const isSecure = (url: URL): boolean =>
  /^https?:$/.test(url.protocol) && orUndefined(() => assertSecureTokenEndpoint(url)) !== undefined;

async function authorize(serverUrl: URL, options: SignInOptions): Promise<Login> {
  const fetchFn = authorizationFetch(options);
  const challenge = await challengeOf(serverUrl, fetchFn);
  using callback = await Callback.listen(options.port);
  const provider = new Provider(callback, options);
  const scope = options.scope ?? challenge.scope;
  const request = { serverUrl, fetchFn, scope, resourceMetadataUrl: challenge.resourceMetadataUrl };
  await auth(provider, request);

  const answer = await abortable(callback.answer, AbortSignal.timeout(signInMinutes * 60_000)).catch(() => {
    throw refused(`Nobody signed in within ${signInMinutes} minutes.`, "Try again.");
  });
  const authorizationCode = answer.get("code");
  if (!authorizationCode) {
    const why = clip(printable(answer.get("error_description") ?? answer.get("error") ?? "no reason was given"), 300);
    throw refused(`The sign-in was refused: ${why}`, "Try again, and allow the access.");
  }
  await auth(provider, { ...request, authorizationCode, iss: answer.get("iss") ?? undefined });
  return provider.login;
}

/** A server's 401 says where its authorization server is described, and which scope it wants. */
async function challengeOf(serverUrl: URL, fetchFn: FetchLike) {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" });
  return extractWWWAuthenticateParams(await fetchFn(serverUrl, { method: "POST", headers, body }));
}

/** Holds one sign-in in memory, so that one which fails leaves the stored one as it was. */
class Provider implements OAuthClientProvider {
  readonly sdkLogger = {};
  readonly #callback: Callback;
  readonly #options: SignInOptions;
  #client: OAuthClientInformationMixed | undefined;
  #discovery: OAuthDiscoveryState | undefined;
  #resource: string | undefined;
  #askedScope: string | undefined;
  #tokens: OAuthTokens | undefined;
  #verifier = "";

  constructor(callback: Callback, options: SignInOptions) {
    [this.#callback, this.#options, this.#client] = [callback, options, options.client];
  }

  get login(): Login {
    assert(this.#discovery && this.#client && this.#tokens, "The SDK has saved all three by the end of a sign-in.");
    const { authorizationServerUrl, authorizationServerMetadata: metadata } = this.#discovery;
    const [resource, client, tokens] = [this.#resource, this.#client, this.#tokens];
    // An authorization server names the scope only if it differs from what was asked.
    const scope = tokens.scope ?? this.#askedScope;
    return { authorizationServerUrl, metadata, resource, scope, client, tokens, issuedAt: Date.now() };
  }

  get redirectUrl(): string {
    return this.#callback.url;
  }

  get clientMetadata() {
    return {
      client_name: "Offshoot",
      redirect_uris: [this.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    };
  }

  redirectToAuthorization(link: URL): void {
    if (!isSecure(link)) throw new Error("its sign-in page is not an https address");
    this.#askedScope = link.searchParams.get("scope") ?? undefined;
    this.#options.onLink(link, (address) => this.#callback.receive(address));
  }

  state = () => this.#callback.state;
  tokens = () => this.#tokens;
  clientInformation = () => this.#client;
  codeVerifier = () => this.#verifier;
  discoveryState = () => this.#discovery;

  saveTokens(tokens: OAuthTokens): void {
    this.#tokens = tokens;
  }

  saveClientInformation(client: OAuthClientInformationMixed): void {
    this.#client = client;
  }

  saveCodeVerifier(verifier: string): void {
    this.#verifier = verifier;
  }

  saveDiscoveryState(discovery: OAuthDiscoveryState): void {
    this.#discovery = discovery;
  }

  saveResourceUrl(resource: string): void {
    this.#resource = resource;
  }
}
