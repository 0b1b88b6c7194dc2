import { literalPattern } from "../../core/text/text.ts";
import type { Agent } from "../agent.ts";

/** Claude Code's names of tools have `_` for each character that providers refuse. */
const plain = (name: string): string => name.replace(/[^\w*-]/g, "_");

const matches = (pattern: string, name: string): boolean =>
  new RegExp(`^${plain(pattern).split(/\*+/, 4).map(literalPattern).join(".*")}$`).test(plain(name));

const isAbout = (pattern: string, server: string): boolean =>
  matches(pattern, server) || plain(pattern).startsWith(`${plain(server)}__`);

type Filtered = Pick<Agent, "mcpTools">;

/** Whether the agent may use any tool of this server of the repository's. */
export const usesServer = ({ mcpTools }: Filtered, server: string): boolean =>
  mcpTools !== undefined &&
  !mcpTools.deny?.some((pattern) => matches(pattern, server)) &&
  (mcpTools.allow?.some((pattern) => isAbout(pattern, server)) ?? true);

/** An agent has all the tools of a server that its list does not speak of, since that can only be one of its own. */
export function usesTool({ mcpTools }: Filtered, { server, fullName }: { server: string; fullName: string }): boolean {
  const names = (pattern: string) => matches(pattern, server) || matches(pattern, fullName);
  const allowed = mcpTools?.allow?.filter((pattern) => isAbout(pattern, server)) ?? [];
  return !mcpTools?.deny?.some(names) && (allowed.length === 0 || allowed.some(names));
}
