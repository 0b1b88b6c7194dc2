// TLS settings as libpq reads them, so that a URL which works in psql works here. pg verifies the server in every mode,
// takes `sslrootcert=system` for a file's name, and has no mode that tries both ways.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import type { Environment } from "../../core/environment.ts";
import { badInput, messageOf } from "../../core/errors.ts";

const modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
const parameters = ["ssl", "sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword", "sslcrl"] as const;
const defaultFiles = {
  sslrootcert: "root.crt",
  sslcert: "postgresql.crt",
  sslkey: "postgresql.key",
  sslcrl: "root.crl",
};

/** Where Debian, Red Hat and macOS keep the authorities that OpenSSL trusts. */
const systemBundles = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

export interface TlsPlan {
  /** The URL without its TLS settings, which pg would let override ours. */
  readonly connectionString: string;
  /** The ways to connect, in the order in which to try them. */
  readonly choices: readonly (ConnectionOptions | false)[];
}

export function planTls(url: URL, env: Environment): TlsPlan {
  const bare = new URL(url);
  for (const name of parameters) if (bare.searchParams.has(name)) bare.searchParams.delete(name);
  return { connectionString: bare.href, choices: isSocket(url, env) ? [false] : choicesFor(url, env) };
}

const isSocket = ({ searchParams, hostname }: URL, env: Environment): boolean =>
  /^(?:\/|%2f)/i.test(searchParams.get("host") || hostname || env.PGHOST || "");

function choicesFor(url: URL, env: Environment): TlsPlan["choices"] {
  const setting = (name: string) => url.searchParams.get(name) || env[`PG${name.toUpperCase()}`] || undefined;
  const file = (name: keyof typeof defaultFiles) => {
    const usual = env.HOME && join(env.HOME, ".postgresql", defaultFiles[name]);
    const path = setting(name) ?? (usual && existsSync(usual) ? usual : undefined);
    return path === undefined ? undefined : readPem(name, path);
  };

  const usesSystem = setting("sslrootcert") === "system";
  const given = url.searchParams.get("sslmode") || modeOfFlag(url) || env.PGSSLMODE;
  const mode = modeOf(given || (usesSystem ? "verify-full" : "prefer"));
  if (usesSystem && mode !== "verify-full") {
    const message = `sslrootcert=system cannot be used with sslmode=${mode}, since anyone can get a public certificate.`;
    throw badInput(message, "Use sslmode=verify-full.");
  }
  if (mode === "disable") return [false];

  const ca = usesSystem ? systemAuthorities(env) : given === "no-verify" ? undefined : file("sslrootcert");
  if (mode === "verify-ca" && !ca) {
    const hint = "Name the authority's file with sslrootcert, or use sslmode=verify-full for a public one.";
    throw badInput("sslmode=verify-ca needs a root certificate.", hint);
  }
  const tls: ConnectionOptions = {
    ca,
    crl: ca && file("sslcrl"),
    cert: file("sslcert"),
    key: file("sslkey"),
    passphrase: url.searchParams.get("sslpassword") ?? undefined,
    // With a root certificate every mode checks the chain. Only one checks the name.
    rejectUnauthorized: mode === "verify-full" || ca !== undefined,
    ...(mode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
  return mode === "allow" ? [false, tls] : mode === "prefer" ? [tls, false] : [tls];
}

/** `ssl` is pg's own parameter. */
function modeOfFlag({ searchParams }: URL): string | undefined {
  const flag = searchParams.get("ssl");
  if (!flag || flag === "no-verify") return flag ?? undefined;
  return flag === "0" || flag === "false" ? "disable" : "verify-full";
}

function modeOf(given: string): (typeof modes)[number] {
  const mode = given === "no-verify" ? "require" : modes.find((each) => each === given);
  if (mode) return mode;
  throw badInput(`sslmode cannot be '${given}'.`, `Use one of ${modes.join(", ")}.`);
}

/** Where the system has no such file, Node's own authorities are used. */
function systemAuthorities(env: Environment): string[] | undefined {
  const bundle = env.SSL_CERT_FILE || systemBundles.find((path) => existsSync(path));
  if (!bundle) return undefined;
  return [bundle, env.NODE_EXTRA_CA_CERTS].flatMap((path) => (path ? readPem("sslrootcert", path) : []));
}

function readPem(parameter: string, path: string): string {
  const hint = `Correct ${parameter} in OFFSHOOT_DATABASE_URL, or PG${parameter.toUpperCase()}.`;
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch (cause) {
    throw badInput(`The file for ${parameter} cannot be read: ${messageOf(cause)}.`, hint, { cause });
  }
  if (text.includes("-----BEGIN ")) return text;
  throw badInput(`The file for ${parameter}, ${path}, is not in PEM format.`, hint);
}
