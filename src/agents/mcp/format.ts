// An MCP server's definition, as an agent file and `.mcp.json` have it. Import this lazily: zod is slow to load.
import { z } from "zod";
import { isObject } from "../../core/text/json.ts";
import { clip } from "../../core/text/text.ts";
import type { McpServer } from "../../tools/mcp/server.ts";
import { fileProblem } from "../sources/source.ts";

/** YAML reads `PORT: 8080` as a number, and `--verbose: true` as a boolean. */
export const word = z.preprocess(
  (value) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value),
  z.string(),
);

// One shape for both kinds, not a union, so that a mistyped key is reported as just that.
const fields = z.strictObject({
  type: z.string().trim().optional(),
  command: z.string().trim().min(1).optional(),
  args: z.array(word).optional(),
  env: z.record(z.string(), word).optional(),
  url: z.string().trim().min(1).optional(),
  headers: z.record(z.string(), word).optional(),
  timeout: z.number().positive().optional(),
});

export const mcpServer = fields.transform(({ type, command, args, env, url, headers, timeout }, context): McpServer => {
  const refuse = (message: string, hint: string) => {
    context.addIssue({ code: "custom", message, params: { hint } });
    return z.NEVER;
  };
  const [isProgram, isHttp] = [/^stdio$/i.test(type ?? "stdio"), /^(streamable[-_]?)?http$/i.test(type ?? "http")];
  if (!isProgram && !isHttp)
    return refuse(
      `a server of the type '${clip(type ?? "", 60)}' cannot be used`,
      "Give the type 'stdio', or 'http' with the server's address for streamable HTTP, which often ends in /mcp.",
    );
  if (isProgram && command && !url && !headers) return { command, args, env, timeout };
  if (isHttp && url && !command && !args && !env) return { url, headers, timeout };
  return refuse(
    type
      ? `a server of the type '${type}' needs '${isProgram ? "command" : "url"}'`
      : "a server needs either 'command' or 'url'",
    "Give 'command', with 'args' and 'env'; or 'url', with 'headers'.",
  );
});

/** Keys that only matter to another program's display or its prompts for approval. */
const harmlessKeys = ["name", "description", "disabled", "enabled", "autoApprove", "alwaysAllow", "alwaysLoad"];

/**
 * Reads a server in Claude Code's form, or throws `bad_input`. Undefined for one that is turned off. `report` is told
 * of keys that have no effect.
 */
export function claudeServer(where: string, given: unknown, report: (problem: string) => void): McpServer | undefined {
  if (!isObject(given)) throw fileProblem(where, "this is not an object", "Give it 'command' or 'url'.");
  if (given.disabled === true || given.enabled === false) return undefined;
  const isEmpty = (value: unknown) => value === null || (typeof value === "object" && Object.keys(value).length === 0);
  const entries = Object.entries(given).filter(([, value]) => !isEmpty(value));
  const known = Object.fromEntries(entries.filter(([key]) => Object.hasOwn(fields.shape, key)));
  if (typeof known.timeout === "string" && Number(known.timeout) > 0) known.timeout = Number(known.timeout);
  const { data, error } = mcpServer.safeParse(known);
  const [issue] = error?.issues ?? [];
  if (issue?.code === "custom") throw fileProblem(where, issue.message, String(issue.params?.hint));
  if (!data) throw fileProblem(where, `'${issue?.path.join(".")}' is not valid (${issue?.message})`, "Correct it.");

  const ignored = entries
    .map(([key]) => key)
    .filter((key) => !(key in known) && !harmlessKeys.includes(key) && /^[a-z]/i.test(key));
  if (ignored.length > 0)
    report(fileProblem(where, `this has no effect: ${clip(ignored.join(", "), 200)}`, "").message);
  // Claude Code counts milliseconds, and ignores less than a second. Programs that count seconds write such numbers.
  return { ...data, timeout: data.timeout && (data.timeout >= 1000 ? data.timeout / 1000 : data.timeout) };
}
