// The one declaration of an entry as every surface shows it. It is public: fields are added, never changed.
// Import only types from here, except in http/, because loading zod would slow every short command.
import { z } from "zod";
import type { Failure } from "../core/errors.ts";
import type { Usage } from "../core/usage.ts";

const Strings = z.array(z.string()).readonly();

/** The fields that every entry has. */
export const CommonFields = z.object({
  id: z.string(),
  seq: z.int(),
  runId: z.string().nullable(),
  kind: z.enum(["user", "assistant", "tool_result", "question", "approval", "note", "compaction", "end", "custom"]),
  text: z.string(),
  changed: Strings.describe("The work files that it changed."),
  changedLocal: Strings.describe("The outermost local (ignored) paths that it changed."),
  /** ISO 8601. */
  createdAt: z.string(),
  labels: Strings.optional(),
});

export const AttachmentView = z.object({ name: z.string(), mediaType: z.string(), bytes: z.int() });

export const AllowRuleView = z.object({
  tool: z.string(),
  prefix: z.string().optional().describe("The words that a command starts with. Without it, every call of the tool."),
});

const CallView = z.object({
  id: z.string(),
  name: z.string(),
  /** The arguments as the model wrote them, which may not be valid JSON. */
  input: z.string(),
  /** An outside agent's description of its call. */
  title: z.string().optional(),
});
export type CallView = Readonly<z.output<typeof CallView>>;

/** The fields that depend on the kind. `EntryView` says which kind has which. */
export const KindFields = z.object({
  /** `url` is a data URL, for a program that has asked for those. */
  attachments: z.array(AttachmentView.extend({ url: z.string().optional() })).readonly(),
  messageId: z.string().describe("The id that a chat's client gave the prompt."),
  model: z.string(),
  usage: z.custom<Usage>(),
  reasoning: z.string(),
  toolCalls: z.array(CallView).readonly(),
  finish: z.string(),
  tool: z.string(),
  callIndex: z.int().describe("The call's place in the reply before it."),
  status: z.string().describe("Of a tool's result, or of an early end."),
  cleared: z.literal(true).describe("The user cleared the conversation, so the model sees nothing from before."),
  approximate: z.literal(true).describe("An outside agent was at work, so its files may be of a later moment."),
  byHand: z.literal(true).describe("A note that holds files which were changed while no call ran."),
  isError: z.boolean(),
  customType: z.string(),
  /** What a tool returned for its program, or what an extension appended. */
  data: z.unknown(),
  dataIsOutput: z.literal(true).describe("`data` is the output of a tool of the AI SDK."),
  denial: z.object({ reason: z.string().optional() }).describe("A person refused to approve the call."),
  passedOn: z.literal(true).describe("The answer, yes or no, went to the subagent that had asked."),
  wants: z.enum(["approval", "answer"]),
  suggestedRule: AllowRuleView.describe("What approving with `always` would allow from then on."),
  always: AllowRuleView.describe("The rule that came with an approval."),
  byRule: z.literal(true).describe("A rule approved the call, so nobody was asked."),
  error: z.custom<Failure>(),
  cancelled: Strings.describe("The queued prompts that a stop handed back."),
  partialReply: z.string().describe("The words that had been shown of a reply that was stopped or failed."),
});

type Common = z.output<typeof CommonFields>;
type Fields = z.output<typeof KindFields>;

/** Other kinds' fields are declared as undefined, so that a program can read them without checking `kind` first. */
type Variant<Kind extends Common["kind"], Always extends keyof Fields, Maybe extends keyof Fields = never> = Readonly<
  Omit<Common, "kind"> & { kind: Kind } & Pick<Fields, Always> &
    Partial<Pick<Fields, Maybe> & Record<Exclude<keyof Fields, Always | Maybe>, undefined>>
>;

export type EntryView =
  | Variant<"user", never, "attachments" | "messageId">
  | Variant<"assistant", "model" | "usage" | "toolCalls" | "finish", "reasoning">
  | Variant<
      "tool_result",
      "tool" | "callIndex" | "status" | "isError",
      "attachments" | "data" | "dataIsOutput" | "denial" | "usage" | "approximate"
    >
  | Variant<"question", "tool" | "callIndex" | "wants", "suggestedRule">
  | Variant<"approval", "tool" | "callIndex", "always" | "byRule" | "passedOn">
  | Variant<"note", never, "usage" | "approximate" | "byHand">
  | Variant<"compaction", "model" | "usage", "cleared">
  | Variant<"end", "status", "error" | "cancelled" | "partialReply" | "usage">
  | Variant<"custom", "customType", "data">;
