// The demo's small project, and the replies that its scripted model gives.

const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

/** The project's one dependency. Version 2 gives its results in another shape, so code fits only one of the two. */
const tinyScan = (folder: string, version: string, result: string) => ({
  [`${folder}/package.json`]: json({ name: "tiny-scan", version, type: "module", main: "index.js" }),
  [`${folder}/index.js`]: `export const scan = (text, pattern) => [...text.matchAll(pattern)].map((match) => ${result});\n`,
});

export const dependencyManifest = "node_modules/tiny-scan/package.json";

export const files: Readonly<Record<string, string>> = {
  ".gitignore": "node_modules\n",
  "package.json": json({
    name: "durations",
    private: true,
    type: "module",
    scripts: { test: "node test.js" },
    dependencies: { "tiny-scan": "*" },
  }),
  ...tinyScan("node_modules/tiny-scan", "1.0.0", "match.slice(1)"),
  // This folder stands in for a registry, so that the upgrade needs no network.
  ...tinyScan("vendor/tiny-scan-2", "2.0.0", "({ groups: match.slice(1) })"),
  "duration.js": `import { scan } from "tiny-scan";

const seconds = { h: 3600, m: 60, s: 1 };

/** "1h30m" gives 5400. */
export function parseDuration(text) {
  const parts = scan(text, /(\\d+)([hms])/g);
  const [count, unit] = parts[0];
  return count * seconds[unit];
}
`,
  "test.js": `import { parseDuration } from "./duration.js";

for (const [text, expected] of [["45s", 45], ["1h30m", 5400], ["2h5m10s", 7510]]) {
  const got = parseDuration(text);
  console.log(got === expected ? \`ok    \${text}\` : \`FAIL  \${text} gave \${got}, not \${expected}\`);
  if (got !== expected) process.exitCode = 1;
}
`,
  "soak.js": `import { appendFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { parseDuration } from "./duration.js";

// A slow job with a side effect: the kind that must not be run twice by accident.
for (let batch = 1; batch <= 200; batch++) {
  console.log(\`batch \${batch} of 200\`);
  appendFileSync("soak.txt", \`\${batch}: \${parseDuration(\`\${batch}m\`)}\\n\`);
  await setTimeout(400);
}
`,
};

export const prompts = { first: "fix the failing test", second: "add up every part of the text instead" };

export const test = { tool: "bash", args: { command: "node test.js" } };
export const edit = (old_text: string, new_text: string, path = "duration.js") => ({
  tool: "edit",
  args: { path, old_text, new_text },
});

const firstPart = "  const [count, unit] = parts[0]";
const upgrade = { tool: "bash", args: { command: "cp vendor/tiny-scan-2/* node_modules/tiny-scan" } };

/** In the format of `script/FILE`. `pace` is the milliseconds between words. */
export const script = (pace: number) => [
  {
    when: prompts.first,
    pace,
    replies: [
      {
        text: "I will run the test, and read the code.",
        calls: [test, { tool: "read", args: { path: "duration.js" } }],
      },
      {
        text: "It fails on 1h30m. Perhaps tiny-scan is too old, so I will upgrade it.",
        calls: [upgrade, edit(firstPart, `${firstPart}.groups`)],
      },
      { text: "Now the soak test, to be sure.", calls: [{ tool: "bash", args: { command: "node soak.js" } }] },
      {
        text: "The soak test was cut off, and had already written to soak.txt. I will run the quick test instead.",
        calls: [test],
      },
      "It fails just as before. The upgrade was the wrong way to go.",
    ],
  },
  {
    when: prompts.second,
    pace,
    replies: [
      {
        text: "Only the first part is read. I will sum them all.",
        calls: [
          edit(
            `${firstPart};\n  return count * seconds[unit];`,
            "  return parts.reduce((sum, [count, unit]) => sum + count * seconds[unit], 0);",
          ),
          test,
        ],
      },
      "All three pass. parseDuration now adds up every part of the text.",
    ],
  },
];
