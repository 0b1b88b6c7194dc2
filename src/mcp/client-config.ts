// The configuration that makes each MCP client start our server.
import type { Environment } from "../core/environment.ts";
import { badInput } from "../core/errors.ts";
import { clip } from "../core/text/text.ts";
import { passedVariables } from "./passed-variables.ts";

export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
}

export interface ClientConfig {
  readonly client: string;
  /** The file that `content` belongs in. */
  readonly file: string;
  readonly content: string;
  /** Further advice, in full sentences. */
  readonly notes: readonly string[];
}

const json = (value: unknown) => JSON.stringify(value, null, 2);
const quoted = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
// biome-ignore lint/suspicious/noTemplateCurlyInString: the editors' own notation
const workspace = "${workspaceFolder}";

const clients: Record<string, (launch: Launch, env: Environment) => Omit<ClientConfig, "client">> = {
  "claude-code": ({ command, args }) => ({
    file: ".mcp.json",
    content: json({ mcpServers: { offshoot: { type: "stdio", command, args } } }),
    notes: [
      `Or, for all your projects: claude mcp add --scope user offshoot -- ${[command, ...args].map(quoted).join(" ")}`,
      "To keep it out of your own checkout for certain, start it with --disallowedTools Bash Edit Write NotebookEdit",
    ],
  }),
  codex: ({ command, args }, env) => ({
    file: "~/.codex/config.toml",
    content: [
      "[mcp_servers.offshoot]",
      `command = ${JSON.stringify(command)}`,
      `args = [${args.map((arg) => JSON.stringify(arg)).join(", ")}]`,
      `env_vars = [${passedVariables(env)
        .map((name) => `"${name}"`)
        .join(", ")}]`,
      "startup_timeout_sec = 30",
      // By default Codex gives a call 60 seconds.
      "tool_timeout_sec = 3600",
    ].join("\n"),
    notes: [
      "Codex passes on only the variables in env_vars, which names those that are set now. Add any others that your commands need.",
      "To keep it out of your own checkout for certain, start it with --sandbox read-only",
    ],
  }),
  // Cursor does not promise to start a server in the project's folder.
  cursor: ({ command, args }) => ({
    file: ".cursor/mcp.json",
    content: json({
      mcpServers: {
        offshoot: { type: "stdio", command, args: args.includes("--dir") ? args : [...args, "--dir", workspace] },
      },
    }),
    notes: ["Or put it in ~/.cursor/mcp.json, for all your projects."],
  }),
  vscode: ({ command, args }) => ({
    file: ".vscode/mcp.json",
    content: json({ servers: { offshoot: { type: "stdio", command, args, cwd: workspace } } }),
    notes: [],
  }),
};

export function clientConfig(given: string, launch: Launch, env: Environment = {}): ClientConfig {
  const plain = given.toLowerCase().replace(/[\s_-]/g, "");
  const wanted = { claude: "claudecode", code: "vscode" }[plain] ?? plain;
  for (const [client, configOf] of Object.entries(clients))
    if (client.replace("-", "") === wanted) return { client, ...configOf(launch, env) };
  const hint = `Name one of ${Object.keys(clients).join(", ")}. Any other client needs only the command: offshoot mcp`;
  throw badInput(`There is no set-up for the client '${clip(given, 60)}'.`, hint);
}
