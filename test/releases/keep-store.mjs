// Keeps a store as this version writes it, with its repository, for every later version to open. Run it once for each
// release that changes what is stored: npm run build && node test/releases/keep-store.mjs
import { spawnSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { packagePath } from "../../dist/package.js";
import { schemaVersion } from "../../dist/store/migrations/migrate.js";

// The store records this path, so it names no user.
const root = "/tmp/offshoot-kept-store";
const [repo, script] = [join(root, "repo"), join(root, "replies.yaml")];
const env = {
  ...{ PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1", OFFSHOOT_CONFINE: "off" },
  ...{ OFFSHOOT_HOME: join(root, "offshoot"), OFFSHOOT_MODEL: `script/${script}` },
};

function run(program, args, { ends = 0, crashAt } = {}) {
  const { status, signal, stderr } = spawnSync(program, args, {
    cwd: repo,
    env: { ...env, OFFSHOOT_CRASH_AT: crashAt },
  });
  if ((signal ?? status) !== ends) throw new Error(`${args.join(" ")}: ${stderr}`);
}
const offshoot = (args, options) => run(process.execPath, [packagePath("dist/cli/main.js"), ...args], options);
const rule = (when, command) => ({ when, replies: [{ calls: [{ tool: "bash", args: { command } }] }, `Did ${when}.`] });

mkdirSync(root);
try {
  mkdirSync(repo);
  writeFileSync(join(root, ".gitconfig"), "[user]\nname = Test\nemail = test@localhost\n");
  writeFileSync(join(root, "careful.yaml"), "name: careful\napprove: [bash]\n");
  const rules = [
    rule("one", "echo 1 > a; ln -s a link; mkdir empty"),
    rule("two", "echo 2 > a; git commit -qam Two"),
    rule("three", "echo 3 > a; chmod +x a"),
    rule(
      "install",
      "echo KEY=1 > .env; mkdir out; pwd > out/path; yes row | head -n 70000 > out/rows; echo 4 > a; git stash -q",
    ),
    rule("upgrade", "echo last >> out/rows; git stash drop"),
  ];
  writeFileSync(script, JSON.stringify(rules));
  run("sh", ["-ec", "git init -q -b main --template=; echo 0 > a; git add a; git commit -qm First"]);
  mkdirSync(join(repo, ".git/info"));
  writeFileSync(join(repo, ".git/info/exclude"), ".env\nout\n");
  // Then `out` is kept in the home, and its second version as a list of chunks.
  mkdirSync(env.OFFSHOOT_HOME, { mode: 0o700 });
  writeFileSync(join(env.OFFSHOOT_HOME, "config.yaml"), "limits: {database: 200KiB}\n");

  offshoot(["run", "one", "--name", "main-line"]);
  offshoot(["label", "main-line", "4", "after-one"]);
  offshoot(["run", "two", "--session", "main-line"]);
  offshoot(["fork", "main-line", "three", "--at", "after-one", "--name", "forked"]);
  offshoot(["fork", "main-line", "--name", "rewound"]);
  offshoot(["rewind", "rewound", "--to", "after-one"]);
  offshoot(["run", "one", "--name", "waiting", "--agent", join(root, "careful.yaml")], { ends: 3 });
  offshoot(["task", "add", "A task", "three", "--start"]);
  offshoot(["race", "one", "--name", "raced", "--count", "2", "--check", "grep -q 1 a"]);
  offshoot(["run", "install", "--name", "local"]);
  offshoot(["run", "upgrade", "--session", "local"]);
  offshoot(["archive", "local"]);
  offshoot(["run", "two", "--name", "removed"]);
  offshoot(["label", "removed", "4", "last"]);
  offshoot(["rm", "removed", "--force"]);
  offshoot(["run", "three", "--name", "interrupted"], { crashAt: "tool_ran", ends: "SIGKILL" });

  const db = new DatabaseSync(join(env.OFFSHOOT_HOME, "offshoot.db"));
  db.exec(`update leases set holder = '{"pid":1,"host":"gone"}' where holder is not null`);
  db.exec("vacuum; pragma wal_checkpoint(truncate)");
  db.close();
  const file = packagePath(`test/releases/store-${schemaVersion}.tar.gz`);
  run("tar", ["-czf", file, "--owner=0", "--group=0", "--exclude=disk-reserve", "-C", root, "repo", "offshoot"]);
  console.log(file);
} finally {
  rmSync(root, { recursive: true, force: true });
}
