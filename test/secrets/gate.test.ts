import { expect, test } from "vitest";
import { maskOf } from "../../src/core/secrets/masking.ts";
import { findSession } from "../../src/sessions/find.ts";
import { createBench, refused } from "../files/bench.ts";
import { sessionOpening } from "../files/openings.ts";
import { runInput } from "../support/runs.ts";
import { bash, textAt } from "../support/world.ts";
import { fake } from "./support.ts";

const [key, token] = [fake("key"), fake("token")];
const mask = maskOf("API_KEY");
const files = { ".gitignore": ".env\n*.pem\n", a: "0\n" };
const env = { GITHUB_TOKEN: token };
const withSession = sessionOpening({ files, env });
const makeEnv = `printf 'API_KEY=${key}\\nPORT=1\\n' > .env`;

test("after sed -i.bak on a local .env, the copy lands only if that is asked for", async () => {
  await using bench = await createBench({ files });
  await bench.create("s");
  await bench.run("s", "echo PASSWORD=short > .env", "sed -i.bak s/short/other/ .env");
  const head = bench.git("rev-parse", "HEAD");
  await refused(bench.commitWork("s"), "secret_found", ".env.bak (a copy of .env)");
  const { code, stderr } = await bench.offshoot("merge", "s");
  expect([code, bench.git("rev-parse", "HEAD", "session/s")]).toEqual([1, `${head}\n${head}`]);
  expect(stderr).toMatch(/\.env\.bak[\s\S]*--allow-secrets/);
  await bench.json("merge", "s", "--allow-secrets");
  expect(textAt(bench.repo, ".env.bak")).toBe("PASSWORD=short\n");
});

const armour = (word) => `-----${word} ${["PRIVATE", "KEY"].join(" ")}-----`;

test.each([
  ["a rename", [makeEnv, "mv .env settings"], "settings (a copy of .env)"],
  ["a rule that is taken away", [makeEnv, ": > .gitignore; echo MORE=1 >> .env"], ".env (was a local file)"],
  ["the agent's own commit", [`${makeEnv}; git add -f .env; git commit -qm Oops`], ".env (holds API_KEY)"],
  [
    "a sample with the real key",
    [`echo API_KEY=dev-${key} > .env`, "cp .env .env.example"],
    ".env.example (holds API_KEY)",
  ],
  ["a value from the environment", ['echo "token = $GITHUB_TOKEN" >> a'], "a (holds GITHUB_TOKEN)"],
  ["a key in the source", [`printf '%s\\n' '${armour("BEGIN")}' ${key} > k.pem`, "cat a k.pem > b"], "b (holds k.pem)"],
  ["a mask", [`echo '${mask}' >> a`], `a (${mask})`],
])("%s is refused", async (_name, commands, words) => {
  await using bench = await withSession();
  await bench.run("s", ...commands);
  await refused(bench.merge("s"), "secret_found", words);
});

test("a secret in an earlier commit is refused, unless the commits stay behind", async () => {
  await using bench = await createBench({ files });
  await bench.create("s");
  await bench.run(
    "s",
    makeEnv,
    "cp .env b; git add b; git commit -qm Add; git rm -q b; echo 1 > a; git commit -qam Fix",
  );
  await refused(bench.merge("s"), "secret_found", "Earlier commits of the work have secrets: b (a copy of .env)");
  expect((await bench.merge("s", { squash: true })).files).toEqual(["a"]);
  await bench.run("s", "echo 2 > a");
  await bench.merge("s");
  expect(bench.git("log", "--patch", "main")).not.toContain(key);
});

test("a secret lands in no commit's message: neither the agent's, nor one made from a prompt", async () => {
  await using bench = await withSession();
  bench.provider.reply(bash('echo 1 > a; git commit -qam "Use $GITHUB_TOKEN"'), "Done.");
  await bench.open(async (runtime) => {
    const session = await findSession(runtime, "s");
    await runInput(runtime, session, { text: `Log in with ${token}` });
  });
  await refused(bench.merge("s"), "secret_found", "secrets: a commit's message (GITHUB_TOKEN).");
  await bench.merge("s", { squash: true });
  expect(bench.git("log", "-1", "--format=%s")).toBe(`Log in with ${maskOf("GITHUB_TOKEN")}`);
});

test("samples pass, and so does what the base had", async () => {
  await using bench = await createBench({ files: { ...files, known: `${token}\n`, "masks.md": `${mask}\n` }, env });
  await bench.create("s");
  await bench.run(
    "s",
    "printf 'API_KEY=your-key-goes-here\\nJWT_SECRET=dev-only-signing-key\\n' > .env.example; cp .env.example .env",
    `echo OTHER_KEY=${key} >> .env; echo JWT_SECRET=for-the-tests-only > .env.test`,
    "cp known copy; git mv masks.md moved.md; echo '[secret:NAME:0000]' >> moved.md",
  );
  expect((await bench.merge("s")).files).toEqual([".env.example", ".env.test", "copy", "masks.md", "moved.md"]);
});
