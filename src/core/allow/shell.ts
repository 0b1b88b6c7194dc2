// Reads the small part of the shell's language whose meaning is the same in sh, bash and zsh, and needs no expansion.

const bare = String.raw`[\p{L}\p{N}_\-+=.,:/@%^~*?[\]]+`;
const singleQuoted = "'[^']*'";
const doubleQuoted = String.raw`"(?:[^"$\x60\\]|\\[^\n])*"`;
/** Joining the two outputs, or dropping one, touches no file. `&>` is left out, since sh reads it as `&` and `>`. */
const harmlessRedirection = String.raw`(?<=[ \t])[12]?>(?:&[12]| ?/dev/null)(?![^ \t\n;|&])`;
const token = new RegExp(
  String.raw`[ \t]+|${harmlessRedirection}|(?<separator>&&|\|\||[;|\n])|(?<word>(?:${bare}|${singleQuoted}|${doubleQuoted})+)`,
  "uy",
);
/** A longer command is never read, which also bounds the work of matching it. */
const maxCommandChars = 10_000;

/**
 * The simple commands that `;`, `&&`, `||`, `|` and newlines join, each as its words, with their quotes. Undefined if
 * there is anything else: a variable, a substitution, a redirection to a file, `&`, a group, a comment or an escape.
 */
export function simpleCommandsOf(command: string): string[][] | undefined {
  if (command.length > maxCommandChars) return undefined;
  const commands: string[][] = [[]];
  for (token.lastIndex = 0; token.lastIndex < command.length; ) {
    const groups = token.exec(command)?.groups;
    if (!groups) return undefined;
    if (groups.separator) commands.push([]);
    else if (groups.word) commands.at(-1)?.push(groups.word);
  }
  return commands.filter((words) => words.length > 0);
}

/** Whether the shell passes the word on just as it is written. */
export const isLiteral = (word: string): boolean => /^(?!=)[\p{L}\p{N}_\-+=.,:/@%]+$/u.test(word);

const quoted = new RegExp(`${singleQuoted}|${doubleQuoted}`, "gu");

export const unquoted = (word: string): string => word.replace(quoted, (text) => text.slice(1, -1));

/** A pattern such as `-delet?` or `*` becomes any flag for which the agent has made a file of that name. */
export function mayExpandToFlag(word: string): boolean {
  const withoutQuotedPatterns = word.replace(quoted, (text) => text.slice(1, -1).replace(/[*?[]/g, "_"));
  return /^(-[\w-]*)?[*?[]/.test(withoutQuotedPatterns);
}
