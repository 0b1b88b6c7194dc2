// Bundles the command line. Unbundled, most of a short command's time goes on finding and reading hundreds of modules.
// The library is not bundled, so that the programs that use it share its dependencies.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { build } from "rolldown";

/** These have native code, or find files of their own, or are optional. */
const external = ["@photostructure/sqlite", "sharp", "jiti", "pg", /^@temporalio\//];

export const forNode = { platform: "node", transform: { target: "node20" }, external, logLevel: "warn" };
/** Node loads CommonJS sooner than ES modules. */
export const asCommonJs = {
  format: "cjs",
  strict: true,
  dynamicImportInCjs: false,
  comments: { jsdoc: false },
  entryFileNames: "[name].cjs",
  chunkFileNames: "[name]-[hash].cjs",
};

const launcher = `#!/usr/bin/env node
import { createRequire } from "node:module";

await createRequire(import.meta.url)("./chunks/main.cjs").main(process.argv.slice(2));
`;

export async function bundleCli() {
  // Each dynamic import gets a chunk, so a command still loads only what it uses.
  const { output } = await build({
    ...forNode,
    input: "src/cli/main.ts",
    // Extensions are lent these, and must get the very classes that the command line uses.
    resolve: { alias: { "offshoot/testing": resolve("src/testing.ts"), offshoot: resolve("src/index.ts") } },
    output: { ...asCommonJs, dir: "dist/cli/chunks" },
  });
  writeFileSync("dist/cli/main.js", launcher, { mode: 0o755 });
  // An agent starts this for each call.
  await build({ ...forNode, input: "src/cli/hook.ts", output: { ...asCommonJs, dir: "dist/cli" } });
  writeFileSync("dist/cli/LICENSES.txt", licensesOf(output.flatMap(({ moduleIds }) => moduleIds)));
}

function licensesOf(inputs) {
  const folders = new Set(inputs.flatMap((input) => input.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
    return [`# ${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return `${notices.join("\n\n")}\n`;
}
