// The user's credential files, which confined commands and the file tools cannot read.
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, relative } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { orUndefined } from "../../core/errors.ts";
import { isInside } from "../../core/paths.ts";
import { listSome } from "../../core/text/text.ts";
import { expandHome, readIfSmall, realPathOf, statOfTarget } from "../system/disk.ts";
import { type CredentialSource, credentialSources } from "./credential-sources.ts";

export interface Credential extends Pick<CredentialSource, "owner" | "symptom"> {
  /** As the user would write it, such as `~/.aws`. */
  readonly name: string;
  readonly real: string;
  /** What is shown in its place, if it holds settings too. */
  readonly redacted?: string;
}

export interface Credentials {
  readonly hidden: readonly Credential[];
  /** Paths that can be read although they lie in a hidden folder. */
  readonly shown: readonly string[];
}

export interface CredentialOptions {
  /** The config's `allow_read`. */
  readonly allowRead: readonly string[];
  /** Whose credentials stay readable. */
  readonly owners?: readonly string[];
  /** Values of git's `user.signingKey`, which may name a private key anywhere. */
  readonly signingKeys?: readonly string[];
}

/** Finds the credentials that exist now. A link hides what it leads to. */
export function findCredentials(env: Environment, options: CredentialOptions): Credentials {
  const { allowRead, owners = [], signingKeys = [] } = options;
  const home = env.HOME || homedir();
  const expand = (path: string) => expandHome(path, env);
  const existing = (paths: readonly string[]) =>
    paths.map(expand).filter((path) => isAbsolute(path) && existsSync(path));
  const allowed = existing(allowRead);
  const isAllowed = (path: string) =>
    allowed.some((each) => isInside(each, path) || isInside(realPathOf(each), realPathOf(path)));

  const hidden = new Map<string, Credential>();
  const shown = [...allowed];
  const signing = existing(signingKeys).filter((path) => textOf(path).includes("PRIVATE KEY"));
  const sources: CredentialSource[] = [
    sshKeys(home),
    { owner: "ssh", secret: signing },
    ...credentialSources(env, home),
  ];
  for (const { owner, symptom, secret, mixed = [], open = [] } of sources) {
    if (owners.includes(owner)) continue;
    const hide = (path: string, redacted?: string) => {
      const [real, name] = [realPathOf(path), isInside(home, path) ? `~/${relative(home, path)}` : path];
      // A variable may name the home itself, or `/dev/null` to turn a file off.
      if (isAllowed(path) || isInside(real, realPathOf(home)) || isInside("/dev", real) || hidden.has(real)) return;
      hidden.set(real, { owner, symptom, name, real, redacted });
    };
    for (const path of existing(secret).flatMap((each) => [each, ...linkedFilesIn(each)]))
      if (!mixed.includes(path) && !open.includes(path)) hide(path);
    shown.push(...existing(open));
    for (const path of existing(mixed)) {
      const redacted = withoutCredentials(textOf(path));
      if (redacted === undefined || isAllowed(path)) shown.push(path);
      else hide(path, redacted);
    }
  }
  const covers = [...hidden.values()].flatMap(({ real, name }) => [real, expand(name)]);
  const isCovered = (path: string) =>
    covers.some((cover) => isInside(cover, path) || isInside(cover, realPathOf(path)));
  return { hidden: [...hidden.values()], shown: shown.filter(isCovered) };
}

/** The credential that hides the real path `path`, if one does. */
export function credentialAt({ hidden, shown }: Credentials, path: string): Credential | undefined {
  const found = hidden.find(({ real }) => isInside(real, path));
  return found && !shown.some((each) => isInside(realPathOf(each), path)) ? found : undefined;
}

export const howToAllow = (names: readonly string[]): string =>
  `The user can allow it with 'allow_read: ${JSON.stringify(names)}' in their own config.yaml, in Offshoot's home.`;

const refusal = /permission denied|no such file|cannot open|EACCES|ENOENT/i;

/** Explains why a command may have failed, if it names a hidden file or complains as its program does without one. */
export function explainHidden(hidden: readonly Credential[], command: string, output: string, hasFailed: boolean) {
  if (!hasFailed && !refusal.test(output)) return undefined;
  const isNamed = ({ name, real }: Credential) =>
    [name.replace(/^~/, ""), real].some((path) => command.includes(path) || output.includes(path));
  const named = hidden.filter(isNamed);
  const names = (named.length > 0 ? named : hidden.filter(({ symptom }) => symptom?.test(output))).map(
    ({ name }) => name,
  );
  return names.length > 0
    ? `[Credentials in ${listSome(names)} are hidden from commands. ${howToAllow(names)}]`
    : undefined;
}

const publicSshFile = /^(config|known_hosts|authorized_keys|allowed_signers|rc$)|\.(pub|conf)$/;
const sshSettings = /^\s*(Host|Match|Include)[ =]/im;

/** Keys can have any name, so all is hidden but what is known to be public. The folder stays, for agents' sockets. */
function sshKeys(home: string): CredentialSource {
  const folder = join(home, ".ssh");
  const keysIn = (parent: string, depth: number): string[] =>
    entriesOf(parent).flatMap(({ name }) => {
      const path = join(parent, name);
      const stats = statOfTarget(path);
      if (stats?.isDirectory()) return depth > 0 ? keysIn(path, depth - 1) : [];
      if (!stats?.isFile()) return [];
      const text = name.startsWith("known_hosts") ? "" : textOf(path);
      return text.includes("PRIVATE KEY") || !(publicSshFile.test(name) || sshSettings.test(text)) ? [path] : [];
    });
  const identities = textOf(join(folder, "config")).matchAll(/^\s*IdentityFile[\s=]+"?([^"\r\n]+?)"?\s*$/gim);
  const elsewhere = Array.from(identities, ([, path = ""]) => path).filter((path) => !path.endsWith(".pub"));
  return { owner: "ssh", secret: [...keysIn(folder, 2), ...elsewhere], symptom: /Permission denied \(publickey/ };
}

/** A line that sets a credential, unless it only names the variable that holds one. */
const credentialLine = /^[^=]*?(token|_auth|authident|password|secret|_key|\bkey)\w*"?\s*[=:](?!\s*["']?\$\{)/i;
const userInUrl = /(?<=:\/\/)(?!\$\{)[^\s/@]+:(?!\$\{)[^\s/@]+@/;

/**
 * The settings without their credentials, or undefined if they have none. Hiding such a file whole would send a
 * request for a private package to the public registry.
 */
function withoutCredentials(text: string): string | undefined {
  const note = "# Offshoot hides a credential here, unless 'allow_read' in the user's config.yaml names this file.";
  const lines = text.split("\n").map((line) => (credentialLine.test(line) ? note : line.replace(userInUrl, "")));
  return lines.join("\n") === text ? undefined : lines.join("\n");
}

const linkedFilesIn = (folder: string): string[] =>
  entriesOf(folder)
    .flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : []))
    .filter((path) => statOfTarget(path)?.isFile());

/** What we cannot list or read, a command cannot either. */
const entriesOf = (folder: string) => orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [];

const maxSettingsBytes = 1024 * 1024;
const textOf = (path: string) => readIfSmall(path, maxSettingsBytes);
