// An outside agent's process, as the stream of messages that the SDK takes.
import { type AnyMessage, DEFAULT_MAX_MESSAGE_BYTES, type Stream } from "@agentclientprotocol/sdk";
import { getPath, tryParseJson } from "../../core/text/json.ts";
import { clip, formatBytes } from "../../core/text/text.ts";
import { Program, type ProgramOptions } from "../../exec/program.ts";

export type Launch = Pick<ProgramOptions, "executor" | "command" | "args" | "cwd" | "env">;

/** The time that the agent gets to save its own record of the session. */
const exitGraceMs = 2000;
const newline = 0x0a;

/** The SDK prints an error for an update of a kind that it does not know, so only those that we use reach it. */
const usedUpdates = new Set([
  "agent_message_chunk",
  "agent_thought_chunk",
  "tool_call",
  "tool_call_update",
  "plan",
  "usage_update",
]);

/** The SDK's own reader answers a line that is no message and reads on, so we would wait for ever and not say why. */
export function createTransport(launch: Launch, onMessage: () => void): { program: Program; stream: Stream } {
  const incoming = new TransformStream<AnyMessage, AnyMessage>();
  const writer = incoming.writable.getWriter();
  const ignore = () => {}; // The connection has been closed, and reads no more.
  let pieces: Buffer[] = [];
  let bytes = 0;
  let isBroken = false;

  function fail(reason: string): void {
    isBroken = true;
    program.fail(reason);
  }

  function takeLine(line: string): void {
    const message = tryParseJson(line);
    if (isMessage(message)) {
      onMessage();
      if (isUsed(message)) writer.write(message).catch(ignore);
    } else if (line) fail(`it printed something that is not the protocol: ${clip(line, 200)}`);
  }

  function onOutput(chunk: Buffer): void {
    for (let start = 0; start < chunk.length && !isBroken; ) {
      const found = chunk.indexOf(newline, start);
      const piece = chunk.subarray(start, found < 0 ? undefined : found + 1);
      start += piece.length;
      bytes += piece.length;
      pieces.push(piece);
      if (bytes > DEFAULT_MAX_MESSAGE_BYTES)
        fail(`it sent a message of over ${formatBytes(DEFAULT_MAX_MESSAGE_BYTES)}`);
      else if (found >= 0) {
        takeLine(Buffer.concat(pieces).toString().trim());
        [pieces, bytes] = [[], 0];
      }
    }
  }

  const program = new Program({ ...launch, exitGraceMs, onOutput, onEnd: () => void writer.close().catch(ignore) });
  const writable = new WritableStream<AnyMessage>({ write: (each) => program.write(`${JSON.stringify(each)}\n`) });
  return { program, stream: { readable: incoming.readable, writable } };
}

const isMessage = (value: unknown): value is AnyMessage => getPath(value, "jsonrpc") === "2.0";

const isUsed = (message: AnyMessage): boolean =>
  !("method" in message && message.method === "session/update") ||
  usedUpdates.has(Object(message.params).update?.sessionUpdate);
