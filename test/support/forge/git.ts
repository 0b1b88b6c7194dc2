import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runSync } from "../shells.ts";
import { writeFiles } from "../world.ts";

/** Git as someone else runs it, with `home` for a home, and `gitConfig` in it. */
export function otherPersonsGit(home, gitConfig) {
  const own = "[user]\nname = Reviewer\nemail = reviewer@localhost\n[maintenance]\nauto = false\n";
  writeFileSync(join(home, ".gitconfig"), own + gitConfig);
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1", GIT_TERMINAL_PROMPT: "0" };
  const git = (cwd, ...args) => runSync("git", args, { cwd, env }).trimEnd();

  /** Runs `work` with the git of a new, empty repository, and its folder. */
  function inScratch(work) {
    const folder = mkdtempSync(join(home, "scratch-"));
    try {
      git(folder, "init", "--quiet");
      return work((...args) => git(folder, ...args), folder);
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  /** The commit of a full ref at `url`, or undefined. */
  const refAt = (url, ref) => git(home, "ls-remote", url, ref).split("\t")[0] || undefined;

  /** Pushes a commit of `files` onto `branch`, which starts from `main` if it is new, and gives its id. */
  const commit = (url, branch, files, message) =>
    inScratch((run, folder) => {
      const start = [branch, "main"].find((each) => refAt(url, `refs/heads/${each}`));
      if (start) run("pull", "--quiet", url, `refs/heads/${start}`);
      writeFiles(folder, files);
      run("add", "--all");
      run("commit", "--quiet", "--allow-empty", "--message", message);
      run("push", "--quiet", url, `HEAD:refs/heads/${branch}`);
      return run("rev-parse", "HEAD");
    });

  return { git, inScratch, refAt, commit };
}
