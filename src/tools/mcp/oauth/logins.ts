// Sign-ins to remote servers. Each is a file in the home, which confined commands cannot see, and never a row in the
// store, which may be shared, backed up or exported.

import { hash } from "node:crypto";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import { getString, tryParseJson } from "../../../core/text/json.ts";
import { mcpLoginsFolder } from "../../../sandbox/secrets/mcp-tokens.ts";
import { readIfThere } from "../../../sandbox/system/disk.ts";
import type { SandboxRuntime } from "../../../sandbox/system/runtime.ts";
import { loginResource } from "../../../store/coordination/resources.ts";

export type LoginHost = Pick<SandboxRuntime, "home" | "store">;

export interface Login {
  /** Tokens are renewed only where they were issued, whatever the server names later. */
  readonly authorizationServerUrl: string;
  readonly metadata?: AuthorizationServerMetadata;
  /** The name by which the authorization server knows the MCP server. */
  readonly resource?: string;
  readonly scope?: string;
  readonly client: OAuthClientInformationMixed;
  readonly tokens: OAuthTokens;
  /** When the tokens were issued, in Unix milliseconds. */
  readonly issuedAt: number;
}

const lockRetryMs = 50;
const lockTimeoutMs = 60_000;

/** The sign-in for one server, which is known by its whole address. */
export class LoginFile {
  readonly #host: LoginHost;
  readonly #key: string;
  readonly #path: string;

  constructor(host: LoginHost, { origin, pathname, search }: URL) {
    this.#host = host;
    this.#key = hash("sha256", origin + pathname + search);
    this.#path = join(mcpLoginsFolder(host.home), `${this.#key}.json`);
  }

  /** A damaged file counts as none, so that signing in again replaces it. */
  read(): Login | undefined {
    const login = tryParseJson(readIfThere(this.#path));
    const isWhole = getString(login, "tokens", "access_token") && getString(login, "client", "client_id");
    return isWhole ? (login as Login) : undefined;
  }

  /**
   * Replaces the sign-in with what `change` returns, while no other process does. A refresh token often works only once,
   * and a second use of it ends the whole sign-in.
   */
  async update(change: (login: Login | undefined) => Promise<Login | undefined>): Promise<Login | undefined> {
    await using _ = await this.#lock();
    const before = this.read();
    const after = await change(before);
    if (!after) await rm(this.#path, { force: true });
    else if (after !== before) {
      await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
      await writeFile(`${this.#path}.new`, JSON.stringify(after), { mode: 0o600, flush: true });
      await rename(`${this.#path}.new`, this.#path);
    }
    return after;
  }

  async #lock(): Promise<AsyncDisposable> {
    for (let waitedMs = 0; waitedMs < lockTimeoutMs; waitedMs += lockRetryMs) {
      const lease = await this.#host.store.leases.tryAcquire(loginResource(this.#key));
      if (lease) return lease;
      await sleep(lockRetryMs);
    }
    throw new Error("another process has been changing the sign-in for a minute");
  }
}
