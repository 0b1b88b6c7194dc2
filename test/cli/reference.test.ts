import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { buildProgram } from "../../src/cli/program.ts";

const cell = (text) => text.replaceAll("|", "\\|");

test("docs/cli.md lists every command and flag as they are", async () => {
  const rows = buildProgram().commands.flatMap((command) => [
    `| **\`${cell(`${command.name()} ${command.usage().replace("[options]", "").trim()}`.trim())}\`** | ${command.summary() || command.description()} |`,
    ...command.options.map(({ flags, description, argChoices }) => {
      return `| &emsp;\`${cell(flags)}\` | ${description}${argChoices ? `: ${argChoices.join(", ")}` : ""} |`;
    }),
  ]);
  const file = new URL("../../docs/cli.md", import.meta.url).pathname;
  const table = ["| Command and flags | Meaning |", "| --- | --- |", ...rows].join("\n");
  await expect(`${readFileSync(file, "utf8").split("| Command and flags |")[0]}${table}\n`).toMatchFileSnapshot(file);
});
