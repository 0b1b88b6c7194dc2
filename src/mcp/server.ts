// The server behind `offshoot mcp`, which speaks the protocol on stdin and stdout.
import { finished, PassThrough, Writable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import {
  CLIENT_INFO_META_KEY,
  McpServer,
  type McpServerFactory,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { RuntimeOptions } from "../app/open-runtime.ts";
import { clip, titleOf, wellFormed } from "../core/text/text.ts";
import { version } from "../package.ts";
import { boardTools } from "./board.ts";
import { McpDispatcher, type ServerOptions } from "./dispatcher.ts";
import { reportProgress } from "./progress.ts";
import { fileTools } from "./tools/files.ts";
import { otherSessionTools } from "./tools/others.ts";
import { mergeTool, sessionTools } from "./tools/session.ts";
import { generalInstructions } from "./wording.ts";

/** The SDK ends the connection at a longer message, since it cannot tell which request that was. */
export const maxMessageBytes = 64 * 1024 * 1024;

/** Without this, Claude Code cuts a long result to a preview. It is the most that it allows; our tools keep to less. */
const toolMeta = { "anthropic/maxResultSizeChars": 500_000 };

/** Serves until stdin closes or `signal` is aborted, and then until the calls in progress have been stopped. */
export async function serveMcp(where: RuntimeOptions, options: ServerOptions, signal: AbortSignal): Promise<void> {
  await using dispatcher = new McpDispatcher(where, options);
  const input = process.stdin.pipe(new PassThrough(), { end: false });
  const transport = new StdioServerTransport(input, reserveStdout(), { maxBufferSize: maxMessageBytes });
  let starting: Promise<McpServer> | undefined;
  const start: McpServerFactory = ({ era }) => {
    starting = serverFor(dispatcher, options, era);
    return starting;
  };
  const connection = serveStdio(start, { transport, onerror: (error) => where.notify?.(clip(error.message, 300)) });
  // The SDK drops what is unanswered at the end of its input. An `initialize` that is piped in should get its answer.
  finished(process.stdin, async () => {
    await nextTurn();
    await starting?.catch(() => {});
    await nextTurn();
    input.end();
  });
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
    signal.addEventListener("abort", () => resolve());
  });
  await connection.close();
  process.stdin.destroy();
}

/** From now on what anyone else prints, such as an extension with `console.log`, goes to stderr. */
function reserveStdout(): Writable {
  const { stdout, stderr } = process;
  const write = stdout.write.bind(stdout);
  stdout.write = stderr.write.bind(stderr);
  return new Writable({ write: (chunk: Buffer, _, done) => void write(chunk, done) });
}

export async function serverFor(
  dispatcher: McpDispatcher,
  { allowMerge }: ServerOptions,
  era = "legacy",
): Promise<McpServer> {
  // Without `initialize`, a client may get the instructions from a process that it starts only for that. Such
  // instructions cannot name a branch, so the first call claims one and its result names it.
  const instructions = era === "modern" ? generalInstructions : await dispatcher.instructions();
  const server = new McpServer({ name: "offshoot", version }, { instructions });
  const tools = [...fileTools(), ...sessionTools, ...otherSessionTools, ...boardTools];
  if (allowMerge) tools.push(mergeTool);
  for (const tool of tools) {
    const { name, description, schema: inputSchema, outputSchema, effect, isOpenWorld = false } = tool;
    const annotations = {
      readOnlyHint: effect === "reads",
      destructiveHint: effect === "overwrites",
      openWorldHint: isOpenWorld,
    };
    server.registerTool(
      name,
      { description, inputSchema, outputSchema, annotations, _meta: toolMeta },
      async (args, context) => {
        using progress = reportProgress(context);
        const request = { client: clientName(server, context), signal: context.mcpReq.signal };
        return await dispatcher.call(tool, args, { ...request, onOutput: progress.onOutput });
      },
    );
  }
  return server;
}

/** Newer versions of the protocol name the client in each request, and older ones at the start. */
function clientName({ server }: McpServer, { mcpReq }: ServerContext): string {
  const envelope: Partial<Record<string, { name?: unknown }>> = mcpReq.envelope ?? {};
  const name = envelope[CLIENT_INFO_META_KEY]?.name ?? server.getClientVersion()?.name;
  return (typeof name === "string" && clip(titleOf(wellFormed(name)), 60)) || "client";
}
