import { homedir } from "node:os";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { OffshootError, open } from "offshoot";
import { builder, modelId } from "./agent.ts";
import { routes } from "./routes.ts";

// `resume` continues the runs that the last process left unfinished.
const options = { agents: [builder], home: join(homedir(), ".app-builder"), resume: true, onNotice: console.warn };
const offshoot = await open({ ...options, isolation: "strict" }).catch((error: unknown) => {
  // Strict isolation needs Linux and bubblewrap. Only the script, whose every step is known, may run without it.
  if (!modelId && error instanceof OffshootError && error.code === "unsupported") return open(options);
  throw error;
});

const app = routes(offshoot).use(serveStatic({ root: join(import.meta.dirname, "page/dist") }));
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`The app builder is at http://localhost:${port}, with ${modelId || "a script"} as its model.`),
);

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, async () => {
    // Each run finishes its step, and leaves the rest for the next process.
    await offshoot.close({ suspend: true, graceSeconds: 10 });
    process.exit();
  });
}
