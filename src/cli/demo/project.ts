// The demo's small project, and the replies that its scripted model gives.

export const files: Readonly<Record<string, string>> = {
  "package.json": `${JSON.stringify({ name: "durations", private: true, type: "module", scripts: { test: "node test.js" } }, null, 2)}\n`,
  "duration.js": `const seconds = { h: 3600, m: 60, s: 1 };

/** "1h30m" gives 5400. */
export function parseDuration(text) {
  const [, count, unit] = text.match(/(\\d+)([hms])/);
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

const test = { tool: "bash", args: { command: "node test.js" } };
const firstMatchOnly = "  const [, count, unit] = text.match(/(\\d+)([hms])/);\n  return count * seconds[unit];";
const edit = (new_text: string) => ({
  tool: "edit",
  args: { path: "duration.js", old_text: firstMatchOnly, new_text },
});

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
        text: "It fails on 1h30m, so I will handle that case.",
        calls: [edit(`  if (text === "1h30m") return 5400;\n${firstMatchOnly}`)],
      },
      { text: "Now the soak test, to be sure.", calls: [{ tool: "bash", args: { command: "node soak.js" } }] },
      {
        text: "The soak test was cut off, and had already written to soak.txt. I will run the quick test instead.",
        calls: [test],
      },
      "1h30m passes now, but 2h5m10s still fails. A special case was the wrong way to go.",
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
            "  const parts = [...text.matchAll(/(\\d+)([hms])/g)];\n" +
              "  return parts.reduce((sum, [, count, unit]) => sum + count * seconds[unit], 0);",
          ),
          test,
        ],
      },
      "All three pass. parseDuration now adds up every part of the text.",
    ],
  },
];
