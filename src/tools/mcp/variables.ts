import { type Environment, withoutSecrets } from "../../core/environment.ts";
import type { McpServer } from "./server.ts";

const variable = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
/** A shorter value, such as a port or `true`, is no secret, and hiding it would garble the message. */
const minSecretChars = 8;

/** The server with each `${NAME}` and `${NAME:-default}` filled in. Throws for one that has no value. */
export function fillVariables<Server extends McpServer>(server: Server, env: Environment): Server {
  const allowed = withoutSecrets(env);
  const fill = (text: string) =>
    text.replace(variable, (_, name: string, fallback: string | undefined) => {
      const given = Object.hasOwn(allowed, name) ? allowed[name] : undefined;
      const value = fallback === undefined ? given : given || fallback;
      if (value !== undefined) return value;
      if (env[name] === undefined) throw new Error(`its settings use \${${name}}, which is not set`);
      throw new Error(`its settings use \${${name}}, which Offshoot keeps to itself. Set a variable of another name`);
    });
  const fillValues = (record: Readonly<Record<string, string>> = {}) =>
    Object.fromEntries(Object.entries(record).map(([key, value]) => [key, fill(value)]));
  return "url" in server
    ? { ...server, url: fill(server.url), headers: fillValues(server.headers) }
    : { ...server, command: fill(server.command), args: server.args?.map(fill), env: fillValues(server.env) };
}

/** Puts `${NAME}` back for each value in an error, which gets stored. A failing server often repeats its input. */
export function hideVariables(text: string, server: McpServer, env: Environment): string {
  let hidden = text;
  for (const [, name = ""] of JSON.stringify(server).matchAll(variable)) {
    const value = env[name];
    if (value && value.length >= minSecretChars) hidden = hidden.replaceAll(value, () => `\${${name}}`);
  }
  return hidden;
}
