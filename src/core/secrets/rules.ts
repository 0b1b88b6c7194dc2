// What looks like a secret in any text, by secretlint's recommended rules.
import { setImmediate } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import type { SecretLintRuleContext, SecretLintSourceCode } from "@secretlint/types";
import { encodingOf } from "../text/text.ts";
import { minSecretChars, type Secret, secretsInEnvironment } from "./values.ts";

/** The rule that is left out obeys `secretlint-disable` comments, which any file or model could write. */
const scanners = rules.filter(({ meta }) => !meta.id.endsWith("filter-comments"));

/** A large file is read in windows, which overlap by more than the longest match, a private key. */
const [windowBytes, overlapBytes] = [1024 * 1024, 32 * 1024];

/** The text of a file in windows. Bytes that are not UTF-16 become one character each, so binary files count too. */
export async function* windowsOf(bytes: Buffer): AsyncGenerator<string> {
  const encoding = encodingOf(bytes);
  for (let start = 0; start < bytes.length; start += windowBytes) {
    if (start > 0) await setImmediate();
    const window = bytes.subarray(start, start + windowBytes + overlapBytes);
    yield window.toString("latin1");
    if (encoding !== "utf-8") yield new TextDecoder(encoding).decode(window);
  }
}

/** Each secret is named after its rule. Some rules apply only to a file of a certain name. */
export async function findSecrets(text: string, filePath: string): Promise<Secret[]> {
  const content = withoutFraming(text);
  const found = [...(await lint(content, filePath)), ...prefixedKeysIn(content)];
  // Providers' own documents mark their sample keys in this way.
  return found.filter(({ value }) => !/EXAMPLE|(.)\1{15}/.test(value) || value.startsWith("-----"));
}

/** Rules expect a secret as a file has it, whereas tools print it in colour, UTF-16, JSON, a diff or numbered lines. */
function withoutFraming(text: string): string {
  const narrow = text.replace(/(?:[\t-~]\0){12,}[ -~]?/g, (utf16) => `\n${utf16.replaceAll("\0", "")}`);
  return (narrow.includes("\x1b") ? stripVTControlCharacters(narrow) : narrow)
    .replace(/(\\{1,4}r)?\\{1,4}[nt]/g, "\n")
    .replace(/\\{1,7}"/g, '"')
    .replace(/^(?: *\d+[\t:→]|\+|-(?=-{5}|[\w+/]))/gm, "");
}

/**
 * The rules are called directly. Secretlint's own runner keeps some hundred performance marks for each text for as long
 * as the process lives, and searches them all for each new one.
 */
async function lint(content: string, filePath: string): Promise<Secret[]> {
  const found: Secret[] = [];
  const context: SecretLintRuleContext = {
    sharedOptions: {},
    createTranslator: () => (id, data) => ({ message: "", messageId: String(id), data }),
    // A report's range can miss the secret, as that of an AWS key does. Its first datum is what was matched.
    report({ message: { messageId, data } }) {
      const value = secretPartOf(String(Object.values(data ?? {})[0] ?? ""));
      if (value) found.push({ name: messageId, value });
    },
    ignore() {},
  };
  // Without an extension, no rule opens the path on this machine.
  const source = { content, filePath, ext: "", contentType: "text" } as SecretLintSourceCode;
  for (const rule of scanners) await rule.create(context, {}).file?.(source);
  return found;
}

/** Some matches run on to the end of the line. A short password counts only if it is for a host on the internet. */
function secretPartOf(match: string): string | undefined {
  if (match.startsWith("-----")) return match;
  const [, login, password, host = ""] = match.match(/^(\S+?:\/\/[^:]*:([^@]*)@)([\w.-]*)/) ?? [];
  if (!password) return match.split(/[\s"']/, 1)[0];
  if (password.length >= minSecretChars) return password;
  return host.includes(".") && !/^127\.|(^|\.)(example|test|local|localhost)(\.|$)/.test(host) ? login : undefined;
}

/** The rules that run on Node 20 lack some common keys, such as Stripe's, GitLab's and Google's, which masking knows. */
function prefixedKeysIn(text: string): Secret[] {
  const words = (text.match(/[\w.-]{20,}/g) ?? []).filter((word) => /\d/.test(word) && /[A-Z]/.test(word));
  return [...new Set(words)].flatMap((word) => secretsInEnvironment({ KnownFormat: word.replace(/\.+$/, "") }));
}

/** Variables as `env` and `set` print them, whose names say that they are secret. Code seldom has this form. */
export const printedVariablesIn = (text: string): Secret[] =>
  Array.from(
    withoutFraming(text).matchAll(/^(?:export |declare -x )?([A-Z][A-Z\d_]*)=["']?([^\s"'$(){}<>`\\]+)["']?\r?$/gm),
  ).flatMap(([, name = "", value]) => secretsInEnvironment({ [name]: value }));
