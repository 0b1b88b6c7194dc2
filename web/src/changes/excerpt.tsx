import { scrollable } from "../ui/index.ts";

/** Lines of a file, in a box that may scroll. */
export function Excerpt({ label, text, className }: { label: string; text: string; className?: string }) {
  return (
    <pre {...scrollable(label)} className={className}>
      {text}
    </pre>
  );
}
