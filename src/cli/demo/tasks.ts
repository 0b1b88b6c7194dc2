// The tasks on the demo's board, and the replies that its scripted model gives to them.
import { edit, test } from "./project.ts";

const write = (path: string, content: string) => ({ tool: "write", args: { path, content } });

export const tasks = {
  inReview: {
    title: "Accept days and weeks",
    description: "Let parseDuration read `d` and `w`, so that `1w2d` works. Add a test.",
    replies: [
      { text: "I will see how units are looked up.", calls: [{ tool: "read", args: { path: "duration.js" } }] },
      {
        text: "The units are listed twice: in the table, and in the pattern. Both need the new ones.",
        calls: [
          edit("{ h: 3600,", "{ w: 604_800, d: 86_400, h: 3600,"),
          edit("[hms]", "[wdhms]"),
          edit('["2h5m10s", 7510]', '["2h5m10s", 7510], ["1w2d", 777_600]', "test.js"),
          test,
        ],
      },
      "`1w2d` now gives 777600, and all four cases pass. A day is always 24 hours here, even when the clocks change.",
    ],
  },
  waiting: {
    title: "Handle text that is not a duration",
    description: "`parseDuration('soon')` gives 0, which hides mistakes. Do something better.",
    replies: [
      {
        text: "Callers will notice either way, so I will ask first.",
        calls: [{ tool: "ask", args: { question: "Should it throw a RangeError, or return NaN?" } }],
      },
      {
        text: "I am scripted and cannot read your answer, so I will make it throw.",
        calls: [
          edit(
            "  return parts.reduce",
            '  if (parts.length === 0) throw new RangeError("Not a duration: " + text);\n  return parts.reduce',
          ),
          test,
        ],
      },
      "Text with no duration in it now throws a `RangeError`.",
    ],
  },
  toStart: {
    title: "Format seconds as text",
    description: "Add formatDuration, the reverse of parseDuration: 5400 gives `1h30m`.",
    replies: [
      {
        text: "I will take the largest unit first, and carry what is left over to the next.",
        calls: [
          write(
            "format.js",
            `/** 5400 gives "1h30m". */
export function formatDuration(total) {
  const parts = { h: Math.floor(total / 3600), m: Math.floor(total / 60) % 60, s: total % 60 };
  const used = Object.entries(parts).filter(([, count]) => count > 0);
  return used.map(([unit, count]) => count + unit).join("") || "0s";
}
`,
          ),
        ],
      },
      "`formatDuration` is in `format.js`. It leaves out the units that are zero, and gives `0s` for none.",
    ],
  },
  blocked: {
    title: "Write a README",
    description: "Show how both functions are called, with one example each.",
    replies: [
      {
        text: "A short page will do.",
        calls: [
          write(
            "README.md",
            '# durations\n\n```js\nparseDuration("1h30m"); // 5400\nformatDuration(5400); // "1h30m"\n```\n',
          ),
        ],
      },
      "The README shows both functions.",
    ],
  },
};

export const plan = `1. Add \`w\` and \`d\` to the table of units, and to the pattern.
2. Test a text that has both.

Months and years are left out: their length varies.
`;

/** In the format of `script/FILE`. Any text holds the empty one, so the last rule answers whatever a person types. */
export const taskScript = (pace: number) => [
  ...Object.values(tasks).map(({ description, replies }) => ({ when: description, pace, replies })),
  {
    when: "",
    pace,
    replies: [
      "I am the demo's scripted model, and have no reply to that. `offshoot doctor` helps to set up a real one.",
    ],
  },
];
