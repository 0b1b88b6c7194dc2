// `npm run model -- SEEDS [LOG]`. The test runs as a bundle, since each process that is to crash must start quickly,
// and so that a long run does not see later changes to the source.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";
import { asCommonJs, forNode } from "../../scripts/bundle-cli.mjs";

const project = fileURLToPath(new URL("../..", import.meta.url));
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-model-")));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

await build({
  ...forNode,
  cwd: project,
  checks: { ineffectiveDynamicImport: false },
  input: ["test/model/main.ts", "test/model/crashing.ts"],
  output: { ...asCommonJs, dir: join(scratch, "code") },
});
copyFileSync(join(project, "package.json"), join(scratch, "package.json"));
symlinkSync(join(project, "node_modules"), join(scratch, "node_modules"));

const commit = execFileSync("git", ["describe", "--always", "--dirty"], { cwd: project, encoding: "utf8" }).trim();
const { main } = await import(join(scratch, "code/main.cjs"));
process.exit(await main(process.argv.slice(2), { scratch, commit }));
