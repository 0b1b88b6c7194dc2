import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { legalToolName } from "../../src/core/repair/names.ts";
import { repair, toPrompt } from "../../src/core/repair/repair.ts";
import { history } from "../models/histories.ts";
import {
  append,
  attachment,
  compaction,
  note,
  reply,
  result,
  text,
  thread,
  toolCall,
  user,
} from "../models/support.ts";

const types = ["image/png", "application/pdf"];
const lenient = {
  model: "own/model",
  reasoningFrom: 0,
  callIds: /^[\w-]{1,64}$/,
  hasTools: true,
  userAfterResults: true,
  media: { types, typesInResults: types, imageBytes: 1_000, totalBytes: 10_000, files: 4, pages: 100 },
};
const strict = {
  ...lenient,
  callIds: /^[A-Za-z0-9]{9}$/,
  userAfterResults: false,
  media: { ...lenient.media, typesInResults: [] },
};

const promptOf = (repaired) => toPrompt(repaired, "", new Map(repaired.blobs.map((hash) => [hash, Buffer.from(hash)])));

function partInWords(part) {
  if (part.type === "tool-call") return `call ${part.toolCallId}`;
  if (part.type === "file") return `file ${part.filename}`;
  if (part.type !== "tool-result") return part.type === "text" ? part.text : `(${part.text})`;
  const { type, value } = part.output;
  return `${part.toolCallId} ${type}: ${type === "content" ? value.map((each) => each.text ?? each.type) : value}`;
}

/** The request as one line for each message. */
const sent = (entries, target = lenient) =>
  promptOf(repair(entries, target)).map(({ role, content }) => `${role}: ${content.map(partInWords).join(" | ")}`);

describe("pairing", () => {
  test("results follow their calls in order, ahead of what came between, and a missing one is supplied", () => {
    const entries = thread(
      user("Go"),
      reply([toolCall("a"), toolCall("b"), toolCall("c")]),
      result(2, "third"),
      note("The folder moved."),
      { kind: "question", callIndex: 0, tool: "bash", wants: "approval", text: "May I?" },
      { kind: "approval", callIndex: 0, tool: "bash" },
      user("Faster"),
      result(0, "first", { status: "interrupted" }),
      result(0, "a second result"),
      result(7, "for no call"),
    );
    expect(sent(entries)).toEqual([
      "user: Go",
      "assistant: call a | call b | call c",
      "tool: a error-text: first | b error-text: This call was not run. | c text: third",
      "user: [Offshoot] The folder moved. | Faster",
    ]);
  });

  test("a result after an empty reply is not taken for an earlier call's", () => {
    expect(sent(thread(user("Go"), reply([toolCall("a")]), reply([]), result(0, "stray"))).at(-1)).toContain("not run");
  });
});

describe("turns", () => {
  test("a request begins and ends on the user's side, and replies never touch", () => {
    const goOn = "user: [Offshoot] Continue.";
    expect(sent([])).toEqual([goOn]);
    expect(sent(thread(reply("One"), reply("Two")))).toEqual([goOn, "assistant: One", goOn, "assistant: Two", goOn]);
  });

  test("the model is told of a stop, and of no other ending", () => {
    const ended = (status) => sent(thread(user("Go"), { kind: "end", status }, user("Again")));
    expect(ended("stopped")).toEqual(["user: Go | [Offshoot] The user interrupted you here. | Again"]);
    expect(ended("failed")).toEqual(["user: Go | Again"]);
  });

  test("notes after results go in the last result and stay there, unless a prompt comes before the next reply", () => {
    const noted = [
      user("Go"),
      reply([toolCall("a"), toolCall("b")]),
      result(0, "one"),
      result(1, "two"),
      note("Moved."),
    ];
    const lines = sent(thread(...noted));
    expect(lines.at(-1)).toBe("tool: a text: one | b text: two\n\n[Offshoot] Moved.");
    expect(sent(thread(...noted, reply("Done"), user("Next"))).slice(0, 3)).toEqual(lines);
    expect(sent(thread(...noted, user("Next"))).at(-1)).toBe("user: [Offshoot] Moved. | Next");
  });

  test("where a user message cannot follow results, a reply comes between", () => {
    const entries = thread(user("Go"), reply([toolCall("abcDEF123")]), result(0, "ok"), user("Stop"));
    expect(sent(entries, strict).slice(2)).toEqual([
      "tool: abcDEF123 text: ok",
      "assistant: I have the results.",
      "user: Stop",
    ]);
  });
});

describe("reasoning", () => {
  const metadata = { own: { signature: "s" } };
  const parts = [{ type: "reasoning", text: "before", metadata }, text("Hi"), { type: "reasoning", text: "after" }];

  test("a model gets back its own, with its signature, but not what led to nothing", () => {
    const entries = thread(user("Go"), reply(parts, { model: "own/model" }));
    expect(sent(entries)[1]).toBe("assistant: (before) | Hi");
    expect(promptOf(repair(entries, lenient))[1].content[0].providerOptions).toEqual(metadata);
    expect(sent(entries, { ...lenient, reasoningFrom: 3 })[1]).toBe("assistant: Hi");
  });

  test("another model's is left out, signatures and all", () => {
    const entries = thread(user("Go"), reply([...parts, { ...toolCall("a"), metadata }], { metadata }));
    expect(JSON.stringify(promptOf(repair(entries, lenient)))).not.toMatch(/signature|before/);
  });
});

describe("compaction", () => {
  const before = [user("Old"), reply("Old reply"), user("Current"), reply([toolCall("a")]), result(0, "one")];
  const recent = [reply([toolCall("a")]), result(0, "two")];

  test("the summary replaces what is before keptFrom, but for its run's prompt", () => {
    const lines = sent(thread(...before, ...recent, compaction("The gist", 6)));
    expect(lines[0]).toMatch(/^user: \[Offshoot\].*The gist.* \| Current$/s);
    expect(lines.join("\n")).not.toMatch(/Old|: one/);
    expect(lines.slice(1)).toEqual(sent(thread(...before, ...recent)).slice(-2));
  });

  test("outside a run no prompt is kept, and only the latest summary counts", () => {
    const entries = thread(...before, compaction("First", 4), compaction("Second", 7, { runId: null }), user("Next"));
    expect(sent(entries)).toEqual([expect.stringMatching(/Second\n<\/summary> \| Next$/)]);
    expect(sent(entries)[0]).not.toMatch(/First|Current/);
  });
});

describe("attachments", () => {
  const looking = (...attachments) => user("Look", { attachments });

  test("past the count, the oldest are replaced by a note, several at once", () => {
    const entries = thread(...[1, 2, 3, 4, 5, 6].flatMap((n) => [looking(attachment(`${n}.png`)), reply("Seen")]));
    const shown = (count) =>
      sent(entries.slice(0, count * 2))
        .join()
        .match(/(?<=file )\d/g)
        .join("");
    expect([4, 5, 6].map(shown)).toEqual(["1234", "345", "3456"]);
    expect(sent(entries)[0]).toBe(
      "user: [Offshoot] 1.png (image/png) is not shown: it made room for newer files. | Look",
    );
    expect(repair(entries, lenient).blobs).toHaveLength(4);
  });

  test.each([
    ["bytes", { bytes: 6_000 }],
    ["pages", { pages: 60 }],
  ])("past the limit on %s, the newest is kept", (_limit, size) => {
    const pdf = (name) => attachment(name, "application/pdf", size);
    expect(sent(thread(looking(pdf("old.pdf"), pdf("new.pdf"))))[0]).toMatch(/old\.pdf.*not shown.*file new\.pdf/);
  });

  test("a text-only model is told their names, and still gets text files", () => {
    const entries = thread(looking(attachment("a.png"), attachment("b.txt", "text/plain")));
    expect(sent(entries, { ...lenient, media: { ...lenient.media, types: [] } })[0]).toMatch(
      /a\.png.*does not read.*<file name="b\.txt">/,
    );
  });

  test("an image leaves a result that cannot hold it", () => {
    const entries = (status) =>
      thread(
        user("Go"),
        reply([toolCall("abcDEF123")]),
        result(0, "Read", { status, attachments: [attachment("a.png")] }),
      );
    const moved = "user: [Offshoot] The result of bash came with this: | file a.png";
    expect(sent(entries("ok")).at(-1)).toBe("tool: abcDEF123 content: Read,image-data");
    expect(sent(entries("error")).at(-1)).toBe(moved);
    expect(sent(entries("ok"), strict).at(-1)).toBe(moved);
  });
});

test("tool names that look alike stay apart", () => {
  const names = ["a.b", "a_b", "a b", "1a", "", "x".repeat(70), "x".repeat(71)].map(legalToolName);
  expect(new Set(names).size).toBe(names.length);
  for (const name of names) expect(name).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
});

describe("as a history grows", () => {
  const target = fc.constantFrom(lenient, strict, { ...lenient, hasTools: false });

  test("taking up from any earlier result gives the same as starting again, and changes neither", () => {
    fc.assert(
      fc.property(history, target, fc.integer({ min: 1, max: 4 }), (entries, each, stride) => {
        const stored = JSON.stringify(entries);
        let previous = repair([], each);
        for (let cut = 0; cut <= entries.length; cut += stride) {
          const was = JSON.stringify(promptOf(previous));
          const expected = JSON.stringify(promptOf(repair(entries.slice(0, cut), each)));
          repair(entries, each, previous);
          const next = repair(entries.slice(0, cut), each, previous);
          expect(JSON.stringify(promptOf(next))).toBe(expected);
          expect(JSON.stringify(promptOf(previous))).toBe(was);
          previous = next;
        }
        expect(JSON.stringify(entries)).toBe(stored);
      }),
      { seed: 7, numRuns: 200 },
    );
  });

  test("the request that a reply answered is how every later request begins", () => {
    const roomy = { ...lenient, media: { ...lenient.media, files: Infinity, pages: Infinity } };
    fc.assert(
      fc.property(history, history, (before, after) => {
        const asked = promptOf(repair(before, roomy));
        const added = after.filter((entry) => entry.kind !== "compaction").map(({ id, seq, ...rest }) => rest);
        const later = promptOf(repair(append([...before], reply("Answer"), ...added), roomy));
        expect(later.slice(0, asked.length)).toEqual(asked);
      }),
      { seed: 7, numRuns: 200 },
    );
  });

  test("entries that were already repaired are not read again", () => {
    const entries = thread(
      user("Go"),
      ...Array(50)
        .fill([reply([toolCall("a")]), result(0, "ok")])
        .flat(),
    );
    const previous = repair(entries, lenient);
    const read = new Set();
    const watched = append(entries, reply("Done")).map(
      (entry) => new Proxy(entry, { get: (_, key) => read.add(entry.seq) && entry[key] }),
    );
    repair(watched, lenient, previous);
    expect([...read].sort()).toEqual([101, 102]);
  });

  test("an id stays taken however long ago it was used", () => {
    const entries = thread(user("Go"));
    let repaired = repair(entries, lenient);
    for (let turn = 0; turn < 400; turn++) {
      repaired = repair(append(entries, reply([toolCall(`id${turn % 300}`)])), lenient, repaired);
    }
    const ids = promptOf(repaired).flatMap(({ role, content }) => (role === "tool" ? content[0].toolCallId : []));
    expect(new Set(ids).size).toBe(400);
    expect(promptOf(repaired)).toEqual(promptOf(repair(entries, lenient)));
  });

  test("a result for another thread, or another target, is not taken up", () => {
    const previous = repair(thread(user("Other", { id: "other" })), lenient);
    const entries = thread(user("Go"), reply([toolCall("a")]));
    expect(promptOf(repair(entries, lenient, previous))).toEqual(promptOf(repair(entries, lenient)));
    expect(promptOf(repair(entries, strict, repair(entries, lenient)))).toEqual(promptOf(repair(entries, strict)));
  });
});
