import fc from "fast-check";
import { expect, test } from "vitest";
import { Ordering } from "../../src/runs/events/ordering.ts";

const threadId = "t";
const reply = (seq, text) => ({ kind: "assistant", threadId, seq, parts: [{ type: "text", text }] });

/** Each reply's pieces, how many of them come live, and whether its entry does. */
const replies = fc.array(
  fc.record({
    pieces: fc.array(fc.string({ minLength: 1 }), { maxLength: 4 }),
    live: fc.nat(4),
    isLocal: fc.boolean(),
  }),
  { maxLength: 8 },
);

test("however live items and reads of the store interleave, each entry comes once, after all of its text or none", () => {
  const property = fc.property(replies, fc.infiniteStream(fc.constantFrom("wait", "take", "read")), (all, moves) => {
    const ordering = new Ordering();
    ordering.position = { threadId, seq: 0 };
    const [stored, taken] = [[], []];
    const read = () => taken.push(...ordering.take(stored.slice(ordering.position.seq)));
    function move() {
      const next = moves.next().value;
      if (next === "take") taken.push(...ordering.take());
      if (next === "read") read();
    }
    for (const [seq, { pieces, live, isLocal }] of all.entries()) {
      for (const delta of pieces.slice(0, live)) {
        ordering.add({ threadId, seq, event: { type: "text", delta } });
        move();
      }
      stored.push(reply(seq + 1, pieces.join("")));
      move();
      if (isLocal) ordering.add({ threadId, seq, event: { type: "entry", entry: stored[seq] } });
      ordering.add({ threadId, seq: seq + 1 });
      move();
    }
    read();

    const shown = taken.map((event) => (event.type === "text" ? event.delta : `\n${event.entry.seq}\n`)).join("");
    expect(shown).toBe(all.map(({ pieces, live }, seq) => `${live ? pieces.join("") : ""}\n${seq + 1}\n`).join(""));
    expect(ordering.hasGap).toBe(false);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a delta that comes after its entry is dropped, but a notice is not", () => {
  const ordering = new Ordering();
  ordering.position = { threadId, seq: 1 };
  ordering.add({ threadId, seq: 0, event: { type: "text", delta: "late" } });
  ordering.add({ threadId, seq: 0, event: { type: "notice", text: "late" } });
  expect(ordering.take()).toEqual([{ type: "notice", text: "late" }]);
});
