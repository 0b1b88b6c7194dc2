// The stand-in's bare repositories. Git reaches them as folders, since a test's git blocks the process that serves HTTP.
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const preReceive = `#!/bin/sh
while read -r _ _ ref; do
  grep -qsxF "$ref" protected || continue
  echo "error: GH006: Protected branch update failed for $ref." >&2
  exit 1
done
`;

/** Moves the ref of each open pull request whose branch still exists. */
const postReceive = (root, upstream) => `#!/bin/sh
unset GIT_DIR
while read -r number folder branch; do
  git -C "${upstream}" fetch --quiet --no-auto-gc "${root}/$folder" "+refs/heads/$branch:refs/pull/$number/head" 2>/dev/null
done <"${root}/open"
exit 0
`;

export function bareRepositories(root, { git, inScratch }, upstreamOwner, name) {
  const folderOf = (owner) => join(root, owner, `${name}.git`);
  const upstream = folderOf(upstreamOwner);
  const hooks = join(root, "hooks");
  mkdirSync(hooks);
  writeFileSync(join(hooks, "pre-receive"), preReceive, { mode: 0o755 });
  writeFileSync(join(hooks, "post-receive"), postReceive(root, upstream), { mode: 0o755 });
  writeFileSync(join(root, "open"), "");

  function create(owner, ...how) {
    git(root, ...how, "--quiet", "--bare", folderOf(owner));
    const settings = `[core]\nhooksPath = ${hooks}\n[receive]\nhideRefs = refs/pull\nautogc = false\n`;
    appendFileSync(join(folderOf(owner), "config"), settings);
  }
  create(upstreamOwner, "init", "--initial-branch=main");

  const commitOf = (owner, ref) => {
    const listed = git(folderOf(owner), "for-each-ref", "--format=%(refname) %(objectname)", ref).split("\n");
    return listed.find((line) => line.startsWith(`${ref} `))?.slice(ref.length + 1);
  };

  return {
    folderOf,
    commitOf,
    fork: (owner) => create(owner, "clone", upstream),
    protect: (branch) => appendFileSync(join(upstream, "protected"), `refs/heads/${branch}\n`),
    deleteBranch: (owner, branch) => git(folderOf(owner), "update-ref", "-d", `refs/heads/${branch}`),
    hasCommit: (commit) => git(upstream, "rev-list", "--all").split("\n").includes(commit),

    /** Copies a head into the upstream repository, and says whether it has commits that `base` lacks. */
    isAhead({ owner, branch, base }) {
      git(upstream, "fetch", "--quiet", "--no-auto-gc", folderOf(owner), `refs/heads/${branch}`);
      return git(upstream, "rev-list", "--count", `refs/heads/${base}..FETCH_HEAD`) !== "0";
    },

    /** From now on, pushes move the refs of just these pull requests. */
    follow(open) {
      const lines = open.map(({ number, owner, branch }) => `${number} ${owner}/${name}.git ${branch}\n`);
      writeFileSync(join(root, "open"), lines.join(""));
    },

    createRef: ({ number, owner, branch }) =>
      git(upstream, "update-ref", `refs/pull/${number}/head`, commitOf(owner, `refs/heads/${branch}`)),

    /** Merges as GitHub's three buttons do, and gives the base's new commit. A conflict throws. */
    merge: ({ number, base, title }, method) =>
      inScratch((run, folder) => {
        run("fetch", "--quiet", upstream, `refs/heads/${base}:refs/base`, `refs/pull/${number}/head:refs/pull`);
        run("checkout", "--quiet", "--detach", method === "rebase" ? "refs/pull" : "refs/base");
        if (method === "rebase") run("rebase", "--quiet", "--force-rebase", "refs/base");
        else {
          run("merge", "--quiet", "--no-commit", method === "squash" ? "--squash" : "--no-ff", "refs/pull");
          run("commit", "--quiet", "--allow-empty", "--message", `${title} (#${number})`);
        }
        // A fetch passes no hook, as a merge passes a branch's protection.
        git(upstream, "fetch", "--quiet", "--no-auto-gc", folder, `HEAD:refs/heads/${base}`);
        return run("rev-parse", "HEAD");
      }),
  };
}
