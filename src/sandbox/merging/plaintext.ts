// Finds files that git should have encrypted. If their filter is not set up, as in a locked repository, git silently
// stores them as plain text.
import { type BytePath, nameOf } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import type { Checkout } from "../git/checkout.ts";
import { nulSeparated } from "../git/git.ts";
import { readObjects } from "../git/objects.ts";
import type { TreeChange } from "../git/trees.ts";

/** The filters of git-crypt and of transcrypt, each with how its ciphertext starts. */
const ciphers = [
  { filter: /^git-crypt(-|$)/, start: "\0GITCRYPT\0" },
  { filter: /^crypt(-|$)/, start: "U2FsdGVk" },
];

type BlobAtPath = Pick<TreeChange, "path" | "id">;

/** The paths of the `blobs` that are not encrypted, although the attributes in `tree` ask for that. */
export async function plaintextAmong(checkout: Checkout, files: Files, tree: string, blobs: readonly BlobAtPath[]) {
  const paths = [...files.tree.base.objects.keys(), ...files.tree.overlay.keys()];
  if (blobs.length === 0 || !paths.some((path) => nameOf(path) === ".gitattributes")) return [];
  using scratch = checkout.scratchWorkTree();
  const { git } = scratch;
  await git.run(["read-tree", tree]);
  const input = nulSeparated(blobs.map(({ path }) => path));
  const answers = [...groupsOf(await git.fields(["check-attr", "--cached", "-z", "--stdin", "filter"], { input }), 3)];
  const marked = blobs.flatMap((blob, index) => {
    const cipher = ciphers.find(({ filter }) => filter.test(answers[index]?.[2] ?? ""));
    return cipher ? { ...blob, start: cipher.start } : [];
  });
  if (marked.length === 0) return [];

  const plain = new Set<BytePath>();
  for await (const [{ path, start }, bytes] of readObjects(git, marked, ({ id }) => id)) {
    if (bytes.length > 0 && bytes.toString("latin1", 0, start.length) !== start) plain.add(path);
  }
  return [...plain];
}
