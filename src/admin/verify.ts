import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { action } from "../core/hints/phrase.ts";
import { listSome, plural } from "../core/text/text.ts";
import { Git, lineSeparated } from "../sandbox/git/git.ts";
import { pinPrefix } from "../sandbox/git/sharing/mirror.ts";
import type { SandboxRuntime, StoreRuntime } from "../sandbox/system/runtime.ts";
import { type Audit, audit } from "../store/files/audit.ts";
import { listRepositories, type Repository } from "../store/files/repositories.ts";
import { readSnapshot } from "../store/maintenance/snapshot.ts";
import type { Finding } from "./finding.ts";

const restore = "Restore a backup. Sessions that are not named here still work, and can be exported first.";

/** Reads the whole store as of one moment, and asks git for every commit that it stands on. It changes nothing. */
export async function verifyStore(runtime: SandboxRuntime): Promise<Finding[]> {
  const { store } = runtime;
  const { counts, faults, commits, notInHome } = await readSnapshot(store, (db) =>
    audit(db, store.dialect, runtime.home),
  );
  if (faults.database.length > 0) return [finding("database", faults.database, "", "Restore a backup.")];
  const entries = plural(counts.entries, "entry", "entries");
  const checkpoints = plural(counts.checkpoints, "checkpoint");
  const blobs = plural(counts.blobs, "blob");
  return [
    finding("chains", faults.chains, `${entries} and ${checkpoints}, with no gap`, restore),
    finding("blobs", faults.blobs, `${blobs}, each with the content that its hash says`, restore),
    ...(notInHome.length > 0 ? [missingFromHome(runtime, notInHome)] : []),
    ...(await verifyPins(runtime, commits)),
  ];
}

function missingFromHome({ store, home }: Pick<SandboxRuntime, "home" | "store">, missing: readonly string[]): Finding {
  const message = `local files that are not in ${join(home, "objects")}: ${listSome(missing)}`;
  const without = "Without them, a fork or a rewind names what it lacks, and a new folder runs 'setup'.";
  return store.isShared
    ? { name: "local files", status: "warning", message, hint: `Another machine may have them. ${without}` }
    : { name: "local files", status: "error", message, hint: `Restore that folder from a backup. ${without}` };
}

const finding = (name: string, faults: readonly string[], fine: string, hint: string): Finding =>
  faults.length > 0
    ? { name, status: "error", message: listSome(faults), hint }
    : { name, status: "ok", message: fine };

async function verifyPins(runtime: StoreRuntime, wanted: Audit["commits"]): Promise<Finding[]> {
  const findings: Finding[] = [];
  let count = 0;
  for (const repository of await listRepositories(runtime.store.db)) {
    const commits = [...(wanted.get(repository.id) ?? [])];
    const fault = commits.length > 0 && (await faultInPins(runtime.caller.env, repository, commits));
    if (fault) findings.push(fault);
    count += commits.length;
  }
  return findings.length > 0
    ? findings
    : [{ name: "pins", status: "ok", message: `${plural(count, "commit")}, pinned and whole` }];
}

async function faultInPins(env: Environment, repository: Repository, commits: string[]): Promise<Finding | undefined> {
  const name = "pins";
  const { path, gitDir } = repository;
  if (!gitDir || !existsSync(gitDir)) {
    const hint = `If it has moved, run ${action("list")} inside it. If it is on another machine, verify there too.`;
    const message = `${path} is not there, so its sessions' commits were not checked`;
    return { name, status: "warning", message, hint };
  }
  const git = Git.in(gitDir, env);
  // Unlike a look at the commits themselves, this reaches their files. Of a partial clone it fetches nothing.
  const walk = ["rev-list", "--objects", "--no-walk", "--quiet", "--missing=allow-promisor", "--stdin"];
  const { code, stderr } = await git.run(walk, { input: lineSeparated(commits), allow: "any" });
  if (code !== 0) {
    const hint = "Fetch what is lost from a clone that has it, or restore the repository from a backup.";
    return { name, status: "error", message: `${path} has lost what a checkpoint stands on (${stderr.trim()})`, hint };
  }
  const prefix = pinPrefix(repository);
  const pins = new Set((await git.text(["for-each-ref", "--format=%(refname) %(objectname)", prefix])).split("\n"));
  const loose = commits.filter((commit) => !pins.has(`${prefix}${commit} ${commit}`));
  if (loose.length === 0) return undefined;
  const message = `in ${path}, 'git gc' may delete what is no longer pinned: ${listSome(loose, 5)}`;
  return { name, status: "error", message, hint: `For each, run there: git update-ref ${prefix}COMMIT COMMIT` };
}
