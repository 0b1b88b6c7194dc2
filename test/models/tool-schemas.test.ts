import { expect, test } from "vitest";
import { callsOf } from "../../src/core/entries.ts";
import { fitTools } from "../../src/models/tool-schemas.ts";
import { call, models } from "../support/provider/index.ts";
import { converse, result, tools, user } from "./support.ts";

const string = { type: "string" };
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const fitted = (inputSchema, plainKeys = false) =>
  fitTools([{ name: "tool", description: "", inputSchema }], { plainKeys })[0].inputSchema;

const awkward = {
  empty: {},
  union: {
    oneOf: [object({ a: string, b: string }, { required: ["a", "b"] }), object({ a: string }, { required: ["a"] })],
  },
  arrays: object({ bare: { type: "array" }, tuple: { type: "array", items: [string, { type: "number" }] } }),
  enums: object({ mixed: { enum: ["a", 1] }, wrong: { type: "string", enum: [1] }, none: { enum: [] } }),
  references: object(
    { near: { $ref: "#/$defs/node" }, sibling: { $ref: "#/properties/near" }, far: { $ref: "other.json" } },
    { $defs: { node: object({ name: string, children: { type: "array", items: { $ref: "#/$defs/node" } } }) } },
  ),
  types: object({
    either: { type: ["string", "array"], items: string, description: "One or many." },
    any: { type: ["object", "array", "null"], properties: { a: string }, required: ["a", "undeclared"] },
    beside: { anyOf: [string, { type: "array" }], items: { type: ["number", "array"] } },
    untyped: { items: { properties: { a: string } } },
    oneKey: object({ a: string, b: string }, { oneOf: [{ required: ["a"] }, { required: ["b"] }] }),
  }),
  keys: object({ $filter: string, plain: string }, { required: ["$filter", "plain"] }),
  "1 docs.search": object({ text: { ...string, description: "half \ud83d" } }),
};

test.each(Object.values(models))("%s accepts awkward tools, and calls them by their own names", async (id) => {
  await using chat = await converse(id);
  const declared = Object.entries(awkward).map(([name, inputSchema]) => ({
    name,
    description: "A tool.",
    inputSchema,
  }));
  const more = { tools: [...declared, declared[0]] };
  chat.add(user("Go"));
  const answer = await chat.turn((request) => call(request.tools.at(-1).name), more);
  chat.add(result(0, "ok"));
  await chat.turn("Done.", more);
  expect(chat.refusals).toEqual([]);
  expect(callsOf(answer)[0].name).toBe("1 docs.search");
  expect(chat.requests[1].calls[0].name).toBe(chat.requests[1].tools.at(-1).name);
});

test("a plain schema goes as it is", () => {
  expect(fitted({ $schema: "draft-07", ...tools[0].inputSchema })).toEqual(tools[0].inputSchema);
});

test("alternatives at the root become one object, which requires what they all do", () => {
  expect(fitted(awkward.union)).toEqual(object({ a: string, b: string }, { required: ["a"] }));
});

test("references are written out, as far as they can be", () => {
  const node = object({ name: string, children: { type: "array", items: {} } });
  expect(fitted(awkward.references)).toEqual(object({ near: node, sibling: node, far: {} }));
});

test("what cannot be declared is said in words", () => {
  expect(fitted(awkward.enums).properties.mixed).toEqual({ description: 'One of: ["a",1].' });
  expect(fitted(awkward.keys, true)).toMatchObject({
    required: ["plain"],
    description: expect.stringMatching(/\$filter/),
  });
  expect(fitted(awkward.keys, false)).toEqual(awkward.keys);
});

test("definitions that double at each level stay small", () => {
  const next = (n) => ({ $ref: `#/$defs/${n + 1}` });
  const $defs = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [n, object({ a: next(n), b: next(n) })]));
  expect(JSON.stringify(fitted(object({ top: next(-1) }, { $defs }))).length).toBeLessThan(20_000);
});

test("Gemini gets the items of a string or an array in the array's own alternative", async () => {
  await using chat = await converse(models.google);
  chat.add(user("Go"));
  await chat.turn("Fine.", { tools: [{ name: "tool", description: "", inputSchema: awkward.types }] });
  expect(chat.requests[0].tools[0].schema.properties).toMatchObject({
    either: { description: "One or many.", anyOf: [string, { type: "array", items: string }] },
    any: { nullable: true, anyOf: [object({ a: string }, { required: ["a"] }), { type: "array" }] },
    oneKey: { type: "object", description: expect.stringContaining('[{"required":["a"]},{"required":["b"]}]') },
  });
});
