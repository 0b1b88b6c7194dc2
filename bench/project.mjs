// A made-up repository with a real `node_modules`, and a home for Offshoot beside it.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageText } from "./contenders/work.mjs";
import { scratchFolder } from "./report.mjs";

const ownPackages = fileURLToPath(new URL("../node_modules", import.meta.url));

export function createProject() {
  const { path: root, remove } = scratchFolder();
  const [cwd, home] = [join(root, "repository"), join(root, "home")];
  const env = { ...process.env, OFFSHOOT_HOME: home, OFFSHOOT_MODEL: `script/${join(root, "replies.yaml")}` };
  const run = (program, args, where = cwd) =>
    execFileSync(program, args, { cwd: where, env, encoding: "utf8", maxBuffer: 1 << 28, stdio: "pipe" });
  const git = (...args) => run("git", args);
  writeFileSync(join(root, "replies.yaml"), "- Done.");

  return {
    ...{ root, cwd, home, env, run, git, remove },
    offshoot: (...args) =>
      run(process.execPath, [fileURLToPath(new URL("../dist/cli/main.js", import.meta.url)), ...args]),

    clone: (source) => run("git", ["clone", "--quiet", resolve(source), cwd], root),

    /** Files of 1 KB, ten to a folder. */
    commitFiles(count) {
      for (let index = 0; index < count; index++) {
        const folder = join(cwd, `${Math.floor(index / 1000)}`, `${Math.floor(index / 10)}`);
        mkdirSync(folder, { recursive: true });
        writeFileSync(join(folder, `${index}.txt`), messageText(index));
      }
      git("init", "--quiet");
      git("add", "--all");
      git(..."-c user.name=Bench -c user.email=bench@localhost -c gc.auto=0 commit --quiet -m Files".split(" "));
      git("gc", "--quiet");
    },

    /**
     * Copies Offshoot's own `node_modules`. For more `times`, each file is there so often: cut to 4 KB, so that they fit
     * on the disk, and with a line of its own, so that the store cannot share them.
     */
    install(times) {
      const packages = join(cwd, "node_modules");
      writeFileSync(join(cwd, ".git/info/exclude"), "node_modules\n*.log\nout/\n");
      if (times > 0) run("cp", ["-a", ownPackages, packages]);
      for (const entry of times > 1 ? readdirSync(ownPackages, { recursive: true, withFileTypes: true }) : []) {
        if (!entry.isFile()) continue;
        const source = join(entry.parentPath, entry.name);
        const start = readFileSync(source).subarray(0, 4000);
        for (let copy = 1; copy < times; copy++) {
          const path = join(packages, `copy-${copy}`, source.slice(ownPackages.length));
          mkdirSync(dirname(path), { recursive: true });
          writeFileSync(path, Buffer.concat([start, Buffer.from(`\n// ${copy}\n`)]));
        }
      }
    },
  };
}

/** The files below a folder, and their bytes. */
export function sizeOf(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const bytes = files.reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0);
  return { files: files.length, bytes };
}
