// A repository on a forge, for one test, and the other people who act on it.
import { appendFileSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { has } from "../needs.ts";
import { startGitea } from "./gitea.ts";
import { startGitHub } from "./github/index.ts";

/** For `describe.skipIf(!hasForge(kind))`. */
export const hasForge = (kind) => kind === "github" || has("Gitea", Boolean(process.env.OFFSHOOT_TEST_GITEA));

/**
 * The repository starts empty, with `main` as its default branch. Its people are `users`: the token is that of `me`, who
 * can write and is no administrator, and the others are `owner`, `writer`, `reader` and `stranger`.
 */
export async function testForge(kind) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-forge-")));
  const host = await (kind === "github" ? startGitHub : startGitea)(root);
  const { url, owner, name, users, gitConfig } = host;
  const cloneUrl = `${url}/${owner}/${name}.git`;

  const forge = {
    ...{ kind, url, owner, name, cloneUrl, users, pageSize: host.pageSize, ...host.extras },
    /** The entry for `forges`, its variable, and the text that a `.gitconfig` needs for `cloneUrl` to work. */
    ...{ config: { url, kind, token_env: "FORGE_TOKEN" }, env: { FORGE_TOKEN: host.token }, gitConfig },

    /** Gives a world all three, makes this its `remote`, and pushes its `main`. `cwd` names another of its repositories. */
    async connect(world, { remote = "origin", cwd = "." } = {}) {
      appendFileSync(join(world.home, "config.yaml"), `\nforges: ${JSON.stringify([forge.config])}\n`);
      appendFileSync(join(world.env.HOME, ".gitconfig"), gitConfig);
      Object.assign(world.env, forge.env);
      world.git("remote", "add", remote, cloneUrl, { cwd });
      world.git("push", "--quiet", "--set-upstream", remote, "main", { cwd });
      await host.settle();
    },

    /** Someone else pushes a commit to `branch`, which starts from `main` if it is new. Gives the commit. */
    async commit(branch, files, { message = "Change", to = cloneUrl } = {}) {
      const commit = host.git.commit(to, branch, files, message);
      await host.settle();
      return commit;
    },

    /** The commit of a full ref, such as `refs/heads/main`, or undefined. Gitea moves `refs/pull/` a moment after a push. */
    refAt: (ref, at = cloneUrl) => host.git.refAt(at, ref),

    /** With `path` and `line`, the forge wraps it in a review that has no text, as both do for a single comment. */
    async comment(number, { as = "writer", body, path, line = 1 }) {
      await (path ? forge.review(number, { as, comments: [{ path, line, body }] }) : host.say(number, as, body));
    },

    /** `verdict` can also be `pending`. Each of `comments` has `path`, `line` and `body`. Gives an id for `dismiss`. */
    review: async (number, { as = "writer", verdict = "commented", body = "", comments = [] }) =>
      host.review(number, { as, verdict, body, comments }),
    dismiss: async (number, id) => host.dismiss(number, id),

    /** Each call is a new run of the check `name`. */
    setCheck: async (commit, { name = "test", state = "failed", summary = "", ...more } = {}) =>
      host.setCheck(commit, { name, state, summary, ...more }),

    /** `method` is `merge`, `squash` or `rebase`. Gives the base's new commit. */
    merge: async (number, method = "merge", { deleteBranch = false } = {}) => host.merge(number, method, deleteBranch),
    close: async (number) => host.close(number),
    /** Refuses every push to `branch`. */
    protect: async (branch) => host.protect(branch),
    /** Each as `{number, state, title, body, isDraft, base, branch}`, oldest first. */
    pullRequests: async () => host.pullRequests(),

    async fork({ as = "me" } = {}) {
      await host.fork(as);
      return { owner: users[as], cloneUrl: `${url}/${users[as]}/${name}.git`, delete: async () => host.deleteFork(as) };
    },

    rename: async (newName) => host.rename(newName),
    /** Sets `hasPullRequests` or `isArchived`, and on the stand-in `hasDrafts`. */
    configure: async (settings) => host.configure(settings),

    async [Symbol.asyncDispose]() {
      rmSync(root, { recursive: true });
      host.stop();
    },
  };
  return forge;
}
