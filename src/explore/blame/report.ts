// A blame in words for a model, which has the file's text from `read`.
import { Secrets } from "../../core/secrets/masking.ts";
import { findSecrets } from "../../core/secrets/rules.ts";
import { clip, plural } from "../../core/text/text.ts";
import type { Blame } from "./result.ts";
import type { Step } from "./steps.ts";
import { stretchesOf } from "./stretches.ts";

const [maxReportChars, maxPromptChars] = [30_000, 600];

/** A secret that starts in the part that is quoted ends within this, even if it is a private key. */
const maxScannedChars = 32 * 1024;

export async function reportOf(blame: Blame): Promise<string> {
  const [stretches, quoted, rows] = [stretchesOf(blame), new Set<string>(), [] as string[]];
  async function describe({ sessionName, seq, model, prompt, isRewound }: Step) {
    const facts = [`session ${sessionName}`, `entry ${seq}${isRewound ? " (since rewound)" : ""}`, model];
    const key = `${sessionName} ${prompt}`;
    const asked = prompt === null || quoted.has(key) ? "" : ` Prompt: ${await quote(prompt)}`;
    quoted.add(key);
    return `${facts.filter(Boolean).join(", ")}.${asked}`;
  }
  let room = maxReportChars;
  for (const [index, { from, to, step }] of stretches.entries()) {
    const lines = from === to ? `Line ${from}` : `Lines ${from}-${to}`;
    const row = `${lines}: ${step ? await describe(step) : "no step is known."}`;
    room -= row.length + 1;
    if (room < 0) {
      rows.push(`[And ${plural(stretches.length - index, "more range")}. Call again with from: ${from}.]`);
      break;
    }
    rows.push(row);
  }
  return rows.join("\n") || `${blame.path} is empty.`;
}

/** A key that was pasted into one session's prompt is in no `.env`, and must not reach another session's provider. */
async function quote(prompt: string): Promise<string> {
  const start = prompt.slice(0, maxScannedChars);
  const pasted = new Secrets(await findSecrets(start, "prompt.txt"));
  return JSON.stringify(clip(pasted.mask(start), maxPromptChars));
}
