import type { Tool } from "@modelcontextprotocol/client";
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
  /** `SERVER__TOOL`, as a user writes it. `name` differs where a provider would refuse this. */
  readonly fullName: string;
}

/** Disposal ends the servers' processes and sessions. */
export interface McpTools extends AsyncDisposable {
  readonly tools: readonly McpTool[];
  /** A section for the system prompt, or nothing. */
  readonly instructions: string;
  /** The names of the servers that could not be reached. */
  readonly unreached: readonly string[];
  /** Brings `tools` up to date with what the servers have announced, and returns whether it has a new value. */
  refresh(signal: AbortSignal): Promise<boolean>;
}

export interface McpOptions extends ConnectOptions {
  /** Aborting this gives up on the servers that are still connecting. It has no effect afterwards. */
  readonly signal: AbortSignal;
}

interface ConnectedServer {
  readonly name: string;
  readonly client: ReconnectingServer;
  readonly isProgram: boolean;
  /** Undefined if the server could not be reached. */
  readonly instructions: string | undefined;
}

/** The reason stays out of the system prompt, as it may hold paths and ports. */
const notReached = "This server could not be reached, so its tools are missing. Tell the user if you need them.";

/** Connects to all the servers at once. A server that fails only causes a notice and loses its tools. */
export async function connectMcp(servers: Readonly<Record<string, McpServer>>, options: McpOptions): Promise<McpTools> {
  const all = await Promise.all(Object.entries(servers).map(([name, server]) => connectServer(name, server, options)));
  const sections = all.flatMap(({ name, instructions = notReached }) =>
    instructions ? `## ${name}\n\n${clip(instructions, maxServerInstructionChars)}` : [],
  );
  let lists = all.map(({ client }) => client.tools);
  let tools = toolsOf(all);
  return {
    get tools() {
      return tools;
    },
    unreached: all.flatMap(({ name, instructions }) => (instructions === undefined ? name : [])),
    instructions: sections.length > 0 ? wellFormed(["# MCP servers", ...sections].join("\n\n")) : "",
    async refresh(signal) {
      await Promise.all(all.map(({ client }) => client.refresh(signal)));
      if (all.every(({ client }, index) => client.tools === lists[index])) return false;
      [lists, tools] = [all.map(({ client }) => client.tools), toolsOf(all)];
      return true;
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(all.map(({ client }) => client[Symbol.asyncDispose]()));
    },
  };
}

async function connectServer(name: string, server: McpServer, options: McpOptions): Promise<ConnectedServer> {
  // The SDK is slow to load, and most agents have no server.
  const { ReconnectingServer } = await import("./reconnecting-server.ts");
  const client = new ReconnectingServer(name, server, options);
  return { name, client, isProgram: "command" in server, instructions: (await client.open(options.signal))?.trim() };
}

/** Providers cache a request by its start, so the order must not depend on the server. */
function toolsOf(servers: readonly ConnectedServer[]): McpTool[] {
  const taken = new Set<string>();
  return servers.flatMap((server) =>
    [...new Map(server.client.tools.map((tool) => [tool.name, tool])).values()]
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .map((tool) => adapt(server, tool, taken)),
  );
}

function adapt({ name: server, client, isProgram }: ConnectedServer, tool: Tool, taken: Set<string>): McpTool {
  const plain = `${server}__${tool.name}`;
  // The tool `b__c` of the server `a` collides with the tool `c` of the server `a__b`.
  const name = legalToolName(taken.has(legalToolName(plain)) ? `${plain}_${digest(server, 8)}` : plain);
  taken.add(name);
  return {
    server,
    name,
    fullName: plain,
    description: wellFormed(clip(tool.description?.trim() || tool.title || tool.name, maxToolDescriptionChars)),
    schema: uncheckedObject(tool.inputSchema),
    files: isProgram && tool.annotations?.readOnlyHint !== true ? "any" : "none",
    handler: async (args, context) => outputOf(await client.call(tool, args, context), context),
  };
}
