// `offshoot serve` for a world: as a process, or inside the test's own, which is quicker.
import { createClient } from "../../src/client.ts";
import { until } from "./world.ts";

function handleOn({ url, link }, log) {
  const token = new URL(link).searchParams.get("token") ?? "";
  const client = createClient({ url, token });
  return {
    ...{ url, link, token, client, log },

    /** A request as any client might make it. `body` is sent as JSON, unless it is text, bytes or a form. */
    async request(method, path, body?, headers = {}) {
      const isRaw = typeof body === "string" || body instanceof FormData || body instanceof Uint8Array;
      const response = await fetch(url + path, {
        method,
        body: isRaw ? body : JSON.stringify(body),
        headers: { authorization: `Bearer ${token}`, ...headers },
        redirect: "manual",
      });
      const text = await response.text();
      const json = response.headers.get("content-type")?.includes("json") && text ? JSON.parse(text) : undefined;
      return { status: response.status, headers: response.headers, text, json };
    },

    /** Waits until the session is not running, and gives it. */
    settled: (id) =>
      until(async () => {
        const session = await client.sessions.get(id);
        return session.status !== "running" && session;
      }),
  };
}

/** The built command line, on a free port. `process` is as `world.start` gives it, and ends with the world. */
export async function serve(world, { args = [], env = {} } = {}) {
  const process = world.start("--json", "serve", "--port", "0", ...args, { env });
  const ended = process.done.then(({ stdout, stderr }) => Promise.reject(new Error(`It ended: ${stdout}${stderr}`)));
  ended.catch(() => {});
  await Promise.race([ended, until(() => process.stdout.trimEnd().endsWith("}"), "the server to start")]);
  const log = () =>
    process.stderr
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return { ...handleOn(JSON.parse(process.stdout), log), process };
}

/** Dispose of it before its world. */
export async function serveInProcess(world, { env = {}, ...options } = {}) {
  const { startServer } = await import("../../src/http/server/server.ts");
  const lines = [];
  const log = (event, fields) => lines.push({ event, ...fields });
  const server = await startServer({ env: { ...world.env, ...env }, cwd: world.repo, port: 0, log, ...options });
  return { ...handleOn(server, () => lines), scope: server.scope, [Symbol.asyncDispose]: server[Symbol.asyncDispose] };
}
