import { useMutation } from "@tanstack/react-query";
import { UnfoldVertical } from "lucide-react";
import { plural, Spinner } from "../ui/index.ts";
import type { Block } from "./blocks.ts";
import css from "./diff.module.css";
import { fits, linesOf } from "./gaps.ts";

/** Gives a file as it is on the diff's new side. */
export type ReadFile = (path: string) => Promise<Blob>;

interface GapProps {
  block: Extract<Block, { kind: "gap" }>;
  read: ReadFile | undefined;
  onRead: (whole: readonly string[]) => void;
}

export function Gap({ block: { file, size, heading }, read, onRead }: GapProps) {
  const fill = useMutation({
    async mutationFn() {
      const whole = linesOf((await (await read?.(file.path))?.text()) ?? "");
      if (!fits(file, whole)) throw new Error(`${file.path} is no longer as this diff has it.`);
      onRead(whole);
    },
  });
  if (size === undefined && !read) return null;
  return (
    <button type="button" className={css.gap} disabled={!read} onClick={() => fill.mutate()}>
      {fill.isPending ? <Spinner /> : <UnfoldVertical size={14} />}
      {size === undefined ? "The rest of the file" : plural(size, "unchanged line")}
      <code className="truncate">{heading}</code>
    </button>
  );
}
