// Which variables hold a secret. A rule that is too wide would mask ordinary words in all that an agent reads.
import type { Environment } from "./environment.ts";

export interface Secret {
  /** The variable that holds it. */
  readonly name: string;
  readonly value: string;
}

/** A shorter value, such as the `postgres` of a development database, turns up in text that has nothing to do with it. */
export const minSecretChars = 12;

const secretWord =
  /(^|_)(\w*(secret|token|password|passwd|passphrase|credential|(api|access|private|secret)key)s?|keys?|pass|pwd|pw|pat|auth|authorization|salt|pepper|cookie)(_|\d*$)/i;

/** Names that have such a word, but stand for where a secret is, what it is called, or its public half. */
const aboutSecret =
  /_(file|path|dir|folder|sock|socket|helper|command|cmd|name|id|arn|env|var|header|type|method|mode|provider|backend|store|domain|host|issuer|audience|scopes?|prefix|algorithm|user|username|email|url|uri|endpoint)$|(^|_)(public|publishable)_key$|^(pwd|gpg_keys?|git_config_key_\d+)$/i;

/** Keys that say what they are, whatever the variable is called. */
const secretForm =
  /^(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(live|test)_|whsec_|xox[a-z]-|npm_|pypi-|hf_|AIza|SG\.)[\w.-]{20,}$|^A[KS]IA[A-Z0-9]{16}$|^eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+$|PRIVATE KEY( BLOCK)?-----|^https:\/\/(hooks\.slack\.com|discord(app)?\.com\/api\/webhooks)\/\S{20,}$/;

/** A key in base64 can start with a slash too, but has a `+` or a `=`, or both cases and digits in a long run. */
const isPath = (value: string) =>
  /^(~|\.{1,2})?\/[\w@.: /-]*$|^[\w./-]+\.(json|pem|key|p8|p12|pub|txt)$/.test(value) && !/(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])\w{12}/.test(value);

/** What a template has in a secret's place, and a reference to another variable. */
const placeholder =
  /^(<.*>|\$\{.*\}|\$\(.*\)|\$[A-Z_]+|(.)\2*)$|^([Yy]our|YOUR)[-_ ]|^(change|replace|CHANGE|REPLACE)[-_ ]?(me|this|ME|THIS)/;

const isSecretName = (name: string) => {
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").replace(/\W/g, "_");
  return secretWord.test(words) && !aboutSecret.test(words);
};

/** The secrets in one variable: all of its value, or the passwords in a URL or a connection string. */
function valuesIn(name: string, value: string): string[] {
  if (value.length < minSecretChars) return [];
  const passwords = Array.from(
    value.matchAll(/:\/\/[^\s:/@]*:([^\s/]+)@|:\/\/(\w{20,})@/g),
    ([, a, b]) => a ?? b ?? "",
  );
  const parameters = Array.from(value.matchAll(/(?:^|[?&;, ])([\w-]+)=([^&;,\s]+)/g)).flatMap(
    ([, key = "", part = ""]) => (isSecretName(key) && !isPath(part) ? part : []),
  );
  const isWhole = secretForm.test(value) || (isSecretName(name) && !isPath(value));
  // A header's value is also used without its scheme.
  const whole = isWhole ? [value, value.replace(/^(Bearer|Basic|token) +/i, "")] : [];
  const parts = [...passwords, ...parameters];
  return [...new Set([...whole, ...parts, ...parts.map(percentDecoded)])].filter(
    (each) => each.length >= minSecretChars && !placeholder.test(each),
  );
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const secretsOf = (name: string, value: string): Secret[] =>
  valuesIn(name, value.trim()).map((each) => ({ name, value: each }));

export const secretsInEnvironment = (env: Environment): Secret[] =>
  Object.entries(env).flatMap(([name, value = ""]) => secretsOf(name, value));

/** Whether a file of this name holds variables, as `.env`, `.env.local`, `.envrc` and `prod.env` do. */
export const isEnvFileName = (name: string): boolean => /^\.env|\.env$|^\.dev\.vars/i.test(name);

const assignment =
  /^[ \t#\uFEFF\xA0]*(?:export[ \t\xA0]+)?([\w.-]+)[ \t]*(?:=|: )[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|`([^`]*)`|(.*))/gm;

/**
 * The secrets in a `.env` file. A dotenv parser gives only the values in force, whereas one that is commented out or
 * set again further down is as secret. Loaders also differ over escapes and comments, so each reading counts.
 */
export function secretsInEnvFile(text: string): Secret[] {
  return Array.from(text.matchAll(assignment)).flatMap(([, name = "", double, single, backtick, bare = ""]) => {
    const written = double ?? single ?? backtick ?? bare.replace(/\s+#.*/, "");
    const loaded = written.replace(/\\([n"$\\])/g, (_, escaped) => (escaped === "n" ? "\n" : escaped));
    return [...new Set([written, loaded])].flatMap((value) => secretsOf(name, value));
  });
}

/** Whether `text` sets what looks like a secret, or has a long word of letters and digits that is not a log's name. */
export const mayHoldSecret = (text: string): boolean =>
  secretsInEnvFile(text).length > 0 ||
  (text.match(/(?<![\w+-])[\w+-]{12,}(?![\w+-]|\.log)/g) ?? []).some((word) => /\d/.test(word) && /[a-z]/i.test(word));
