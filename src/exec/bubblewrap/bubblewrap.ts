import { execFile } from "node:child_process";
import type { Environment } from "../../core/environment.ts";
import { unsupported } from "../../core/errors.ts";
import { firstLine } from "../../core/text/text.ts";
import type { Confiner } from "../executor.ts";
import { ProcessTree } from "../processes/process-tree.ts";
import { findProgram, searchPath } from "../search-path.ts";
import { mountOptions } from "./mounts.ts";
import { strictMountOptions, systemMounts } from "./strict-mounts.ts";

const checkTimeoutMs = 10_000;

const notInstalled = { reason: "bubblewrap is not installed", remedy: "Install the 'bubblewrap' package" };

/** Strict isolation cannot be turned off. */
const hintFor = (remedy: string, strict: boolean) =>
  strict ? `${remedy}.` : `${remedy}, or set OFFSHOOT_CONFINE=off.`;

const readOnlyRoot = ["--ro-bind", "/", "/"];

const ownProcesses = [
  ...["--dev", "/dev"],
  ...["--proc", "/proc"],
  "--unshare-pid",
  "--die-with-parent",
  // Otherwise a command's `kill 0` reaches bubblewrap itself, and takes the last of the output with it.
  "--new-session",
  ...(process.getuid?.() === 0 ? ["--cap-drop", "ALL"] : []),
];

const isolation = [...readOnlyRoot, ...ownProcesses];

/** Shared memory and message queues would be a way from one sandbox into another. */
const strictIsolation = [...ownProcesses, "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"];

export const bubblewrap: Confiner = {
  name: "bubblewrap",

  async check(env, { strict } = { strict: false }) {
    const failed = (reason: string, remedy: string) =>
      ({ works: false, reason, hint: hintFor(remedy, strict) }) as const;
    if (process.platform !== "linux")
      return failed("bubblewrap needs Linux", "Run Offshoot in a Linux container or virtual machine");
    const bwrap = findProgram("bwrap", searchPath(env));
    if (!bwrap) return failed(notInstalled.reason, notInstalled.remedy);
    const failure = await probe(
      bwrap,
      strict ? [...strictIsolation, ...systemMounts().flat()] : isolation,
      checkTimeoutMs,
    );
    if (failure === undefined) return { works: true };
    return failed(`bubblewrap does not work here (${failure})`, "Allow unprivileged user namespaces for it");
  },

  executor(confinement, ourEnv) {
    const bwrap = findProgram("bwrap", searchPath(ourEnv));
    const { strict } = confinement;
    if (!bwrap)
      throw unsupported(
        `Commands cannot be confined: ${notInstalled.reason}.`,
        hintFor(notInstalled.remedy, Boolean(strict)),
      );
    const network = confinement.network ? [] : ["--unshare-net"];
    const optionsIn = (cwd: string) => [
      ...(strict ? strictIsolation : isolation),
      ...network,
      ...(strict ? strictMountOptions(confinement, strict) : mountOptions(confinement, cwd, ourEnv)),
      "--chdir",
      cwd,
    ];
    return {
      endsWithProgram: true,
      spawn({ command, args, cwd, env }, options) {
        const { setInside, outside } = splitLoaderVariables(env);
        return new ProcessTree(
          { command: bwrap, args: [...setInside, ...optionsIn(cwd), "--", command, ...args], cwd, env: outside },
          { ...options, watcherEnv: ourEnv, isWrapped: true },
        );
      },
      // Bubblewrap does not start inside itself for root, nor where AppArmor restricts user namespaces.
      async canNest(cwd) {
        const inner = [bwrap, "--unshare-user", "--unshare-pid", "--unshare-net", ...readOnlyRoot];
        // This has no time limit, or an agent would go unconfined because the machine was busy.
        return (await probe(bwrap, [...optionsIn(cwd), "--", ...inner])) === undefined;
      },
    };
  },
};

/** Runs a command that does nothing under `options`. Gives the reason if that fails. */
function probe(bwrap: string, options: readonly string[], timeoutMs?: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const args = [...options, "--", "/bin/sh", "-c", ":"];
    execFile(bwrap, args, { cwd: "/", env: {}, timeout: timeoutMs }, (error, _stdout, stderr) =>
      resolve(error ? firstLine(stderr) || firstLine(error.message) : undefined),
    );
  });
}

/** The loader's variables are set only inside, since bubblewrap itself must load nothing from the sandbox. */
function splitLoaderVariables(env: Environment): { setInside: string[]; outside: Environment } {
  const variables = Object.entries(env);
  const isForLoader = ([name]: [string, unknown]) => name.startsWith("LD_");
  return {
    setInside: variables
      .filter(isForLoader)
      .flatMap(([name, value]) => (value === undefined ? [] : ["--setenv", name, value])),
    outside: Object.fromEntries(variables.filter((variable) => !isForLoader(variable))),
  };
}
