import { readFileSync } from "node:fs";
import type { Environment } from "../../../core/environment.ts";
import { badInput, messageOf, systemCode, unsupported } from "../../../core/errors.ts";

export interface TemporalSettings {
  readonly namespace: string;
  /** In the form that both the client and the worker take. */
  readonly connection: {
    readonly address: string;
    readonly apiKey?: string;
    readonly tls:
      | false
      | {
          readonly serverNameOverride?: string;
          readonly serverRootCACertificate?: Buffer;
          readonly clientCertPair?: { readonly crt: Buffer; readonly key: Buffer };
        };
  };
}

const prefix = "OFFSHOOT_TEMPORAL_";

export function temporalSettings(env: Environment): TemporalSettings {
  const given = (name: string) => env[prefix + name]?.trim() || undefined;
  const refuse = (name: string, problem: string, hint: string) => badInput(`${prefix}${name} ${problem}.`, hint);
  const file = (name: string) => {
    const path = given(name);
    try {
      return path === undefined ? undefined : readFileSync(path);
    } catch (error) {
      throw refuse(name, `cannot be read: ${messageOf(error)}`, "Give the path of a PEM file.");
    }
  };

  const address = given("ADDRESS");
  const example = "Give the Temporal server as host:port, such as localhost:7233.";
  if (!address) throw refuse("ADDRESS", "is not set", example);
  if (!/^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.test(address)) throw refuse("ADDRESS", "is not host:port", example);
  const [ca, crt, key, apiKey] = [file("TLS_CA"), file("TLS_CERT"), file("TLS_KEY"), given("API_KEY")];
  if (!crt !== !key) throw refuse(crt ? "TLS_KEY" : "TLS_CERT", "is not set", "A certificate and its key go together.");
  const wish = given("TLS")?.toLowerCase();
  if (wish && !/^(on|off|true|false|1|0)$/.test(wish)) throw refuse("TLS", `cannot be '${wish}'`, "Use on or off.");
  const serverNameOverride = given("TLS_SERVER_NAME");
  const usesTls = wish ? /^(on|true|1)$/.test(wish) : Boolean(apiKey ?? ca ?? crt ?? serverNameOverride);
  const tls = { serverNameOverride, serverRootCACertificate: ca, clientCertPair: crt && key && { crt, key } };
  return { namespace: given("NAMESPACE") ?? "default", connection: { address, apiKey, tls: usesTls && tls } };
}

/**
 * Temporal's packages are optional peers, being some hundreds of megabytes. Write `import("…").catch(notInstalled)`:
 * by that form a bundler knows that the package may be missing.
 */
export function notInstalled(cause: unknown): never {
  if (!systemCode(cause)?.endsWith("MODULE_NOT_FOUND")) throw cause;
  const install = ["client", "worker", "workflow", "activity"].map((name) => `@temporalio/${name}`).join(" ");
  const hint = `Run 'npm install ${install}', with -g if Offshoot was installed so. Or unset ${prefix}ADDRESS.`;
  throw unsupported("Temporal's packages are not installed.", hint, { cause });
}
