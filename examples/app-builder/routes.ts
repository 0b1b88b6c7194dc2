// An app is a session: its conversation, its files at every step, and its preview.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Hono } from "hono";
import { csrf } from "hono/csrf";
import { HTTPException } from "hono/http-exception";
import { getMimeType } from "hono/utils/mime";
import { type Offshoot, OffshootError, type Session } from "offshoot";
import { handleChat, resumeChat, toUIMessages } from "offshoot/ai-sdk";
import { builder } from "./agent.ts";

const starter = join(import.meta.dirname, "starter");
const files = Object.fromEntries(readdirSync(starter).map((name) => [name, readFileSync(join(starter, name))]));

/** Put your own sign-in here. This one believes whatever a page on localhost says. */
function customerOf(request: Request): string {
  const customer = request.headers.get("Customer");
  if (new URL(request.url).hostname === "localhost" && (customer === "acme" || customer === "globex")) return customer;
  throw new HTTPException(401, { message: "Sign in as acme or globex, on localhost." });
}

export function routes(offshoot: Offshoot) {
  const app = new Hono<{ Variables: { session: Session } }>().use(csrf());

  app.get("/api/apps", async (c) => {
    const sessions = await offshoot.listSessions({ metadata: { customer: customerOf(c.req.raw) }, limit: 50 });
    return c.json(sessions.map(({ id }) => ({ id })));
  });
  app.post("/api/apps", async (c) => {
    const metadata = { customer: customerOf(c.req.raw) };
    const { id } = await offshoot.createSession({ agent: builder, files, metadata });
    return c.json({ id });
  });

  // The routes of an app get their session only here, where another customer's is not found.
  app.use("/api/apps/:id/*", async (c, next) => {
    c.set("session", await offshoot.getSession(c.req.param("id"), { metadata: { customer: customerOf(c.req.raw) } }));
    await next();
  });
  app.get("/api/apps/:id/chat", async (c) => c.json(toUIMessages(await c.var.session.entries({ dataUrls: true }))));
  app.post("/api/apps/:id/chat", (c) => handleChat(c.var.session, c.req.raw));
  app.get("/api/apps/:id/chat/:chat/stream", (c) => resumeChat(c.var.session, { replyId: c.req.header("Reply-Id") }));
  app.post("/api/apps/:id/stop", async (c) => {
    await c.var.session.stop();
    return c.json({});
  });
  app.post("/api/apps/:id/restore/:seq{[0-9]+}", async (c) => {
    await c.var.session.restore({ at: Number(c.req.param("seq")) });
    return c.json({});
  });
  app.post("/api/apps/:id/preview", async (c) => {
    // This gives the service that is running, or starts it, as it must after a restart.
    const { previewUrl } = await c.var.session.service({ name: "web", command: "node serve.mjs" });
    return c.json({ url: previewUrl });
  });

  // Anyone may see what was last published.
  app.get("/sites/:id/:path{.*}", async (c) => {
    const session = await offshoot.getSession(c.req.param("id"));
    const entries = await session.entries();
    const last = entries.findLast(
      (entry) => entry.kind === "tool_result" && entry.tool === "publish" && !entry.isError,
    );
    if (!last) throw new HTTPException(404, { message: "That was not found." });
    const path = c.req.param("path") || "index.html";
    return c.body(new Uint8Array(await session.readFile(path, { at: last.seq })), 200, {
      "Content-Type": getMimeType(path) ?? "application/octet-stream",
      // A customer's scripts must not run with this server's origin.
      "Content-Security-Policy": "sandbox allow-scripts",
      "Access-Control-Allow-Origin": "*",
    });
  });

  // Offshoot's messages are for you, and may name paths, so the browser gets other words.
  return app.onError((error, c) => {
    if (error instanceof HTTPException) return c.json({ error: { message: error.message } }, error.status);
    const code = error instanceof OffshootError && error.code;
    if (code === "not_found" || code === "bad_input") return c.json({ error: { message: "That was not found." } }, 404);
    if (code === "busy" || code === "refused" || code === "closed")
      return c.json({ error: { message: "That cannot be done now." } }, 409);
    console.error(error);
    return c.json({ error: { message: "Something went wrong." } }, 500);
  });
}
