import { fenced, plural } from "../../core/text/text.ts";
import type { Comment } from "../../store/board/task-comments.ts";
import type { Lines, Place } from "./places.ts";

type Placed = Comment & { readonly place: Place };

const numbers = ({ line, startLine }: Pick<Lines, "line" | "startLine">) =>
  startLine ? `lines ${startLine} to ${line}` : `line ${line}`;

/** What the agent is sent. `mask` is applied to quotes, since a reviewer may point at the very line that holds a secret. */
export function reviewMessage(comments: readonly Placed[], preface: string, mask: (text: string) => string): string {
  const quoted = (text: string) => text.trim() && fenced(mask(text));
  const inOrder = comments.toSorted(({ place: a }, { place: b }) =>
    a.path === b.path ? a.line - b.line : a.path < b.path ? -1 : 1,
  );
  const parts = inOrder.flatMap(({ place, quote, body }) => {
    const { path, side, outdated, replacement } = place;
    const lines = outdated ? "lines that have changed since this comment" : numbers(place);
    return [
      `### ${path}, ${lines}${side === "old" ? ", as it was before the changes" : ""}`,
      quoted(quote),
      ...(replacement ? [`Now in their place, at ${numbers(replacement)}:`, quoted(replacement.text)] : []),
      body,
    ];
  });
  const request = `I have reviewed the changes, and left ${plural(comments.length, "comment")}. Act on each, or say why not.`;
  return [preface, request, ...parts].filter(Boolean).join("\n\n");
}
