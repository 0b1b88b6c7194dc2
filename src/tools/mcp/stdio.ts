import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { type Environment, withoutGitLocations, withoutSecrets } from "../../core/environment.ts";
import { systemCode } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { formatBytes } from "../../core/text.ts";
import { searchPath } from "../../sandbox/commands/place.ts";
import { killAll, living, markVariable, send, untilGone } from "../../sandbox/commands/processes.ts";
import { watcherScript } from "../../sandbox/commands/scripts.ts";
import type { Place, StdioServer } from "./server.ts";

export const maxMessageBytes = 64 * 1024 * 1024;
const stderrTailChars = 2000;
/** How long a server has to leave once its stdin is closed, and again after SIGTERM. */
const leaveGraceMs = 500;
/** How long to wait for the last output of killed processes. Only one that escaped can use it all. */
const drainMs = 1000;

/**
 * A server's process. The SDK's own transport signals only the first process, which under `npx` is not the server,
 * and leaves both running if we are killed. This one has a process group and a watcher, as an agent's commands do.
 */
export class ProcessTransport implements Transport {
  onclose?: Transport["onclose"];
  onerror?: Transport["onerror"];
  onmessage?: Transport["onmessage"];

  readonly #server: StdioServer;
  readonly #cwd: string;
  readonly #env: Environment;
  readonly #mark = newId();
  readonly #buffer = new ReadBuffer({ maxBufferSize: maxMessageBytes });
  #child: ChildProcessWithoutNullStreams | undefined;
  #watcher: ChildProcess | undefined;
  #closing: Promise<void> | undefined;
  #drained = false;
  #stderr = "";
  #death: string | undefined;

  constructor(server: StdioServer, { cwd, env }: Place) {
    this.#server = server;
    this.#cwd = cwd;
    this.#env = env;
  }

  /** Why it ended, unless that was our wish. */
  get death(): string | undefined {
    return this.#death;
  }

  get stderrTail(): string {
    return this.#stderr.trim();
  }

  async start(): Promise<void> {
    const { command, args = [], env } = this.#server;
    const inherited = { ...withoutGitLocations(withoutSecrets(this.#env)), PWD: this.#cwd };
    const child = spawn(command, args, {
      cwd: this.#cwd,
      env: { ...inherited, ...env, [markVariable]: this.#mark },
      detached: true,
    });
    if (child.pid === undefined) {
      throw this.#whyNotStarted(await new Promise<Error>((resolve) => child.on("error", resolve)));
    }
    this.#child = child;
    this.#watcher = spawn("/bin/sh", ["-c", watcherScript, "offshoot", String(child.pid), this.#mark, ""], {
      cwd: "/",
      env: { PATH: searchPath(this.#env).join(":") },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    }).on("error", (error) => this.#die(`it could not be watched: ${error.message}`));
    for (const pipe of [child.stdin, this.#watcher.stdin]) pipe?.on("error", () => {}); // Its reader has ended.
    child.stdout.on("data", (chunk: Buffer) => this.#read(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-stderrTailChars);
    });
    child.on("exit", (code, signal) => this.#die(signal ? `it was ended by ${signal}` : `it exited with code ${code}`));
    child.on("close", () => {
      this.#drained = true;
    });
  }

  /** It does not wait for the pipe, which a hung server never empties. A request's own time limit covers that. */
  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.#closing ??= this.#end().finally(() => this.onclose?.());
    return this.#closing;
  }

  #read(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.#die(`it sent a message of over ${formatBytes(maxMessageBytes)}`);
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Servers log to stdout. The buffer passes over lines that are not JSON, but throws for JSON of another shape.
      }
    }
  }

  #die(reason: string): void {
    if (!this.#closing) this.#death = reason;
    void this.close();
  }

  /** The protocol's order: close its input, then SIGTERM, then SIGKILL. */
  async #end(): Promise<void> {
    const child = this.#child;
    const leader = child?.pid;
    if (!child || leader === undefined) return;
    const processes = { leader, mark: this.#mark };
    child.stdin.end();
    await untilGone(() => (child.exitCode === null && child.signalCode === null ? [leader] : []), leaveGraceMs);
    if (living(processes).length > 0) {
      send(-leader, "SIGTERM");
      await untilGone(() => living(processes), leaveGraceMs);
      await killAll(processes);
    }
    this.#watcher?.stdin?.end("\n");
    await untilGone(() => (this.#drained ? [] : [leader]), drainMs);
    for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
  }

  #whyNotStarted(cause: Error): Error {
    const { command } = this.#server;
    if (!existsSync(this.#cwd)) return new Error("the folder that it should run in is missing");
    if (systemCode(cause) === "EACCES") return new Error(`'${command}' is not executable`);
    if (systemCode(cause) !== "ENOENT") return cause;
    const hint = /\s/.test(command) ? ". Give the program alone as 'command', and the rest as 'args'" : "";
    return new Error(`there is no program '${command}'${hint}`);
  }
}
