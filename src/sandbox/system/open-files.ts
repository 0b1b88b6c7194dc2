// Which processes are at work in a folder. Only those that this user may inspect are seen.
import { execFile } from "node:child_process";
import { constants, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { Yielder } from "../../core/async/event-loop.ts";
import { orUndefined, unsupported } from "../../core/errors.ts";

export interface FolderUser {
  readonly pid: number;
  /** The program's name. Its arguments are left out, since they can hold secrets. */
  readonly command: string;
  /** The absolute paths in the folder that the process has open or mapped for writing. */
  readonly writing: string[];
  readonly cwdInside: boolean;
}

/** What one process has open anywhere, by real paths. */
export interface OpenFiles {
  readonly pid: number;
  readonly command: string;
  readonly cwd: string | undefined;
  readonly writing: readonly string[];
}

/** The processes that write in `folder` or have their working directory there. This process counts too. */
export async function processesUsing(folder: string): Promise<FolderUser[]> {
  return usersOf(folder, await listOpenFiles());
}

/** Looks at every process once. To ask about many folders, give the result to `usersOf` for each. */
export function listOpenFiles(): Promise<OpenFiles[]> {
  return existsSync("/proc/self/fd") ? listFromProc() : listFromLsof();
}

export function usersOf(folder: string, processes: readonly OpenFiles[]): FolderUser[] {
  const real = orUndefined(() => realpathSync.native(folder));
  if (real === undefined) return [];
  const isInside = (path: string) => path === real || path.startsWith(`${real}/`);
  return processes.flatMap(({ pid, command, cwd, writing: all }) => {
    const writing = [...new Set(all.filter(isInside))].map((path) => folder + path.slice(real.length)).sort();
    const cwdInside = cwd !== undefined && isInside(cwd);
    return writing.length > 0 || cwdInside ? [{ pid, command, writing, cwdInside }] : [];
  });
}

async function listFromProc(): Promise<OpenFiles[]> {
  const processes: OpenFiles[] = [];
  const yielder = new Yielder();
  for (const pid of readdirSync("/proc").map(Number).filter(Boolean)) {
    if (yielder.isDue) await yielder.yield();
    // A process can end at any moment, and another user's cannot be read.
    const descriptors = orUndefined(() => readdirSync(`/proc/${pid}/fd`));
    if (!descriptors) continue;
    const read = (file: string) => orUndefined(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";
    const target = (link: string) => orUndefined(() => readlinkSync(`/proc/${pid}/${link}`));
    // The mode of a descriptor's link says how the file was opened.
    const isForWriting = (fd: string) =>
      ((orUndefined(() => lstatSync(`/proc/${pid}/fd/${fd}`).mode) ?? 0) & constants.S_IWUSR) !== 0;
    const opened = descriptors.flatMap((fd) => {
      const path = target(`fd/${fd}`);
      return path?.startsWith("/") && isForWriting(fd) ? [path] : [];
    });
    // A shared mapping still writes to its file after the descriptor is closed.
    const mapped = [...read("maps").matchAll(/^\S+ .w.s \S+ \S+ \S+ +(\/.*)$/gm)].map(([, path = ""]) =>
      path.replaceAll("\\012", "\n"),
    );
    const cwd = target("cwd");
    processes.push({
      pid,
      command: basename(read("cmdline").split(/[\0 ]/, 1)[0] ?? "") || read("comm").trim(),
      cwd: cwd !== undefined && isLinked(cwd) ? cwd : undefined,
      writing: [...opened, ...mapped].filter(isLinked),
    });
  }
  return processes;
}

/** Linux adds these words to the path of a file that has lost its name, and which is therefore in no folder. */
const isLinked = (path: string): boolean => !path.endsWith(" (deleted)") || existsSync(path);

/**
 * Systems without /proc use `lsof`. This lists all processes, because `lsof +D` would walk the whole folder.
 * `lsof` does not say whether a mapping is writable, so a file counts only while a descriptor is open.
 */
export async function listFromLsof(): Promise<OpenFiles[]> {
  const processes: { pid: number; command: string; cwd: string | undefined; writing: string[] }[] = [];
  let [descriptor, access] = ["", ""];
  for (const line of (await runLsof()).split("\n")) {
    const [field, value, current] = [line[0], line.slice(1), processes.at(-1)];
    if (field === "p") processes.push({ pid: Number(value), command: "", cwd: undefined, writing: [] });
    else if (field === "f") [descriptor, access] = [value, ""];
    else if (field === "a") access = value;
    else if (field === "c" && current) current.command = unescapeLsof(value);
    else if (field === "n" && current && descriptor === "cwd") current.cwd = unescapeLsof(value);
    else if (field === "n" && current && (access === "w" || access === "u")) current.writing.push(unescapeLsof(value));
  }
  // Some versions list each thread as a process, with the same id and the same files.
  return processes.filter(({ pid }, index) => pid !== processes[index - 1]?.pid);
}

function runLsof(): Promise<string> {
  const env = { LC_ALL: "C", PATH: "/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin" };
  const options = { cwd: "/", env, encoding: "latin1", maxBuffer: Infinity, timeout: 60_000 } as const;
  return new Promise((resolve, reject) => {
    execFile("lsof", ["-n", "-P", "-w", "-F", "pcfan"], options, (cause, stdout) => {
      // `lsof` exits with 1 if it could not inspect some process, and still lists the others.
      if (!cause || (cause.code === 1 && stdout)) return resolve(stdout);
      const message = "Could not find out which programs are using the folder, because lsof failed.";
      reject(unsupported(message, "Check that 'lsof' is installed and runs.", { cause }));
    });
  });
}

const lsofEscapes: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", "\\": "\\" };

/** In the C locale, `lsof` escapes each byte that is not printable ASCII. */
function unescapeLsof(text: string): string {
  const bytes = text.replace(/\\(x[0-9a-f]{2}|[bfnrt\\])/g, (_, code: string) => {
    return lsofEscapes[code] ?? String.fromCharCode(Number.parseInt(code.slice(1), 16));
  });
  return Buffer.from(bytes, "latin1").toString();
}
