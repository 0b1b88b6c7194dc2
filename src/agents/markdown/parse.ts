// An agent in Claude Code's form: Markdown with front matter. Import this lazily: its parsers are slow to load.
import { basename } from "node:path";
import { isObject } from "../../core/text/json.ts";
import { clip, listSome, printable, wellFormed } from "../../core/text/text.ts";
import type { McpServer } from "../../tools/mcp/server.ts";
import type { AgentSpec } from "../agent.ts";
import { MarkdownFile, plainKey } from "../front-matter.ts";
import { claudeServer } from "../mcp/format.ts";
import { orReport, type SourceFile } from "../sources/source.ts";
import { toolsOf } from "./tools.ts";

export interface MarkdownAgent {
  readonly spec: AgentSpec;
  /** How the agent differs here from what its file says. Each line names the file. */
  readonly notices: readonly string[];
}

const maxPromptChars = 200_000;

const latestModels = new Map([
  ["sonnet", "claude-sonnet-5-5"],
  ["opus", "claude-opus-5-5"],
  ["opusplan", "claude-opus-5-5"],
  ["haiku", "claude-haiku-5-5"],
  ["fable", "claude-fable-5-1"],
]);

const readKeys =
  "name description model tools allowedtools disallowedtools permissionmode permission permissions readonly maxturns skills mcpservers";
/** A key such as `color` or `author` says nothing about a run. These do, or look like a misspelled restriction. */
const keysThatMatter = /tool|allow|deny|permi|hook|sandbox|^(memory|isolation|effort|initialprompt)$/;

/** Throws `bad_input` with the file, the line and the cause. */
export async function parseMarkdownAgent({ name: path, bytes }: SourceFile): Promise<MarkdownAgent> {
  const file = new MarkdownFile(bytes, path);
  if (!file.hasFrontMatter || file.keys.length === 0) {
    const hint = "Start the file with three lines: '---', 'name: what to call this agent' and '---'.";
    throw file.problem("", "there is no front matter", hint);
  }
  const stray = file.strayLine(/^\s*["']?(disallowed|allowed)?[-_]?tools["']?\s*([:=：]|\s[A-Z]\w+(,|$))/i);
  if (stray && !["tools", "allowed-tools"].some((key) => file.has(key)))
    throw stray("this line is not read as a key, so the agent would have every tool", "Start the line with 'tools:'.");
  const name = file.text("name") || basename(path).replace(/\.md$/i, "");
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N} .:_-]{0,63}$/u.test(name)) {
    const hint = "Use up to 64 letters, digits, dashes and underscores, as in 'code-reviewer'.";
    throw file.problem("name", `'${clip(name, 60)}' cannot be an agent's name`, hint);
  }
  if (file.body.length > maxPromptChars)
    throw file.problem("", `the prompt is over ${maxPromptChars.toLocaleString("en-US")} characters`, "Shorten it.");
  const turns = file.text("maxTurns");
  if (turns && !/^[1-9]\d{0,8}$/.test(turns))
    throw file.problem("maxTurns", `'maxTurns' cannot be '${clip(turns, 60)}'`, "Write a whole number, from 1.");

  const notices: string[] = [];
  const tell = (remark: string) => void notices.push(printable(`${path}: ${remark}.`));
  const ignored = file.keys.filter(
    (key) => keysThatMatter.test(plainKey(key)) && !readKeys.split(" ").includes(plainKey(key)),
  );
  if (ignored.length > 0) tell(`this has no effect: ${listSome(ignored)}`);
  const { tools = [], approve = [], mcpTools } = toolsOf(file, tell);
  const { mcp, shared } = await serversOf(file, path, (problem) => notices.push(problem));
  const isListed = (server: string) => mcpTools?.allow?.some((each) => each.startsWith(`${server}__`));
  const skills = file.list("skills");
  const preload = skills.length > 0 ? `Before you start, load these with the skill tool: ${skills.join(", ")}.` : "";
  const spec: AgentSpec = {
    name,
    description: printable(file.text("description").replaceAll("\\n", " ")),
    prompt: wellFormed([file.body, preload].filter(Boolean).join("\n\n")) || undefined,
    ...modelOf(file.text("model"), tell),
    tools: preload ? [...new Set([...tools, "skill"])] : tools,
    approve,
    ...(turns && { maxTurns: Number(turns) }),
    mcp,
    mcpTools: { ...mcpTools, allow: mcpTools?.allow?.concat(shared.filter((server) => !isListed(server))) },
  };
  return { spec, notices };
}

function modelOf(given: string, tell: (remark: string) => void): Pick<AgentSpec, "model" | "claudeModel"> {
  const name = given.toLowerCase().replace(/\[1m\]$/, "");
  if (["", "inherit", "default"].includes(name)) return {};
  if (/^[\w-]+\/\S+$/.test(name)) return { model: given };
  const claudeModel = latestModels.get(name) ?? (/^claude-[\w.-]+$/.test(name) ? name : undefined);
  if (!claudeModel) tell(`the model '${clip(given, 60)}' names no provider, so the default model is used`);
  return { claudeModel };
}

/** `mcpServers` lists definitions, and the names of servers that the repository defines. */
async function serversOf(file: MarkdownFile, path: string, report: (problem: string) => void) {
  const given = file.yaml("mcpServers") ?? [];
  if (file.text("mcpServers") && !file.yaml("mcpServers"))
    report(printable(`${path}: 'mcpServers' is not valid YAML.`));
  const items: unknown[] = typeof given === "string" ? file.list("mcpServers") : [given].flat();
  const mcp = new Map<string, McpServer>();
  for (const [name, definition] of items.filter(isObject).flatMap(Object.entries)) {
    const where = `${path}, server '${clip(name, 60)}'`;
    const server = await orReport(report, async () => claudeServer(where, definition, report));
    if (server) mcp.set(name, server);
  }
  return { mcp: Object.fromEntries(mcp), shared: items.filter((item) => typeof item === "string") };
}
