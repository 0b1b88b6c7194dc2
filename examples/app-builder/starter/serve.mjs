// The app's preview server. It needs no install; a larger starter would run `vite --port $PORT`.
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";

const types = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml" };

createServer(async (request, response) => {
  try {
    const path = new URL(request.url, "http://localhost").pathname.replace(/\/$/, "/index.html");
    const body = await readFile(new URL(`.${path}`, import.meta.url));
    response.writeHead(200, { "Content-Type": types[extname(path)] ?? "text/plain", "Cache-Control": "no-store" });
    response.end(body);
  } catch {
    response.writeHead(404).end("Not found");
  }
}).listen(process.env.PORT, process.env.HOST);
