import { expect, test } from "vitest";
import { maskOf } from "../../src/core/secrets/masking.ts";
import { agent, createBench } from "../library/files-bench.ts";
import { createProgram, tool } from "../library/program.ts";
import { stdioServer } from "../support/mcp-server.ts";
import { call, calls } from "../support/provider/index.ts";
import { fake } from "./support.ts";

const token = fake("token");
const mask = maskOf("GITHUB_TOKEN");
const env = { GITHUB_TOKEN: token };

test("a program's tool has its result, its data and its error masked", async () => {
  const tools = [
    tool("returns", () => ({ toolResponse: `It is ${token}`, data: { token } })),
    tool("throws", () => Promise.reject(new Error(`Bad ${token}`))),
  ];
  await using program = await createProgram({ tools }, { env });
  program.provider.reply(calls(call("returns", {}), call("throws", {})), "Done.");
  await program.session.prompt("Go");
  expect(program.provider.requests[1].results.map(({ text }) => text)).toEqual([`It is ${mask}`, `Bad ${mask}`]);
  expect((await program.session.entries()).flatMap(({ data }) => data ?? [])).toEqual([{ token: mask }]);
});

test("so has an MCP server, which still gets the variable", async () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is how a server's settings name a variable
  const srv = { ...stdioServer(), env: { GIVEN: "${GITHUB_TOKEN}" } };
  await using bench = await createBench([agent("coder", { mcp: { srv } })], { env });
  await bench.run(await bench.create(), "Go", call("srv__env", { name: "GIVEN" }));
  expect(bench.provider.requests.at(-1).results[0].text).toBe(mask);
});
