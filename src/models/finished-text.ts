import { dig, digList, digText } from "../core/text/json.ts";

/**
 * The whole text of an item, where a server's event states it. The adapters read only deltas, and some servers that
 * imitate a provider send none. `id` is the one that the adapter gives to that item's text.
 */
export function finishedTexts(event: unknown): { id: string; text: string }[] {
  switch (dig(event, "type")) {
    case "response.output_item.done":
      return [dig(event, "item")].flatMap(messageText);
    case "response.completed":
      return digList(event, "response", "output").flatMap(messageText);
    case "content_block_start":
      return found(String(dig(event, "index")), digText(event, "content_block", "text"));
    default:
      return found("txt-0", digText(event, "choices", 0, "message", "content"));
  }
}

const found = (id: string, text: string | undefined) => (text ? [{ id, text }] : []);

function messageText(item: unknown): { id: string; text: string }[] {
  if (dig(item, "type") !== "message") return [];
  const parts = digList(item, "content").map((part) => digText(part, "text") ?? digText(part, "refusal") ?? "");
  return found(digText(item, "id") ?? "", parts.join(""));
}
