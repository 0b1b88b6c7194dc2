import { z } from "zod";
import { component, Name, Time, Warnings } from "../routing/wire.ts";

/** Chooses an agent. `NAME@SESSION`, the `agent_id` of a fork that named its source's agent, chooses `NAME`. */
export const AgentId = Name.overwrite((id) => id.replace(/(?<=.)@[0-9a-f]{20}$/, ""));

export const Agent = component("Agent", {
  id: z.string(),
  object: z.literal("agent"),
  name: z.string(),
  description: z.string(),
  model: z.string().nullable(),
  version: z.int(),
  created_at: Time,
  updated_at: Time,
  warnings: Warnings.optional(),
});
export type Agent = z.output<typeof Agent>;
