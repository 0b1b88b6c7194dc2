// The board's files, which hold no secret and so need no token.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Context } from "hono";
import { getMimeType } from "hono/utils/mime";
import { notFound } from "../../core/errors.ts";
import { packagePath } from "../../package.ts";

const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  // No other host: an image in a model's reply could carry off what the model has read.
  "img-src 'self' data: blob:",
  "connect-src 'self'",
  // Previews of services.
  "frame-src http://*.localhost:*",
  "manifest-src 'self'",
  "base-uri 'none'",
  "form-action 'self'",
  "frame-ancestors 'none'",
].join("; ");

/** Any path that is not a file is one of the page's own, such as /t/ID. */
export function boardFiles(root = packagePath("dist/web")): (context: Context) => Promise<Response> {
  const read = (path: string) => readFile(join(root, path)).catch(() => undefined);
  return async (context) => {
    const { path } = context.req;
    const isAsset = path.startsWith("/assets/");
    const file = /^(\/[\w-][\w.-]*)+$/.test(path) ? await read(path) : undefined;
    const bytes = file ?? (isAsset ? undefined : await read("index.html"));
    if (!bytes && isAsset) throw notFound("The board has no such file.", "Reload the page.");
    if (!bytes) throw notFound("The board has not been built.", "Run 'npm run build'.");
    const headers = {
      "content-type": getMimeType(file ? path : "index.html") ?? "application/octet-stream",
      "content-security-policy": policy,
      // An asset's name holds the hash of its content.
      "cache-control": isAsset ? "public, max-age=31536000, immutable" : "no-cache",
    };
    return context.body(bytes, 200, headers);
  };
}
