// Builds dist/. It is also the `prepare` script, which npm runs without dev dependencies when it
// installs from a git URL with -g, so it fetches them itself if they are missing.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";

const tsc = "node_modules/typescript/bin/tsc";
const run = (program, args) => execFileSync(program, args, { stdio: ["ignore", 2, 2] });

if (!existsSync(tsc)) run("npm", ["ci", "--global=false", "--prefix", ".", "--include=dev", "--ignore-scripts"]);
rmSync("dist", { recursive: true, force: true });
run(process.execPath, [tsc]);
// Only the bundles use these two.
for (const folder of ["dist/cli", "dist/highlight"]) rmSync(folder, { recursive: true });
// Imported only now, since it may have been installed above.
await (await import("./bundle-cli.mjs")).bundleCli();
await (await import("vite")).build({ configFile: "web/vite.config.ts", logLevel: "warn" });
