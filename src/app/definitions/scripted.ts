import { hash } from "node:crypto";
import { badInput } from "../../core/errors.ts";
import type { Model } from "../../models/model.ts";
import { scriptItems, scriptOf } from "../../models/script/file.ts";
import { playerOf } from "../../models/script/model.ts";
import type { ScriptedModel } from "./types.ts";

/** The model that plays a script from `offshoot/testing`, and adds to its `requests`. */
export function playScript({ scripted, requests }: ScriptedModel): Model {
  const checked = scriptItems.safeParse(scripted);
  if (!checked.success) {
    const [{ path = [], message = "" } = {}] = checked.error.issues;
    const problem = [...path, message].join(": ");
    throw badInput(`That is not a script: ${problem}.`, "See the type ScriptedReply.");
  }
  // The same script is the same model in every process, and counts only its own replies in a conversation.
  const id = `scripted/${hash("sha256", JSON.stringify(checked.data)).slice(0, 8)}`;
  const player = playerOf(id, scriptOf(checked.data));
  return {
    ...player,
    stream(attempt) {
      requests.push({ prompt: structuredClone(attempt.prompt), tools: attempt.tools });
      return player.stream.call(this, attempt);
    },
  };
}
