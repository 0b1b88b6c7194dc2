// What an export's reader has anyway, since it is in the commits that they need in order to import it.
import { ancestorsOf, type BytePath } from "../../core/files.ts";
import type { Base } from "../../sandbox/checkpoints/tree.ts";
import { type Checkout, untrustedGit } from "../../sandbox/git/checkout.ts";
import { poolFor } from "../../sandbox/git/nested/repositories.ts";

/** Gives those of `values`, found in the file at `path`, that the repository does not have. */
export type KeepUnpublished = (values: readonly string[], path: BytePath) => Promise<string[]>;

/** A submodule's file is compared with that submodule's commit. */
export function unpublishedIn(checkout: Checkout, base: Base, commits: readonly string[]): KeepUnpublished {
  return async (values, path) => {
    const [gitlink] = ancestorsOf(path).flatMap((folder) => base.gitlinks.get(folder) ?? []);
    const git = gitlink ? untrustedGit(checkout.runtime, poolFor(checkout, gitlink)) : checkout.user;
    const where = gitlink ? [gitlink] : commits;
    if (where.length === 0) return [...values];
    // Git searches by lines.
    const linesOf = (value: string) => value.split("\n").flatMap((line) => line.trim() || []);
    const args = ["grep", "--only-matching", "--text", "-h", "--fixed-strings", "-f", "-", ...where, "--"];
    const { stdout } = await git.run(args, { input: values.flatMap(linesOf).join("\n"), allow: "any" });
    return values.filter((value) => !linesOf(value).every((line) => stdout.includes(line)));
  };
}
