import fc from "fast-check";
import { expect, test } from "vitest";
import { callModel } from "../../src/models/call.ts";
import { resolveModel } from "../../src/models/setup/resolve.ts";
import { call, calls, models, say, startProvider, think } from "../support/provider/index.ts";
import { body, history } from "./histories.ts";
import { append, requestFor, tools } from "./support.ts";

const families = [
  ...Object.values(models),
  "anthropic/claude-haiku-4-5",
  "google/gemini-2.5-pro",
  "google/gemma-3-27b-it",
  "chat/mistral-large",
  "chat/deepseek-reasoner",
  "chat/gemini-3.8-flash",
  "ollama/gemma3",
  "openrouter/anthropic/claude-sonnet-5.5",
  "openrouter/google/gemini-3.8-flash",
];

test.each(families)("%s accepts any history, cut at any entry", async (id) => {
  await using provider = await startProvider();
  provider.respond("Fine.");
  const model = await resolveModel(id, provider.env);
  await fc.assert(
    fc.asyncProperty(history, fc.constantFrom(tools, tools, []), async (entries, declared) => {
      for (let cut = 0; cut <= entries.length; cut++) {
        await callModel(model, requestFor(entries.slice(0, cut), { tools: declared, thinking: "low" }));
        // A refusal that the call recovered from is still a fault of repair.
        expect(provider.refusals.map((refusal) => refusal.message)).toEqual([]);
        expect(provider.requests.at(-1).text).not.toContain("A foreign thought.");
      }
    }),
    { seed: 7 + families.indexOf(id), numRuns: 10 },
  );
});

test("models that take turns on one history, signing their replies, all accept it", async () => {
  await using provider = await startProvider();
  const all = await Promise.all(families.map((id) => resolveModel(id, provider.env)));
  const answer = fc.constantFrom(
    think("Hmm.", call("bash", { command: "ls" })),
    think("Two.", { ...calls(call("bash"), call("bash")), text: "Both.", redacted: true }),
    think("Only this."),
    think("", "Done."),
    say(""),
  );
  const step = fc.oneof(body, fc.record({ answer, who: fc.nat(1) }));
  const model = fc.constantFrom(...all);
  await fc.assert(
    fc.asyncProperty(fc.tuple(model, model), fc.array(step, { maxLength: 24, size: "max" }), async (pair, steps) => {
      const entries = [];
      for (const each of steps) {
        if (each.answer) provider.reply(each.answer);
        append(entries, each.answer ? await callModel(pair[each.who], requestFor(entries)) : each);
      }
      expect(provider.refusals.map((refusal) => refusal.message)).toEqual([]);
    }),
    { seed: 7, numRuns: 60 },
  );
});
