import { backgroundIn } from "../../core/context/background.ts";
import { estimateTokens } from "../../core/context/size.ts";
import type { Background, CompactionBody, Entry } from "../../core/entries.ts";
import { noChanges } from "../../core/file-changes.ts";
import { nonEmpty } from "../../core/groups.ts";
import type { StepContext } from "../context.ts";
import { environmentAfter, environmentSubjects } from "./environment.ts";

/** Instructions that do not fit in this much of the window are sent again when the agent next touches their folder. */
const shareOfWindow = 0.05;
const assumedWindowTokens = 32_000;

/** The background that `compaction` would take from the model, and that must therefore go with its summary. */
export async function backgroundAfter(
  context: StepContext,
  compaction: CompactionBody & Pick<Entry, "runId">,
  windowTokens = assumedWindowTokens,
): Promise<readonly Background[] | undefined> {
  const { entries, state, session } = context.journal;
  const head = { id: "", seq: state.seq + 1, threadId: session.threadId, checkpointId: null, createdAt: 0 };
  const compacted = [...entries, { ...compaction, ...head, ...noChanges }];
  const known = new Set([...environmentSubjects, ...backgroundIn(compacted).map(({ about }) => about)]);
  const carried: Background[] = [];
  let room = windowTokens * shareOfWindow;
  for (const each of backgroundIn(entries).toReversed()) {
    if (!known.has(each.about) && estimateTokens(each.text) <= room) {
      carried.unshift(each);
      room -= estimateTokens(each.text);
    }
    known.add(each.about);
  }
  return nonEmpty([...(await environmentAfter(context, session.settings.agent, compacted)), ...carried]);
}
