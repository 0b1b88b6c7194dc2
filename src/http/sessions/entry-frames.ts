import type { Reader } from "../../core/hints/phrase.ts";
import { snake } from "../routing/snake.ts";
import type { StreamMessage } from "../routing/sse.ts";
import { presentEntry } from "./entries.ts";
import { eventIdOf, type Update } from "./updates.ts";
import type { EntryFrame } from "./wire/entries.ts";

/** A session's updates in the library's own terms. */
export async function* entryFrames(
  batches: AsyncIterable<Update[]>,
  reader: Reader,
): AsyncGenerator<StreamMessage<EntryFrame>[], void> {
  let shown = "";
  function framesOf(update: Update): StreamMessage<EntryFrame> | [] {
    switch (update.type) {
      case "entry":
        return { frame: { type: "entry", entry: presentEntry(update.entry, reader) }, id: eventIdOf(update.entry) };
      case "rewound":
        return { frame: { type: "rewound", seq: update.last?.seq ?? 0 }, id: eventIdOf(update.last) };
      case "session": {
        const before = shown;
        shown = JSON.stringify(update);
        return shown === before ? [] : { frame: update };
      }
      default:
        return { frame: snake(update) };
    }
  }
  yield [{ frame: { type: "open" } }];
  for await (const updates of batches) yield updates.flatMap(framesOf);
}
