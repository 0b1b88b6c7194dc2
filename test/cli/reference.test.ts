import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { buildProgram } from "../../src/cli/program.ts";

const code = (text) => `\`${text.trim().replaceAll("|", "\\|")}\``;

/** Padded as the formatter would, so that the two agree. */
function table(rows) {
  const widths = [0, 1].map((column) => Math.max(...rows.map((row) => row[column].length)));
  const all = rows.toSpliced(
    1,
    0,
    widths.map((width) => "-".repeat(width)),
  );
  return all.map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |\n`).join("");
}

function rowsOf(command, parent = "") {
  const name = parent + command.name();
  return [
    [
      `**${code(`${name} ${command.usage().replace("[options]", "").trim()}`)}**`,
      command.summary() || command.description(),
    ],
    ...command.options.map(({ flags, description, argChoices }) => [
      `&emsp;${code(flags)}`,
      description + (argChoices ? `: ${argChoices.join(", ")}` : ""),
    ]),
    ...command.commands.flatMap((each) => rowsOf(each, `${name} `)),
  ];
}

test("docs/cli.md lists every command and flag as they are", async () => {
  const rows = buildProgram().commands.flatMap((command) => rowsOf(command));
  const file = fileURLToPath(new URL("../../docs/cli.md", import.meta.url));
  const [before] = readFileSync(file, "utf8").split("| Command and flags");
  await expect(before + table([["Command and flags", "Meaning"], ...rows])).toMatchFileSnapshot(file);
});
