import fc from "fast-check";
import { expect, test } from "vitest";
import { hookedAgents } from "../../src/drivers/hooks/agents.ts";
import { historyOf } from "../../src/formats/history.ts";
import { history } from "../models/histories.ts";
import { readBlob } from "../models/support.ts";
import { pairingFaults, stepsOf } from "../support/agents/history.ts";
import { agentNames } from "./support.ts";

/** What the agent would send its provider. */
const messagesIn = (rows) => rows.flatMap((row) => row.message ?? (row.type === "response_item" ? row.payload : []));

const isBlank = (text) => text.trim() === "";
const wordsOf = (parts) => parts.flatMap(({ type, text }) => (type === "text" && !isBlank(text) ? text : []));
const callCountOf = (parts) => parts.filter(({ type }) => type === "tool_call").length;

/** The prompts, replies and results that have words or calls, by entry. A result counts if it is the first for an open call. */
function saidIn(entries) {
  let open = new Set();
  return entries.flatMap(({ id, kind, text, parts, callIndex }) => {
    if (kind === "assistant") {
      open = new Set(Array(callCountOf(parts)).keys());
      const words = wordsOf(parts);
      return words.length + open.size > 0 ? { id, kind, words, calls: open.size } : [];
    }
    const counts = kind === "user" || (kind === "tool_result" && open.delete(callIndex));
    return counts && !isBlank(text) ? { id, kind: kind === "user" ? kind : "result", text } : [];
  });
}

function heardIn({ key: id, item: { kind, parts, blocks } }) {
  if (kind === "assistant") return { id, kind, words: wordsOf(parts), calls: callCountOf(parts) };
  // A prompt's files come before its text, and a result's after.
  return { id, kind, text: blocks?.at(kind === "user" ? -1 : 0) };
}

test.each(agentNames)("any history that is written for %s is legal, and reads back the same", async (name) => {
  const { format } = hookedAgents[name];
  const write = async (entries) =>
    format.rowsOf(await historyOf(entries, { own: new Map(), mediaTypes: format.mediaTypes, readBlob: smallBlob }), {
      id: "conversation",
      cwd: "/folder",
      movePaths: (text) => text,
    });
  const property = fc.asyncProperty(history, async (all) => {
    expect(pairingFaults(stepsOf(messagesIn(await write(all))))).toEqual([]);

    // A compaction hides what came before it, so only a history without one can come back whole.
    const entries = all
      .filter(({ kind }) => kind !== "compaction")
      .map((entry, index) => ({ ...entry, seq: index + 1 }));
    const reader = format.reader((kind) => expect.unreachable(`The reader does not know ${kind}.`));
    const rows = JSON.parse(JSON.stringify(await write(entries)));
    const updates = [...rows.flatMap((row) => reader.add(row)), ...reader.flush()];
    expect(updates.filter((update) => "backTo" in update)).toEqual([]);
    const said = saidIn(entries);
    const heard = updates.map(heardIn).filter(({ id, kind }) => said.some((one) => one.id === id && one.kind === kind));
    // A prompt that came while calls were open is moved behind their results.
    for (const leftOut of ["user", "result"])
      expect(heard.filter(({ kind }) => kind !== leftOut)).toEqual(said.filter(({ kind }) => kind !== leftOut));
  });
  await fc.assert(property, { seed: 11, numRuns: 300 });
});

/** The generated files are as large as 40 MB, which would only slow this test down. */
const smallBlob = (hash) => readBlob(JSON.stringify({ ...JSON.parse(hash), bytes: 64 }));

test("the check of pairing finds a missing, a late, a doubled and a stray result", () => {
  const [call, result, words] = [{ call: "a" }, { result: "a" }, { role: "user" }];
  expect(pairingFaults([call, { role: "assistant" }, result, words])).toEqual([]);
  for (const steps of [[call], [call, words, result], [call, result, result], [result], [call, result, call, result]])
    expect(pairingFaults(steps)).not.toEqual([]);
});
