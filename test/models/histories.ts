import fc from "fast-check";
import { append, attachment, compaction, note, reply, result, user } from "./support.ts";

const words = fc.oneof(
  { weight: 3, arbitrary: fc.string({ minLength: 1 }) },
  fc.constantFrom("", " \n", "half \ud83d", "\ude00", "nul \0", "😀"),
);

const attachments = fc.array(
  fc.constantFrom(
    attachment("a.png"),
    attachment("b.gif", "image/gif"),
    attachment("c.svg", "image/svg+xml"),
    attachment("d.pdf", "application/pdf", { pages: 60 }),
    attachment("e\ud83d.txt", "text/plain"),
    attachment("huge.png", "image/png", { bytes: 40_000_000 }),
  ),
  { maxLength: 3 },
);
const sometimesAttached = fc.oneof({ weight: 2, arbitrary: fc.constant(undefined) }, attachments);

const toolCall = fc.record({
  type: fc.constant("tool_call"),
  id: fc.constantFrom("", "f.x:0", "f_x_0", "x".repeat(83), "y".repeat(50), "again", "abcDEF123", "\ud83d"),
  name: fc.constantFrom("bash", "", "a.b", "9lives", "n".repeat(70)),
  input: fc.constantFrom("{}", '{"command":"ls"}', "", "[1]", "null", '{"a": "cu', '{"\\ud83d":"\\ud83d"}'),
});

// Signed for every provider, and valid for none: whichever is sent one refuses it.
const metadata = {
  anthropic: { signature: "forged" },
  openai: { itemId: "rs_0", reasoningEncryptedContent: "forged" },
  google: { thoughtSignature: "forged" },
};

const part = fc.oneof(
  { weight: 2, arbitrary: toolCall.map((call) => ({ ...call, metadata })) },
  words.map((text) => ({ type: "text", text, metadata })),
  fc.constant({ type: "reasoning", text: "A foreign thought.", metadata }),
);

const callIndex = fc.nat(3);

/** Entries in any order at all, which includes every order that a crash, a fork or an import can leave. */
export const body = fc.oneof(
  {
    weight: 3,
    arbitrary: fc.tuple(words, sometimesAttached).map(([text, attachments]) => user(text, { attachments })),
  },
  { weight: 5, arbitrary: fc.array(part, { maxLength: 4 }).map((parts) => reply(parts)) },
  {
    weight: 6,
    arbitrary: fc
      .tuple(callIndex, words, fc.constantFrom("ok", "error", "interrupted", "not_run"), sometimesAttached)
      .map(([index, text, status, attachments]) => result(index, text, { status, attachments })),
  },
  words.map(note),
  fc.constantFrom(
    { kind: "end", status: "stopped" },
    { kind: "end", status: "failed" },
    { kind: "question", callIndex: 0, tool: "bash", wants: "approval", text: "May I?" },
    { kind: "approval", callIndex: 0, tool: "bash" },
  ),
  fc.tuple(words, fc.nat(24)).map(([text, keptFrom]) => compaction(text, keptFrom)),
);

export const history = fc.array(body, { maxLength: 24, size: "max" }).map((bodies) => append([], ...bodies));
