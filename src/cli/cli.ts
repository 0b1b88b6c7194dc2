import type { RuntimeOptions } from "../app/open-runtime.ts";
import type { Scope } from "../app/scope.ts";
import type { Caller } from "../core/caller.ts";
import { badInput, type Failure, failureFor } from "../core/errors.ts";
import { printable } from "../core/text/text.ts";
import type { Runtime } from "../sessions/runtime.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { Screen } from "./print/screen.ts";
import type { TraceExport } from "./trace-export.ts";

/** One invocation: where its words go, and its runtime, which is opened only if a command asks for it. */
export class Cli implements AsyncDisposable {
  readonly json: boolean;
  readonly out = new Screen(process.stdout);
  readonly err = new Screen(process.stderr);
  /** Called before anything is printed out of turn, so that a line in progress can be ended. */
  beforeNotice = () => {};
  #scope: Scope | undefined;
  #traces: TraceExport | undefined;

  constructor({ json }: { json: boolean }) {
    this.json = json;
  }

  get options(): RuntimeOptions {
    try {
      return { env: process.env, cwd: process.cwd(), notify: (text) => this.notice(text) };
    } catch (cause) {
      throw badInput("The current folder no longer exists.", "Change to one that does.", { cause });
    }
  }

  /** Whether there is a person at a terminal to ask. */
  get canAsk(): boolean {
    return process.stdin.isTTY && process.stderr.isTTY && !this.json;
  }

  /** A command does not hold the terminal, so it has nothing to give up. */
  get lendTerminal(): Caller["lendTerminal"] {
    return this.canAsk ? (work) => work() : undefined;
  }

  async open({ freesSpace = false } = {}): Promise<Runtime> {
    this.#scope ??= await (await import("../app/scope.ts")).Scope.open({ ...this.options, freesSpace });
    return this.#scope.runtime;
  }

  async find(name: string): Promise<[Runtime, SessionRecord]> {
    const [runtime, { findSession }] = await Promise.all([this.open(), import("../sessions/find.ts")]);
    return [runtime, await findSession(runtime, name)];
  }

  /** The command's outcome: `value` with `--json`, and otherwise whatever `show` prints. */
  result(value: unknown, show: (out: Screen) => void): void {
    if (this.json) this.out.json(value);
    else show(this.out);
  }

  notice(text: string): void {
    this.beforeNotice();
    this.err.line(`${this.err.paint("yellow", "Note:")} ${printable(text)}`);
  }

  fail(failure: Failure): void {
    const error = failureFor({}, failure);
    if (this.json) this.out.json({ error });
    else this.explain(error);
  }

  explain({ message, hint }: Failure): void {
    this.beforeNotice();
    this.err.line(`${this.err.paint(["red", "bold"], "Error:")} ${printable(message)}`);
    this.err.line(`${this.err.paint("cyan", "Hint:")} ${printable(hint)}`);
  }

  /** Runs the command. If the environment names a collector, its runs are exported there. */
  async traced(command: () => Promise<unknown>): Promise<unknown> {
    const { env } = process;
    const endpoint = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim() || env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim();
    if (!endpoint || env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none")
      return command();
    this.#traces = (await import("./trace-export.ts")).startTraceExport(endpoint, (text) => this.notice(text));
    const { inTraceOf } = await import("../tracing/incoming.ts");
    return inTraceOf({ traceparent: env.TRACEPARENT, tracestate: env.TRACESTATE }, command);
  }

  /** Call this before the process ends. False means that a request to the collector may keep it from ending. */
  async flushTraces(): Promise<boolean> {
    return (await this.#traces?.flush()) ?? true;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#scope?.close();
  }
}
