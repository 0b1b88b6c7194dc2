// Keeps what Offshoot 0.1.0, whose checkpoints had no local files, stores for a project that has some. Run it once for
// each database: node keep.mjs FOLDER_OF_THAT_RELEASE [URL_OF_AN_EMPTY_POSTGRESQL_DATABASE]
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const [release, databaseUrl] = process.argv.slice(2);
// The store records this path, so it names no user.
const root = "/tmp/offshoot-kept-store";
const [repo, script] = [join(root, "repo"), join(root, "replies.yaml")];
const env = {
  ...{ PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1", OFFSHOOT_CONFINE: "off" },
  ...{ OFFSHOOT_HOME: join(root, "offshoot"), OFFSHOOT_MODEL: `script/${script}`, OFFSHOOT_DATABASE_URL: databaseUrl },
};
const run = (program, ...args) => execFileSync(program, args, { cwd: repo, env, stdio: "pipe", encoding: "utf8" });
const offshoot = (...args) => run(process.execPath, resolve(release, "dist/cli/main.js"), ...args);
const bash = (command) => ({ tool: "bash", args: { command } });
const rule = (when, ...calls) => ({ when, replies: [{ calls }, `Did ${when}.`] });

mkdirSync(root);
try {
  mkdirSync(repo);
  writeFileSync(join(root, ".gitconfig"), "[user]\nname = Test\nemail = test@localhost\n");
  const nest =
    "git init -q -b main --template= inner; cd inner; echo 0 > l; git add l; git commit -qm In; git branch side";
  const rules = [
    rule("one", bash("echo 1 > a; echo one > .env")),
    rule("two", bash("echo 2 > a; echo two > .env; echo 2 > node_modules/p; echo rows > dev.db")),
    rule("nest", bash(`echo stashed > a; git stash -q; git branch other; ${nest}`)),
    rule("mine", bash("echo 3 > a"), { tool: "write", args: { path: "notes.local", content: "agent\n" } }),
  ];
  writeFileSync(script, JSON.stringify(rules));
  const project = `git init -q -b main --template=; echo 0 > a; echo .env > .worktreeinclude
    printf '%s\\n' .env node_modules dev.db notes.local > .gitignore; git add .; git commit -qm First
    echo user > .env; echo user > notes.local; echo user > dev.db; mkdir node_modules; echo 1 > node_modules/p`;
  run("sh", "-ec", project);

  offshoot("run", "one", "--name", "worked");
  offshoot("run", "two", "--session", "worked");
  offshoot("export", "worked", "--output", join(root, "worked.offshoot"));
  offshoot("fork", "worked", "--at", "4", "--name", "unwritten");
  offshoot("fork", "worked", "two", "--at", "4", "--name", "rewound");
  offshoot("rewind", "rewound", "--to", "4");
  offshoot("run", "nest", "--name", "nested");
  offshoot("run", "nest", "--name", "archived");
  offshoot("archive", "archived");
  offshoot("run", "mine", "--name", "here", "--here");

  if (databaseUrl) {
    const dump = run("pg_dump", "--inserts", "--no-owner", databaseUrl).replaceAll(/^(\\|--).*\n/gm, "");
    writeFileSync(join(root, "database.sql"), dump);
  }
  const file = fileURLToPath(new URL(databaseUrl ? "postgres.tar.gz" : "sqlite.tar.gz", import.meta.url));
  const kept = ["repo", "offshoot", "worked.offshoot", ...(databaseUrl ? ["database.sql"] : [])];
  run("tar", "-czf", file, "--owner=0", "--group=0", "-C", root, ...kept);
  console.log(file);
} finally {
  rmSync(root, { recursive: true, force: true });
}
