import { execFile } from "node:child_process";
import type { Environment } from "../core/environment.ts";
import { OffshootError } from "../core/errors.ts";
import { firstLine } from "../core/text/text.ts";
import { mountOptions } from "./bubblewrap/mounts.ts";
import { type Confinement } from "./commands/shell-config.ts";
import { findProgram, searchPath } from "./search-path.ts";

export type { Confinement };

export type ConfineMode = "auto" | "on" | "off";

export type ConfinementCheck =
  { readonly works: true } | { readonly works: false; readonly reason: string; readonly hint: string };

const checkTimeoutMs = 10_000;

const notInstalled = {
  reason: "bubblewrap is not installed",
  hint: "Install the 'bubblewrap' package, or set OFFSHOOT_CONFINE=off.",
};

export function confineMode(env: Environment): ConfineMode {
  const mode = env.OFFSHOOT_CONFINE?.trim().toLowerCase() || "auto";
  if (mode === "auto" || mode === "on" || mode === "off") return mode;
  throw new OffshootError("bad_input", `OFFSHOOT_CONFINE cannot be '${mode}'.`, "Set it to auto, on or off.");
}

/** Tries bubblewrap, since being installed is not enough: containers and some distributions forbid what it needs. */
export async function checkConfinement(env: Environment): Promise<ConfinementCheck> {
  if (process.platform !== "linux") {
    const hint = "Run Offshoot in a Linux container or virtual machine, or set OFFSHOOT_CONFINE=off.";
    return { works: false, reason: "bubblewrap needs Linux", hint };
  }
  const bwrap = findProgram("bwrap", searchPath(env));
  if (!bwrap) return { works: false, ...notInstalled };
  return new Promise((resolve) => {
    const args = [...isolation(), "--", "/bin/sh", "-c", ":"];
    execFile(bwrap, args, { cwd: "/", env: {}, timeout: checkTimeoutMs }, (error, _stdout, stderr) => {
      if (!error) return resolve({ works: true });
      const reason = `bubblewrap does not work here (${firstLine(stderr) || firstLine(error.message)})`;
      const hint = "Allow unprivileged user namespaces for it, or set OFFSHOOT_CONFINE=off.";
      resolve({ works: false, reason, hint });
    });
  });
}

/** What to put before a program and its arguments, so that it runs confined in `folder`. */
export function confinedPrefix(confinement: Confinement, folder: string, env: Environment): string[] {
  const bwrap = findProgram("bwrap", searchPath(env));
  if (!bwrap) {
    throw new OffshootError("unsupported", `Commands cannot be confined: ${notInstalled.reason}.`, notInstalled.hint);
  }
  const network = confinement.network ? [] : ["--unshare-net"];
  return [bwrap, ...isolation(), ...network, ...mountOptions(confinement, folder, env), "--chdir", folder, "--"];
}

/**
 * The command line and the environment with which to start `argv` behind `prefix`, which may be empty. The loader's
 * variables can lead into the sandbox, so they are set only inside: bubblewrap itself must load nothing from there.
 */
export function launchBehind(prefix: readonly string[], argv: readonly string[], env: Environment) {
  const [bwrap, ...options] = prefix;
  if (bwrap === undefined) return { argv, env };
  const isForLoader = ([name]: [string, unknown]) => name.startsWith("LD_");
  const inside = Object.entries(env)
    .filter(isForLoader)
    .flatMap(([name, value]) => (value === undefined ? [] : ["--setenv", name, value]));
  const outside: Environment = Object.fromEntries(Object.entries(env).filter((entry) => !isForLoader(entry)));
  return { argv: [bwrap, ...inside, ...options, ...argv], env: outside };
}

const isolation = (): string[] => [
  ...["--ro-bind", "/", "/"],
  ...["--dev", "/dev"],
  ...["--proc", "/proc"],
  "--unshare-pid",
  "--die-with-parent",
  // Otherwise a command's `kill 0` reaches bubblewrap itself, and takes the last of the output with it.
  "--new-session",
  ...(process.getuid?.() === 0 ? ["--cap-drop", "ALL"] : []),
];
