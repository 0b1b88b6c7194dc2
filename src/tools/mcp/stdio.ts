import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { withoutGitLocations, withoutSecrets } from "../../core/environment.ts";
import { formatBytes } from "../../core/text/text.ts";
import { plainExecutor } from "../../exec/executor.ts";
import { Program } from "../../exec/program.ts";
import type { ConnectOptions, StdioServer } from "./server.ts";

export const maxMessageBytes = 64 * 1024 * 1024;
const exitGraceMs = 500;

/** A server's process. The SDK's own transport would leave it running if we are killed, or if it is behind `npx`. */
export class ProcessTransport implements Transport {
  onclose?: Transport["onclose"];
  onerror?: Transport["onerror"];
  onmessage?: Transport["onmessage"];

  readonly program: Program;
  readonly #buffer = new ReadBuffer({ maxBufferSize: maxMessageBytes });
  #wasCalled = false;

  constructor({ command, args = [], env: own }: StdioServer, { cwd, env }: ConnectOptions) {
    this.program = new Program({
      executor: plainExecutor,
      command,
      args,
      cwd,
      exitGraceMs,
      env: { ...withoutGitLocations(withoutSecrets(env)), PWD: cwd, ...own },
      onOutput: (chunk) => this.#read(chunk),
      onEnd: () => this.onclose?.(),
    });
  }

  start(): Promise<void> {
    return this.program.start();
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#wasCalled ||= "method" in message && message.method === "tools/call";
    this.program.write(serializeMessage(message));
  }

  /** Many servers keep running after their input ends, so one that was never called is ended without a wait. */
  close(): Promise<void> {
    return this.program.end({ atOnce: !this.#wasCalled });
  }

  #read(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.program.fail(`it sent a message of over ${formatBytes(maxMessageBytes)}`);
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Servers log to stdout. The buffer skips lines that are not JSON, but throws for JSON of another shape.
      }
    }
  }
}
