// Which of a run's tools an agent's `approve` list names.
import type { Agent } from "../../agents/agent.ts";
import { didYouMean } from "../../core/text/suggest.ts";
import type { McpTool, McpTools } from "../../tools/mcp/connect.ts";
import type { Tool } from "../../tools/tool.ts";

/** A server's tool is named by its server, by its own full name, or by the name that it was given for providers. */
const namesOf = ({ server, fullName, name }: McpTool): string[] => [server, fullName, name];

/** The list, with the name under which the model calls each of the servers' tools in it. */
export const approvedNames = ({ approve }: Agent, tools: readonly McpTool[]): string[] => [
  ...approve,
  ...tools.flatMap((tool) => (namesOf(tool).some((name) => approve.includes(name)) ? tool.name : [])),
];

/** A notice for each name in the list that no tool has, since the tool that was meant would run unasked. */
export function unmatchedApprovals(agent: Agent, own: readonly Tool[], { tools, unreached }: McpTools): string[] {
  const ownNames = [...agent.tools, ...own].map(({ name }) => name);
  const known = new Set([...ownNames, ...Object.keys(agent.mcp), ...unreached, ...tools.flatMap(namesOf)]);
  const choices = [...new Set([...ownNames, ...tools.map(({ fullName }) => fullName)])];
  return agent.approve
    .filter((name) => !known.has(name) && !unreached.some((server) => name.startsWith(`${server}__`)))
    .map((name) => `'${name}' is under the agent's 'approve', but is none of its tools. ${didYouMean(name, choices)}`);
}
