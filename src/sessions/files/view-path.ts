// What a path was at an entry, for a person to look at. The answer is small, whatever was there.
import { type BytePath, isLeaf, isWithin, nameOf, parentOf, toText } from "../../core/files.ts";
import { plainPathOf } from "../../core/plain-paths.ts";
import { type Files, filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import { localContentOf } from "../../sandbox/checkpoints/contents.ts";
import { localAt, readLocalFolder } from "../../sandbox/checkpoints/read-path.ts";
import { smallContentsOf } from "../../sandbox/checkpoints/small-contents.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { notStored } from "../../sandbox/local/reasons.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { mediaTypeOf } from "../../tools/media/media-type.ts";
import type { EntryRef } from "../find.ts";
import { pathIn } from "./browse.ts";
import { keptFilesAt } from "./kept-files.ts";

export interface FolderItem {
  readonly name: string;
  /** Of a path that is `skipped`, not even that is known. */
  readonly kind: "file" | "link" | "folder" | "skipped";
  readonly ignored?: true;
}

export type PathView =
  | { readonly kind: "folder"; readonly items: readonly FolderItem[] }
  | { readonly kind: "text"; readonly bytes: number; readonly text: string }
  | { readonly kind: "image"; readonly bytes: number; readonly url: string }
  | { readonly kind: "binary"; readonly bytes: number }
  /** The file has more than `limit` bytes. */
  | { readonly kind: "large"; readonly limit: number }
  | { readonly kind: "link"; readonly target: string }
  | { readonly kind: "skipped"; readonly reason: string }
  | { readonly kind: "missing" };

const [maxBytes, maxTextBytes] = [8 * 1024 * 1024, 2 * 1024 * 1024];

/** Links are not followed. Without a path, it is the top of the session's folder. */
export async function viewPath(
  runtime: SandboxRuntime,
  session: SessionRecord,
  at: EntryRef,
  given?: string,
): Promise<PathView> {
  const path = given === undefined ? "" : plainPathOf(given);
  const { sandbox, checkpoint } = await keptFilesAt(runtime, session, at);
  for (const checkout of sandbox.checkouts) {
    const inner = checkout.record.dir === toText(path) ? "" : pathIn(checkout, path);
    if (inner !== undefined) return viewIn(checkout, filesOf(checkpoint, checkout), inner);
  }
  if (path !== "") return { kind: "missing" };
  return { kind: "folder", items: sandbox.checkouts.map(({ record }) => ({ name: record.dir, kind: "folder" })) };
}

async function viewIn(checkout: Checkout, files: Files, path: BytePath): Promise<PathView> {
  const node = files.tree.get(path);
  if (path === "" || node?.kind === "folder") return { kind: "folder", items: itemsIn(files, path) };
  // The checkpoint may hold an earlier form of a skipped path, which is not what the folder had.
  const skipped = files.state.skipped?.find((each) => isWithin(new Set([each.path]), path));
  if (skipped) return { kind: "skipped", reason: skipped.reason };
  if (isWithin(new Set(files.tree.pathsOf("ignored")), path))
    return { kind: "skipped", reason: files.state.partial ? "ignored, and not saved at this step" : "a cache" };

  if (isLeaf(node)) {
    const content = (await smallContentsOf(checkout, files, [[path, node]], maxBytes)).get(path);
    return node.kind === "link" && content ? { kind: "link", target: content.toString() } : viewContent(content);
  }
  const entry = (await localAt(checkout, files, path))?.entry;
  switch (entry?.type) {
    case undefined:
      return { kind: "missing" };
    case "link":
      return { kind: "link", target: toText(entry.target) };
    case "file":
      return viewContent(entry.size > maxBytes ? "large" : await localContentOf(checkout, files, path));
    case "folder": {
      const children = [...(await readLocalFolder(checkout, files, path))];
      const items = children.map(([name, { type }]) => ({ name: toText(name), kind: type, ignored: true as const }));
      return { kind: "folder", items };
    }
  }
}

function itemsIn({ tree, state }: Files, folder: BytePath): FolderItem[] {
  const items = new Map<BytePath, Omit<FolderItem, "name">>();
  for (const [path, node] of tree.entries()) {
    if (parentOf(path) !== folder || node.kind === "repository") continue;
    if (node.kind === "local") items.set(path, { kind: node.entry.type, ignored: true });
    else items.set(path, node.kind === "ignored" ? { kind: "skipped", ignored: true } : { kind: node.kind });
  }
  for (const { path, local } of state.skipped ?? []) {
    if (parentOf(path) === folder && items.get(path)?.kind !== "folder")
      items.set(path, { kind: "skipped", ignored: local });
  }
  return [...items].map(([path, item]) => ({ name: toText(nameOf(path)), ...item }));
}

function viewContent(content: Buffer | "large" | undefined): PathView {
  if (!content) return { kind: "skipped", reason: notStored };
  if (content === "large") return { kind: "large", limit: maxBytes };
  const [bytes, type] = [content.length, mediaTypeOf(content)];
  if (type?.startsWith("image/"))
    return { kind: "image", bytes, url: `data:${type};base64,${content.toString("base64")}` };
  if (type || content.includes(0)) return { kind: "binary", bytes };
  if (bytes > maxTextBytes) return { kind: "large", limit: maxTextBytes };
  return { kind: "text", bytes, text: content.toString() };
}
