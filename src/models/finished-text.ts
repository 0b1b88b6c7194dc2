import { getArray, getPath, getString } from "../core/text/json.ts";

/**
 * The whole text of an item, where a server's event states it. The adapters read only deltas, and some servers that
 * imitate a provider send none. `id` is the one that the adapter gives to that item's text.
 */
export function finishedTexts(event: unknown): { id: string; text: string }[] {
  switch (getPath(event, "type")) {
    case "response.output_item.done":
      return [getPath(event, "item")].flatMap(messageText);
    case "response.completed":
      return getArray(event, "response", "output").flatMap(messageText);
    case "content_block_start":
      return found(String(getPath(event, "index")), getString(event, "content_block", "text"));
    default:
      return found("txt-0", getString(event, "choices", 0, "message", "content"));
  }
}

const found = (id: string, text: string | undefined) => (text ? [{ id, text }] : []);

function messageText(item: unknown): { id: string; text: string }[] {
  if (getPath(item, "type") !== "message") return [];
  const parts = getArray(item, "content").map((part) => getString(part, "text") ?? getString(part, "refusal") ?? "");
  return found(getString(item, "id") ?? "", parts.join(""));
}
