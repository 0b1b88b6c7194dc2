import assert from "node:assert";
import { join } from "node:path";

/** What a command keeps in the output folder. Only the log outlasts it. */
export interface CommandFiles {
  readonly log: string;
  /** A line with its leader and its mark, for whoever recovers it. */
  readonly record: string;
  /** Writing to this FIFO ends a background command, whose processes other confined commands cannot see. */
  readonly stop: string;
}

export function commandFiles(outputFolder: string, id: string): CommandFiles {
  assert.match(id, /^[A-Za-z0-9]+$/);
  const file = (ending: string) => join(outputFolder, `${id}.${ending}`);
  return { log: file("log"), record: file("pid"), stop: file("stop") };
}

/** A command's files, as a model names them. */
export const namesForModel = (id: string): CommandFiles => commandFiles("$OFFSHOOT_OUTPUT", id);

/** The ids of the logs that a command may mean to read. */
export const logsNamedIn = (command: string): string[] =>
  command.includes("OFFSHOOT_OUTPUT") ? (command.match(/\b[A-Za-z0-9]+(?=\.log\b)/g) ?? []) : [];
