// A session's folder at an entry, in replies that are small enough for a page.
import { z } from "zod";
import { component, Name } from "../../routing/wire.ts";

type Ref = number | string;

export const PathQuery = z.object({
  at: Name.describe("An entry's seq, its id, or a label."),
  path: Name.optional().describe("By default, the top of its folder."),
});
export type PathQuery = { at: Ref; path?: string };

export const FolderItem = z.object({
  name: z.string(),
  kind: z.enum(["file", "link", "folder", "skipped"]),
  ignored: z.literal(true).optional(),
});
export type FolderItem = z.output<typeof FolderItem>;

const view = <const Kind extends string, Shape extends z.ZodRawShape>(kind: Kind, shape: Shape) =>
  z.object({ kind: z.literal(kind) }).extend(shape);

export const PathView = z
  .discriminatedUnion("kind", [
    view("folder", { items: z.array(FolderItem).readonly().describe("In no set order.") }),
    view("text", { bytes: z.int(), text: z.string() }),
    view("image", { bytes: z.int(), url: z.string().describe("A data URL.") }),
    view("binary", { bytes: z.int() }),
    view("large", { limit: z.int().describe("It has more bytes than this.") }),
    view("link", { target: z.string() }),
    view("skipped", { reason: z.string() }).describe("The folder had it, and the checkpoint lacks its content."),
    view("missing", {}),
  ])
  .meta({ id: "PathView" });
export type PathView = z.output<typeof PathView>;

export const ComparisonQuery = z.object({
  since: Name.describe("The entry of the old side."),
  at: Name.describe("The entry of the new side."),
});
export type ComparisonQuery = { since: Ref; at: Ref };

export const Comparison = component("Comparison", {
  files: z
    .array(
      z.object({
        path: z.string(),
        status: z.enum(["added", "modified", "deleted"]),
        omitted: z.string().optional().describe("Why the patch lacks it."),
      }),
    )
    .readonly(),
  patch: z.string(),
  changed_local: z.array(z.string()).readonly().describe("The outermost local (ignored) paths that differ."),
  skipped: z
    .array(z.object({ path: z.string(), reason: z.string() }))
    .readonly()
    .describe("What the new side's checkpoint skips, and the old side's did not."),
});
export type Comparison = z.output<typeof Comparison>;

export const FileCountQuery = ComparisonQuery.partial({ since: true });
export type FileCountQuery = Pick<ComparisonQuery, "at"> & Partial<ComparisonQuery>;

export const FileCount = component("FileCount", { files: z.int() });
export type FileCount = z.output<typeof FileCount>;
