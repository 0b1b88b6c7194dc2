// Which variables hold a secret. A rule that is too wide would mask ordinary words in all that an agent reads.
import type { Environment } from "../environment.ts";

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
  /^(~|\.{1,2})?\/[\w@.: /-]*$|^[\w./-]+\.(json|pem|key|p8|p12|pub|txt)$/.test(value) &&
  !/(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])\w{12}/.test(value);

/** An address with no login, no query and only words in its path, such as that of an `AUTH_ORIGIN`. */
const plainUrl = /^https?:\/\/[\w.-]+(:\d+)?(\/[a-z_.-]{0,20}\d?)*$/;

/** What a template has in a secret's place, and a reference to another variable. */
const placeholder =
  /^(<.*>|\$\{.*\}|\$\(.*\)|\$[A-Z_]+|(.)\2*)$|^([Yy]our|YOUR)[-_ ]|^(change|replace|CHANGE|REPLACE)[-_ ]?(me|this|ME|THIS)/;

const sampleWord = /^(example|sample|dummy|placeholder|change|replace|here|dev|development|tests?|testing)$/i;

/** Words such as `dev-only-signing-key`. They are masked like any secret, but a sample or a test may share them. */
export function isSampleValue(value: string): boolean {
  const words = value.split(/[\W_]+/);
  return words.some((word) => sampleWord.test(word)) && words.every((word) => /^([a-z]{0,12}|\d{1,4})$/i.test(word));
}

const isSecretName = (name: string) => {
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").replace(/\W/g, "_");
  return secretWord.test(words) && !aboutSecret.test(words);
};

/** The secrets in one variable: all of its value, or the credentials in a URL, a connection string or a header. */
function valuesIn(name: string, value: string): string[] {
  if (value.length < minSecretChars) return [];
  const passwords = Array.from(
    value.matchAll(/:\/\/[^\s:/@]*:([^\s/]+)@|:\/\/(\w{20,})@/g),
    ([, a, b]) => a ?? b ?? "",
  );
  const parameters = Array.from(value.matchAll(/(?:^|[?&;, ])([\w-]+)=([^&;,\s]+)/g)).flatMap(
    ([, key = "", part = ""]) => (isSecretName(key) && !isPath(part) ? part : []),
  );
  const inHeaders = value.match(/(?<=\b(?:Bearer|Basic)(?: |%20))(?=\S+[\dA-Z])[\w.~+/=-]+/g) ?? [];
  const isWhole = secretForm.test(value) || (isSecretName(name) && !isPath(value) && !plainUrl.test(value));
  // A header's value is also used without its scheme.
  const whole = isWhole ? [value, value.replace(/^(Bearer|Basic|token) +/i, "")] : [];
  const parts = [...passwords, ...parameters, ...inHeaders, ...(/_HEADERS$/.test(name) ? inHeaderLines(value) : [])];
  return [...new Set([...whole, ...parts, ...parts.map(percentDecoded)])].filter(
    (each) => each.length >= minSecretChars && !placeholder.test(each),
  );
}

/** The values in lines of `Name: value`. A gateway's key can have any name, so only a label in plain words is spared. */
const inHeaderLines = (text: string): string[] =>
  Array.from(text.matchAll(/^[ \t]*(?!anthropic-)([\w-]+)[ \t]*:(.*)/gim)).flatMap(([, name = "", given = ""]) => {
    const value = given.trim().replace(/^(Bearer|Basic|token) +/i, "");
    const isLabel = /^[a-z]+([-_./ ][a-z]+)+$/i.test(value) || plainUrl.test(value);
    return isSecretName(name) || isSecretName(value) || !isLabel ? value : [];
  });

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

/** The value is only looked ahead at, so that a quote which is left open hides none of the lines after it. */
const assignment =
  /^[ \t#\uFEFF\xA0]*(?:export[ \t\xA0]+)?([\w.-]+)[ \t]*(?:=|: )[ \t]*(?="((?:\\.|[^"\\])*)"|'([^']*)'|`([^`]*)`|(.*))/gm;

/**
 * The secrets in a `.env` file. A dotenv parser gives only the values in force, whereas one that is commented out or
 * set again further down is as secret. Loaders also differ over escapes and comments, so each reading counts.
 */
export function secretsInEnvFile(text: string): Secret[] {
  // UTF-16 with no byte order mark is read as UTF-8, which leaves a NUL beside each letter.
  const assignments = Array.from(text.replaceAll("\0", "").matchAll(assignment));
  return assignments.flatMap(([start, name = "", double, single, backtick, bare = ""]) => {
    const quoted = double ?? single ?? backtick;
    const written = quoted ?? bare.replace(/\s+#.*/, "");
    // A comment such as "# Token: ask the team" sets nothing.
    if (/#.*:/.test(start) && /\S\s+\S/.test(written) && !secretForm.test(written)) return [];
    const loaded = written.replace(/\\([n"$\\])/g, (_, escaped) => (escaped === "n" ? "\n" : escaped));
    // Dotenv ends a bare value at any `#`, and a shell at the next command or assignment.
    const ended = quoted ?? bare.replace(/(#|;(\s|$)|\s\w+=).*/, "").trim();
    return [...new Set([written, loaded, ended])].flatMap((value) => secretsOf(name, value));
  });
}

/** Whether `text` sets what looks like a secret, or has a long word of letters and digits that is not a log's name. */
export const mayHoldSecret = (text: string): boolean =>
  secretsInEnvFile(text).length > 0 ||
  (text.match(/(?<![\w+-])[\w+-]{12,}(?![\w+-]|\.log)/g) ?? []).some((word) => /\d/.test(word) && /[a-z]/i.test(word));
