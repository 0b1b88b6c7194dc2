// Reading a request, within limits, into what its route declares.
import { realpathSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { z } from "zod";
import { badInput, messageOf, OffshootError, orUndefined } from "../../core/errors.ts";
import { clip, decodeText, formatBytes, wellFormed } from "../../core/text/text.ts";
import { maxAttachmentBytes } from "../../tools/media/media-type.ts";
import { HttpError } from "./errors.ts";
import type { Route, Upload } from "./route.ts";

export const maxJsonBytes = 8 * 1024 * 1024;
/** The limit leaves room for the form around the file. */
const maxFormBytes = maxAttachmentBytes + 64 * 1024;

const seeShapes = "GET /openapi.json has the shape of each request.";
const refuse = (message: string, hint = seeShapes) => badInput(message, hint);

export type Issue = z.core.$ZodIssue;

/** A refusal that names fields, which the board words in its own way. */
export class InvalidFields extends OffshootError {
  readonly issues: readonly Issue[];

  constructor(whole: string, issues: readonly Issue[]) {
    const problems = issues.map(({ path, message }) => {
      const cause = message.replace(/^Invalid input: /, "");
      return clip(path.length > 0 ? `${path.map(String).join(".")}: ${cause}` : cause, 300);
    });
    super("bad_input", `${whole} is not valid: ${problems.join("; ")}.`, seeShapes);
    this.issues = issues;
  }
}

export function parseOrRefuse<Value>(schema: z.ZodType<Value>, value: unknown, whole: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new InvalidFields(whole, result.error.issues.slice(0, 5).map(deepestIssue));
}

/** The issue of the union's branch that got furthest, which is most likely the one that was meant. */
function deepestIssue(issue: Issue): Issue {
  const branches = issue.code === "invalid_union" ? issue.errors.flat().map(deepestIssue) : [];
  const [deepest] = branches.sort((a, b) => b.path.length - a.path.length);
  return deepest ? { ...deepest, path: [...issue.path, ...deepest.path] } : issue;
}

export async function readBody(request: Request, route: Route): Promise<{ body: unknown; upload?: Upload }> {
  if (!route.body && !route.upload) return { body: undefined };
  const type = request.headers.get("content-type") ?? "";
  const isForm = /^multipart\/form-data/i.test(type);
  if (isForm ? !route.upload : !route.body) {
    const wanted = isForm ? "JSON" : `multipart/form-data, with the file as '${route.upload}'`;
    throw new HttpError(415, `This route takes ${wanted}.`, seeShapes);
  }
  const bytes = await readUpTo(request, isForm ? maxFormBytes : maxJsonBytes);
  // Any other content type is read as JSON, because curl's -d labels JSON as a form.
  if (!isForm) return { body: route.body && parseOrRefuse(route.body, parseJson(bytes, "The body"), "The body") };

  const form = await new Response(bytes, { headers: { "content-type": type } }).formData().catch(() => {
    const hint = "Let your client write the boundary, as curl -F does.";
    throw refuse("The body is not a well-formed multipart form.", hint);
  });
  const [file, metadata] = [form.get(route.upload ?? ""), form.get("metadata") ?? ""];
  if (!file || typeof file === "string")
    throw refuse(`The form has no file named '${route.upload}'.`, `With curl: -F ${route.upload}=@PATH`);
  const json = Buffer.from(await new Response(metadata).arrayBuffer());
  return {
    body: route.body && parseOrRefuse(route.body, parseJson(json, "'metadata'"), "'metadata'"),
    upload: { name: wellFormed(file.name), bytes: Buffer.from(await file.arrayBuffer()) },
  };
}

async function readUpTo({ headers, body }: Request, limit: number): Promise<Buffer> {
  const tooLarge = () => new HttpError(413, `The body is over ${formatBytes(limit)}.`, "Send less at once.");
  if (Number(headers.get("content-length")) > limit) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    // Cancelling would cut the connection before the refusal is sent.
    for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > limit) break;
      chunks.push(chunk);
    }
  } catch {
    throw refuse("The body was cut off.", "Send it again.");
  }
  if (size > limit) throw tooLarge();
  return Buffer.concat(chunks);
}

function parseJson(bytes: Uint8Array, what: string): unknown {
  const text = decodeText(bytes);
  try {
    const value = text.trim() ? JSON.parse(text) : {};
    JSON.stringify(value); // What is nested too deeply for this could not be stored.
    return value;
  } catch (error) {
    throw refuse(`${what} is not JSON: ${clip(messageOf(error), 200)}.`);
  }
}

export function workspaceAt(path: string): string {
  const folder = isAbsolute(path) && orUndefined(() => statSync(path).isDirectory() && realpathSync.native(path));
  if (folder) return folder;
  const hint = "Give the whole path of a git repository on the server's machine.";
  throw badInput(`There is no folder '${clip(path, 200)}'.`, hint);
}
