// This file loads nothing heavy, so importing Offshoot stays cheap.
import type { Schema } from "../../core/schema.ts";
import { checkAgent, checkTool } from "./check.ts";
import type { AgentDefinition, BuiltinTool, ToolDefinition } from "./types.ts";

/** Infers the handler's arguments from the schema, and refuses a definition that no provider would take. */
export function defineTool<Arguments extends Schema>(tool: ToolDefinition<Arguments>): ToolDefinition<Arguments> {
  checkTool(tool);
  return tool;
}

export function defineAgent(agent: AgentDefinition): AgentDefinition {
  checkAgent(agent);
  return agent;
}

const builtin = (name: string): BuiltinTool => Object.freeze({ name, builtin: true });

export const bash = builtin("bash");
export const read = builtin("read");
export const write = builtin("write");
export const edit = builtin("edit");
export const grep = builtin("grep");
export const glob = builtin("glob");
export const ask = builtin("ask");
export const blame = builtin("blame");
/** Gives the agent the skills that its sandbox has. */
export const skill = builtin("skill");
export const builtinTools: readonly BuiltinTool[] = Object.freeze([
  bash,
  read,
  write,
  edit,
  grep,
  glob,
  ask,
  blame,
  skill,
]);
