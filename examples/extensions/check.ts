// Runs a check after each turn that changed files, and tells the model when it fails.
// The check is CHECK_COMMAND, or `npm test`.
import type { ExtensionApi } from "offshoot";

const command = process.env.CHECK_COMMAND ?? "npm test";
const shownCharacters = 4000;

export default function check(api: ExtensionApi) {
  api.on("turn_end", async ({ changed }, ctx) => {
    if (changed.length === 0) return;
    const { exitCode, output } = await ctx.exec(command);
    if (exitCode === 0 || ctx.signal.aborted) return;
    // Steering puts it before the model's next reply. A queued prompt would wait for the run to end.
    await api.sendUserMessage(`The check \`${command}\` fails:\n${output.slice(-shownCharacters)}`, { steer: true });
  });
}
