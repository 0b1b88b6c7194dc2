import type { Tool } from "@modelcontextprotocol/client";
import { messageOf } from "../../core/errors.ts";
import { digest, legalToolName } from "../../core/repair/names.ts";
import { type Schema, uncheckedObject } from "../../core/schema.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import type { HandledTool } from "../tool.ts";
import type { ReconnectingServer } from "./reconnecting-server.ts";
import { outputOf } from "./result.ts";
import type { ConnectOptions, McpServer } from "./server.ts";

const maxServerInstructionChars = 4000;
const maxToolDescriptionChars = 4000;

/** The handler rejects only for a stop, with the signal's reason. Every other failure is an error result. */
export interface McpTool extends HandledTool<Schema<Record<string, unknown>>> {
  readonly server: string;
}

/** Disposal ends the servers' processes and sessions. */
export interface McpTools extends AsyncDisposable {
  readonly tools: readonly McpTool[];
  /** A section for the system prompt, or nothing. */
  readonly instructions: string;
}

export interface McpOptions extends ConnectOptions {
  /** Aborting this gives up on the servers that are still connecting. It has no effect afterwards. */
  readonly signal: AbortSignal;
  notify(text: string): void;
}

interface ConnectedServer {
  readonly name: string;
  readonly client: ReconnectingServer;
  readonly isProgram: boolean;
  readonly tools: readonly Tool[];
  readonly instructions: string;
}

/** Connects to all the servers at once. A server that fails only causes a notice and loses its tools. */
export async function connectMcp(servers: Readonly<Record<string, McpServer>>, options: McpOptions): Promise<McpTools> {
  const reached = await Promise.all(
    Object.entries(servers).map(([name, server]) => connectServer(name, server, options)),
  );
  const taken = new Set<string>();
  const sections = reached.filter((each) => each.instructions).map((each) => `## ${each.name}\n\n${each.instructions}`);
  return {
    tools: reached.flatMap((server) => server.tools.map((tool) => adapt(server, tool, taken))),
    instructions: sections.length > 0 ? wellFormed(["# MCP servers", ...sections].join("\n\n")) : "",
    async [Symbol.asyncDispose]() {
      await Promise.all(reached.map(({ client }) => client[Symbol.asyncDispose]()));
    },
  };
}

async function connectServer(name: string, server: McpServer, options: McpOptions): Promise<ConnectedServer> {
  // The SDK is slow to load, and most agents have no server.
  const { ReconnectingServer } = await import("./reconnecting-server.ts");
  const known = { name, client: new ReconnectingServer(name, server, options), isProgram: "command" in server };
  try {
    const { connection, tools } = await known.client.connect(options.signal);
    // Providers cache a request by its start, so the order must not depend on the server.
    const sorted = [...new Map(tools.map((tool) => [tool.name, tool])).values()].sort((a, b) =>
      a.name < b.name ? -1 : 1,
    );
    return { ...known, tools: sorted, instructions: clip(connection.instructions.trim(), maxServerInstructionChars) };
  } catch (error) {
    await known.client[Symbol.asyncDispose]();
    if (!options.signal.aborted) options.notify(messageOf(error));
    // The reason stays out of the system prompt, as it may hold paths and ports.
    const instructions = "This server could not be reached, so its tools are missing. Tell the user if you need them.";
    return { ...known, tools: [], instructions };
  }
}

function adapt({ name: server, client, isProgram }: ConnectedServer, tool: Tool, taken: Set<string>): McpTool {
  const plain = `${server}__${tool.name}`;
  // The tool `b__c` of the server `a` collides with the tool `c` of the server `a__b`.
  const name = legalToolName(taken.has(legalToolName(plain)) ? `${plain}_${digest(server, 8)}` : plain);
  taken.add(name);
  return {
    server,
    name,
    description: wellFormed(clip(tool.description?.trim() || tool.title || tool.name, maxToolDescriptionChars)),
    schema: uncheckedObject(tool.inputSchema),
    files: isProgram && tool.annotations?.readOnlyHint !== true ? "any" : "none",
    handler: async (args, context) => outputOf(await client.call(tool, args, context), context),
  };
}
