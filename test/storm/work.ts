// What the agents of a storm do. Every command leaves two records that Offshoot has no part in.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { calls, say } from "../support/provider/index.ts";
import { bash, textAt, write } from "../support/world.ts";

/** Prints a digest of every name, mode, link and content in the folder, and of the tags and the index of its git. */
const digest = `{ find . -name .git -prune -o -type f -exec cksum {} + -o -type l -exec readlink {} \\; ;
  find . -name .git -prune -o -print -perm -100 -print; git show-ref --tags; git ls-files --stage; } | LC_ALL=C sort | cksum`;

export const digestOf = (folder) => execFileSync("sh", ["-c", digest], { cwd: folder, encoding: "utf8" }).trim();

export const digestIn = (text) => /^digest (.*)$/m.exec(text)?.[1];

export function createWork(world) {
  const effects = join(world.root, "effects");
  let count = 0;

  /** It records its number outside the sandbox, changes work files in `folder`, local files and git, and prints the digest. */
  function command(folder) {
    const id = ++count;
    const [file, other] = [`${folder}/${id % 5}`, `${folder}/${(id + 2) % 5}`];
    const change = [`chmod +x ${file}`, `rm -f ${other}`, `ln -sf ${id} ${folder}/link`, `mkdir -p ${other}.d`][id % 4];
    const local = `mkdir -p out/${id % 3}; echo ${id} > out/${id % 3}/${id % 2}; rm -rf out/${(id + 1) % 7}; echo ${id} > .env`;
    const git = [`git add ${file}`, `git tag -f t${id % 2} $(echo ${id} | git hash-object -w --stdin)`, "true"][id % 3];
    return `echo ${id} >> ${effects}; mkdir -p ${folder}; echo ${id} > ${file}; ${local}; sleep 0.02; ${git}; ${change}; echo "digest $(${digest})"`;
  }

  world.provider.respond((request) => {
    world.provider.requests.length = 0; // A long storm sends gigabytes.
    const folder = request.text.match(/(?<=Work in )\w+/g).at(-1);
    if (request.messages.at(-1).results.length > 0) return say("Done.");
    return calls(bash(command(folder)), write(`${folder}/written`, `${count}`), bash(command(folder)));
  });

  return { command, effects: () => (textAt(effects) ?? "").split("\n").slice(0, -1) };
}
