import { join } from "node:path";

/** What has been typed in any chat, as one JSON string on each line. */
export const chatHistoryFile = (home: string): string => join(home, "chat-history.jsonl");
