import type { Subagents } from "../../loop/context.ts";
import type { Runtime } from "../runtime.ts";
import { closeChildren } from "./child.ts";
import { subagentTools } from "./tools.ts";

export const subagentsOf = (runtime: Runtime): Subagents => ({
  toolsFor: (parent, agent) => subagentTools(runtime, parent, agent),
  close: (parent) => closeChildren(runtime, parent),
});
