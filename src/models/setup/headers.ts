// The headers that tell a provider who is calling. No message here repeats a value, since any may be a secret.
import type { Environment } from "../../core/environment.ts";
import { OffshootError } from "../../core/errors.ts";

/** A provider's key, and the variable that it came from. */
export interface Key {
  readonly variable: string;
  readonly value: string | undefined;
}

/** Names are in lower case. */
export type RequestHeaders = Record<string, string>;

export const bearerHeaders = ({ value }: Key): RequestHeaders => (value ? { authorization: `Bearer ${value}` } : {});

export const googleHeaders = ({ value = "" }: Key): RequestHeaders => ({ "x-goog-api-key": value });

export function anthropicHeaders(key: Key, env: Environment): RequestHeaders {
  const workspace = env.ANTHROPIC_WORKSPACE_ID?.trim();
  if (workspace && !/^[\w-]+$/.test(workspace)) {
    const hint = "Copy the id again, with nothing around it. It starts with wrkspc_.";
    throw new OffshootError("model_unavailable", "ANTHROPIC_WORKSPACE_ID is not a workspace's id.", hint);
  }
  return {
    "anthropic-version": "2023-06-01",
    ...(key.variable === "ANTHROPIC_AUTH_TOKEN" ? bearerHeaders(key) : { "x-api-key": key.value ?? "" }),
    ...(workspace && { "anthropic-workspace-id": workspace }),
    ...customHeaders(env.ANTHROPIC_CUSTOM_HEADERS ?? ""),
  };
}

/** Claude Code's format: a `Name: value` on each line. */
function customHeaders(text: string): RequestHeaders {
  const headers = text.split("\n").flatMap((line, index) => {
    if (!line.trim()) return [];
    const [, name, value] = /^([\w!#$%&'*+.^`|~-]+)[ \t]*:([\t\x20-\x7e]*)$/.exec(line.trim()) ?? [];
    if (name !== undefined && value !== undefined) return [[name.toLowerCase(), value.trim()]];
    const message = `Line ${index + 1} of ANTHROPIC_CUSTOM_HEADERS is not a header.`;
    throw new OffshootError("model_unavailable", message, "Write each as 'Name: value', in ASCII, on its own line.");
  });
  return Object.fromEntries(headers);
}
