import type { AgentDefinition, AiSdkTool, BuiltinTool, ToolDefinition, ToolSet } from "./types.ts";

export type ListedTool = ToolDefinition | BuiltinTool | { readonly name: string; readonly aiSdk: AiSdkTool };

export const isToolSet = (value: unknown): value is ToolSet =>
  typeof value === "object" &&
  value !== null &&
  !Array.isArray(value) &&
  Object.values(value).every((tool) => typeof tool === "object" && tool && !Array.isArray(tool));

/** An agent's tools as one list. Offshoot's own keep their names, in a `ToolSet` too. */
export function listTools(tools: AgentDefinition["tools"] = []): ListedTool[] {
  return [tools].flat().flatMap((given): ListedTool | ListedTool[] => {
    if (!isToolSet(given)) return given;
    return Object.entries(given).map(([name, tool]) =>
      "builtin" in tool || "handler" in tool ? tool : { name, aiSdk: tool },
    );
  });
}
