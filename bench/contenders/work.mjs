// What every contender is given.
//
// A contender exports:
//   runTurns(folder, count, onTurn)  one prompt, whose model answers at once and calls an empty tool `count` times
//   openStore(folder)                { add(texts) -> id, load(id), loadLast?(id, count), fork(id), list(), close() }
import { readFileSync } from "node:fs";

const prose = ["sessions", "files", "models", "library"]
  .map((page) => readFileSync(new URL(`../../docs/${page}.md`, import.meta.url), "utf8"))
  .join(" ")
  .match(/[a-z]+/gi);

/** 1 KB of words, as often as the manual uses them, so that a search index has real work. */
export function messageText(index) {
  let text = `${index}`;
  for (let state = index + 1; text.length < 1024; ) {
    state = (state * 48271) % 2147483647;
    text += ` ${prose[state % prose.length]}`;
  }
  return text.slice(0, 1024);
}

export const toolDescription = "Does nothing.";

/** So that nobody compacts. */
export const contextWindow = 1e9;
