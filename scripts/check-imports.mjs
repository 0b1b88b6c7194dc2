// Fails if an import in src/ points up the layers. Biome checks for cycles. Both count types and dynamic imports.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/**
 * For a folder, its parts from the bottom up. A part may import only itself and earlier lines; parts on one line may not
 * import each other. `*` is the files directly in the folder. docs/architecture.md says what each part holds.
 */
const layers = {
  src: [
    "package.ts highlight",
    "core",
    "store tracing",
    "exec",
    "sandbox",
    "models tools",
    "agents forges formats",
    "loop",
    "drivers views",
    "runs",
    "sessions",
    "explore tasks transcripts",
    "app",
    "admin",
    "library",
    "http mcp",
    "client",
    "*",
    "cli",
  ],
  "src/drivers": ["driver.ts recording", "hooks", "acp caller mcp model terminal", "port.ts"],
  "src/sandbox": ["system", "git local", "checkpoints", "secrets services", "folders", "merging", "*"],
};

/** The part of `folder` that `file` is in, and its line. */
function partOf(folder, file) {
  const [name, ...below] = posix.relative(folder, file).split("/");
  const lineOf = (part) => layers[folder].findIndex((line) => line.split(" ").includes(part));
  const part = below.length > 0 || lineOf(name) >= 0 ? name : "*";
  if (lineOf(part) < 0) throw new Error(`${folder}/${part} is in no layer. Add it to scripts/check-imports.mjs.`);
  return { part, line: lineOf(part) };
}

function pointsUp(file, imported) {
  const around = Object.keys(layers).filter((folder) =>
    [file, imported].every((each) => each.startsWith(`${folder}/`)),
  );
  return around.some((folder) => {
    const [from, to] = [partOf(folder, file), partOf(folder, imported)];
    return from.part !== to.part && to.line >= from.line;
  });
}

for (const name of readdirSync("src", { recursive: true }).filter((each) => /\.tsx?$/.test(each))) {
  const file = `src/${name}`;
  for (const [, path] of readFileSync(file, "utf8").matchAll(/(?:from |import\(\s*|import )"(\.[^"]+)"/g)) {
    const imported = posix.join(posix.dirname(file), path);
    if (!pointsUp(file, imported)) continue;
    console.error(`${file} imports ${imported}, which is not below it.`);
    process.exitCode = 1;
  }
}
