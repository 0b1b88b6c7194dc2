import { plural } from "../core/text/text.ts";
import type { ReadContext } from "./format.ts";

const reasons = {
  abandoned: "on branches that were rewound or abandoned",
  subagent: "of subagents' own conversations",
};

/** Tells how many records that hold conversation a reader leaves behind in the file `name`, if there are any. */
export function notifyLeftOut(
  { notify }: Pick<ReadContext, "notify">,
  name: string,
  count: number,
  reason: keyof typeof reasons,
): void {
  if (count > 0) notify(`Left out of ${name}: ${plural(count, "record")} ${reasons[reason]}.`);
}
