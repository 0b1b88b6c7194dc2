// What a text that is sent stands for. With a space before it, any text is a message.

/** The command of `!command`. Markdown for an image starts with `![`, which no command does. */
export const shellCommandIn = (text: string): string | undefined => /^!(?!\[)\s*(.*)$/s.exec(text)?.[1];

/** A message may start with a path, so an unusual name counts only if it is `known`. */
export function slashCommandIn(text: string, known: readonly { readonly name: string }[]) {
  const [, name = "", args = ""] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? [];
  return /^[\w:-]+$/.test(name) || known.some((each) => each.name === name) ? { name, args } : undefined;
}
