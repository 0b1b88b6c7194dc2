// Asks before a command that is hard to take back. Where nobody can be asked, the command is blocked.
// It catches slips, and is no defence against a model that hides what it does: confinement is for that.
import type { ExtensionApi } from "offshoot";

const dangers: [RegExp, string][] = [
  [/\brm\s(?:[^;&|\n]*\s)?(?:-[a-z]*r|--recursive)/i, "removes a whole folder"],
  [/\bgit\s[^;&|\n]*\bpush\b[^;&|\n]*\s(?:-f\b|--force|\+\S)/, "overwrites a remote branch"],
  [/\bgit\s[^;&|\n]*\b(?:reset\s[^;&|\n]*--hard|clean\s[^;&|\n]*-[a-z]*f)/, "throws away uncommitted work"],
  [/\b(?:curl|wget)\s[^;\n]*\|\s*(?:ba|z)?sh\b/, "runs a script from the network"],
  [/(?:^|[;&|(\n])\s*sudo\s/, "runs as root"],
];

export default function guard(api: ExtensionApi) {
  api.on("tool_call", async ({ toolName, input }, ctx) => {
    if (toolName !== "bash") return undefined;
    const command = String(input.command);
    const danger = dangers.find(([pattern]) => pattern.test(command))?.[1];
    if (!danger || (await ctx.ui.confirm(`This command ${danger}. Run it?`, command))) return undefined;
    return { block: true, reason: `this command ${danger}, and the user has not allowed it.` };
  });
}
