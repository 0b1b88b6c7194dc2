// The schemas that routes share. Schemas check requests, make /openapi.json, and give the client its types.
import { z } from "zod";

/** An object that /openapi.json describes once, under this name, among its components. */
export const component = <Shape extends z.ZodRawShape>(id: string, shape: Shape) => z.object(shape).meta({ id });

export const Time = z.int().describe("Unix seconds.");

/** A name or an id. It goes into a query as text, where PostgreSQL allows no NUL; no name or id of ours has one. */
export const Name = z
  .string()
  .min(1)
  .max(4096)
  .regex(/^[^\0]*$/, "cannot hold a NUL");

export const Ref = z.union([z.int().min(1), Name]).describe("An entry's seq, its id, or a label.");

/** A boolean in a query. */
export const Flag = z.stringbool();

export const Count = z.coerce.number<number>().int();

export const maxSeq = 2 ** 31 - 1;
export const Seq = Count.min(0).max(maxSeq);

export const Failure = z.object({ code: z.string(), message: z.string(), hint: z.string().optional() });

export const Unmerged = component("Unmerged", {
  kind: z.enum(["change", "staged", "commits", "stash", "submodule", "worktree", "skipped", "unreadable"]),
  name: z.string(),
  id: z.string().describe("What to send in `confirmed`."),
  reason: z.string().optional().describe("Why no checkpoint holds it. No undo brings such an item back."),
});
export type Unmerged = z.output<typeof Unmerged>;

export const Confirmation = z.object({
  confirmed: z
    .array(z.string())
    .optional()
    .describe("The ids of a refusal's `unmerged`, to give up. Any other work refuses again, even with force."),
});

export const ErrorReply = component("Error", {
  error: Failure.extend({
    reason: z.string().optional().describe("The library's code, which says more: busy, cancelled, …"),
    unmerged: z.array(Unmerged).optional().describe("Where a deletion is refused over unmerged work, all of it."),
  }),
});
export type ErrorReply = z.output<typeof ErrorReply>;

export const Usage = component("Usage", {
  input_tokens: z.number(),
  output_tokens: z.number(),
  cache_read_tokens: z.number(),
  cache_write_tokens: z.number(),
  cost_usd: z.number().nullable().describe("Null while no call had a known price."),
});
export type Usage = z.output<typeof Usage>;

export const Warnings = z.array(z.string()).describe("What the command line would print as notes.");

/** The `warnings` field of a reply that leaves it out when there are none. */
export const ifAny = (warnings: string[]) => (warnings.length > 0 ? { warnings } : {});

export const pageQuery = (limit: number, order: "asc" | "desc") =>
  z.object({
    limit: Count.min(1).max(1000).default(limit),
    after: Name.optional().describe("The id of the last one of the page before."),
    before: Name.optional().describe("The id of the first one of the page after."),
    order: z.enum(["asc", "desc"]).default(order),
  });
export type PageQuery = z.output<ReturnType<typeof pageQuery>>;

export const pageOf = <Each extends z.ZodType>(each: Each) =>
  z.object({
    object: z.literal("list"),
    data: z.array(each),
    first_id: z.string().nullable(),
    last_id: z.string().nullable(),
    has_more: z.boolean(),
  });

export type Page<Each> = z.output<ReturnType<typeof pageOf<z.ZodType<Each>>>>;

/** One kind of frame of an event stream, or several that have the same fields. */
export const frame = <const Type extends string, Shape extends z.ZodRawShape>(type: Type | Type[], shape: Shape) =>
  z.object({ type: z.literal([type].flat() as Type[]) }).extend(shape);

/** All the frames of one event stream, as a component. Every stream has heartbeats. */
export const frames = <const Kinds extends readonly z.ZodObject[]>(id: string, kinds: Kinds) =>
  z.discriminatedUnion("type", [frame("session.heartbeat", {}), ...kinds]).meta({ id });
