/** Lines of a file, in a box that may scroll, and that the keyboard must therefore be able to reach. */
export function Excerpt({ label, text, className }: { label: string; text: string; className?: string }) {
  return (
    // biome-ignore lint/a11y: a box that scrolls needs the focus and a name, and a fieldset is no `pre`.
    <pre role="group" aria-label={label} tabIndex={0} className={className}>
      {text}
    </pre>
  );
}
