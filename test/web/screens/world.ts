// One board with something of everything on it, for the walk through all screens.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { testForge } from "../../support/forge/index.ts";
import { call, outOfQuota, say, think } from "../../support/provider/index.ts";
import { bash, until, write, writeFiles } from "../../support/world.ts";
import { atRest } from "../../tasks/board.ts";
import { startBoard } from "../browser.ts";

const retry = (attempts) => `// Calls a function until it succeeds.
export async function retry<T>(attempt: () => Promise<T>, label = "request"): Promise<T> {
  for (let count = 1; ; count++) {
    try {
      return await attempt();
    } catch (error) {
      if (count === ${attempts}) throw new Error(\`The \${label} failed\`, { cause: error });
      await sleep(100);
    }
  }
}
`;

const reply = `Retries now **back off**, in \`src/retry.ts\`. See [the notes](https://example.com/backoff).

| Attempt | Waits |
| --- | --- |
| 1 | 200 ms |
| 2 | 400 ms |

- [x] Back off
- [ ] Add jitter

\`\`\`ts
const user = await retry(() => fetchUser({ id: 42, include: ["teams", "permissions", "preferences"] }), "lookup of the user"); // Five tries
\`\`\`
`;

const files = {
  "src/retry.ts": retry(3),
  "README.md": "# Client\n",
  "server.cjs": `require("node:http").createServer((_, reply) => reply.end("The shop")).listen(process.env.PORT, process.env.HOST);\n`,
};

export async function startFullBoard() {
  const forge = await testForge("github");
  const board = await startBoard({ files }, async (world) => {
    await forge.connect(world);
    appendFileSync(join(world.home, "config.yaml"), `dev: '"${process.execPath}" server.cjs'\n`);
    writeFiles(world.home, { "agents/careful.yaml": "name: careful\napprove: [bash]\n" });
  });
  return {
    ...board,
    fill: () => fill(board, forge),
    close: () => Promise.all([board.close(), forge[Symbol.asyncDispose]()]),
  };
}

/** Gives the ids that addresses need. Tasks go by their numbers, and sessions and races by their names. */
async function fill({ world, client }, forge) {
  const { tasks, sessions } = client;
  const repositories = [{ repository_id: (await client.repositories.add(world.repo)).id }];
  const settled = (name) => until(async () => (await sessions.get(name)).status !== "running");
  async function task(fields, ...replies) {
    world.provider.reply(...replies);
    const { id } = await tasks.create({ repositories, start_agent: replies.length > 0, ...fields });
    return atRest(client, id);
  }
  async function run(name, prompt, ...replies) {
    world.provider.reply(...replies);
    await sessions.prompt(name, prompt);
    await settled(name);
  }
  const backOff = [
    think("The wait should double each time.", write("src/retry.ts", retry(5))),
    bash("sed -i 's/(100)/(100 * 2 ** count)/' src/retry.ts; seq -f 'Test %g failed' 60; exit 1"),
    say(reply),
  ];

  const reviewed = await task(
    { title: "Back off between retries", description: "Double the wait each time." },
    ...backOff,
  );
  await tasks.setPlan(reviewed.id, "## Steps\n\n1. Double the wait\n2. Test it");
  await tasks.addComment(reviewed.id, { path: "src/retry.ts", line: 8, body: "Cap this at ten seconds." });

  const proposed = await task({ title: "Add a licence" }, write("LICENSE", "MIT\n"), say("Added."));
  await tasks.openPullRequest(proposed.id, { title: "Add a licence", body: "MIT.", branch: "licence" });
  await forge.review(1, { verdict: "changes_requested", body: "Name the year." });
  await forge.setCheck(await forge.refAt("refs/heads/licence"), { name: "unit", summary: "Expected a year" });
  await sessions.pullRequestStatus(proposed.session_id);

  const conflicted = await task({ title: "Rename the project" }, write("README.md", "# Fetcher\n"), say("Renamed."));
  world.commit({ "README.md": "# HTTP client\n" });
  await tasks.sync(conflicted.id);
  await tasks.update(conflicted.id, { blocked_by: [reviewed.id] });

  await task({ title: "Choose a cache" }, call("ask", { question: "In memory, or on disk?" }));
  await task({ title: "Upgrade the compiler", description: "This warning must go.\n".repeat(30) }, outOfQuota());
  await task({ title: "Document the retries", parent_id: reviewed.id, blocked_by: [reviewed.id], start_agent: true });
  await tasks.update((await task({ title: "Support proxies" })).id, { archived: true });
  await tasks.remove((await task({ title: "Drop the old API" })).id);

  await sessions.create({ name: "backoff", workspace: world.repo });
  await run("backoff", "Back off between retries", ...backOff);
  await sessions.fork("backoff", { name: "jitter" });
  await run("backoff", "Give up sooner", say("It could stop at two."));
  await sessions.rewind("backoff", { to: 6 });
  await sessions.create({ name: "approval", workspace: world.repo, agent_id: "careful" });
  await run("approval", "Clean up", bash("git clean -fdx"));

  const entrants = { passes: [write("src/retry.ts", retry(5)), say(reply.repeat(4))], fails: [say("It is fine.")] };
  world.provider.respond(({ model }) => entrants[model]?.shift() ?? say("Back off between retries"));
  await client.races.create({
    ...{ name: "tries", prompt: "Try five times", workspace: world.repo, check: "seq 60; grep '=== 5' src/retry.ts" },
    entrants: Object.keys(entrants).map((name) => ({ model: `chat/${name}` })),
  });

  const workflow = await client.workflows.create({
    name: "Releases",
    steps: [{ name: "Planned" }, { name: "Building", on_enter: { prompt: "Build the release" } }],
  });
  return { workflow: workflow.id };
}
