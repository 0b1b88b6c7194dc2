// Every screen of the board, and the way to it.

export interface Screen {
  name: string;
  /** `WORKFLOW` stands for a workflow's id. */
  path: string;
  /** What to do there. Afterwards the walk presses Escape, and keeps whatever else this has changed. */
  open?: (page) => Promise<unknown>;
  /** Text that is there once the screen has loaded. */
  shows: string | RegExp;
  /** For a dialog, the file under web/src that draws it. */
  dialog?: string;
  /** It has columns side by side, which a phone swipes through. */
  hasColumns?: true;
  /** Other devices do not offer it. */
  only?: "desktop" | "phone";
}

const press = (name) => (page) => page.getByRole("button", { name, exact: true }).first().click();
const tab = (name) => (page) => page.getByRole("tab", { name }).click();
const choose = (menu, name) => async (page) => {
  await press(menu)(page);
  await page.getByRole("menuitem", { name }).click();
};
const sendMessage = async (page) => {
  await page.getByRole("textbox", { name: "Message" }).fill("Go ahead");
  await press("Send")(page);
};
const restoreFirstStep = async (page) => {
  await page.getByRole("slider").press("Home");
  await press("Restore these files")(page);
};
const bisect = async (page) => {
  await page.getByRole("slider").press("End");
  await press("Bisect")(page);
  await page.getByLabel("Check", { exact: true }).fill("grep 'sleep(100)' src/retry.ts");
  await page.keyboard.press("Control+Enter");
};
const startPreview = async (page) => {
  await press("Start all")(page);
  await page.getByRole("region", { name: "Preview of jitter" }).frameLocator("iframe").getByText("The shop").waitFor();
};
const addRepository = async (page) => {
  await press("New session")(page);
  await page.getByLabel("Repository").selectOption("Add a repository…");
};

/** A page, and then what can be opened on it. */
const at = (path, page, ...opened): Screen[] => [page, ...opened].map((each) => ({ ...page, ...each, path }));
const dialog = (name, file, open, shows) => ({ name, dialog: file, open, shows });

export const signedOut: Screen = { name: "sign-in", path: "/?token=stale", shows: "not this server's token" };
export const firstVisit: Screen = { name: "welcome", path: "/", shows: "Path of a git repository" };

export const screens: Screen[] = [
  at(
    "/",
    { name: "board", shows: "Back off between retries", hasColumns: true },
    { name: "card-menu", open: press("Actions for #6"), shows: "Move to Done" },
    dialog("new-task", "task/task-dialog.tsx", press("New task"), "Description"),
    dialog("deleted", "deleting/deleted-dialog.tsx", press("Recently deleted"), "Drop the old API"),
  ),
  at("/?archived=1", { name: "archived", shows: "Support proxies", hasColumns: true }),
  at(
    "/t/1",
    { name: "task", shows: "Add jitter" },
    dialog("edit-task", "task/task-dialog.tsx", choose("Actions for #1", "Edit"), "Description"),
    dialog("archive-task", "task/task-menu.tsx", choose("Actions for #1", "Archive"), "Document the retries"),
    dialog("delete-task", "deleting/delete-dialog.tsx", choose("Actions for #1", "Delete"), "and its folder"),
    dialog("sync", "pull-requests/sync-dialog.tsx", choose("Actions for #1", "Sync with a branch"), "Branch"),
    dialog("merge-task", "task/merge.tsx", press("Merge"), "No draft was made"),
    dialog("open-pull-request", "pull-requests/open-dialog.tsx", press("Pull request"), "Drafted by the model"),
  ),
  at("/t/1/new", { name: "task-new-session", shows: "Start session" }),
  at("/t/1/preview", { name: "task-preview", shows: "Not running" }),
  at("/t/1/plan", { name: "task-plan", shows: "Test it" }),
  at(
    "/t/1/details",
    { name: "task-details", shows: "Subtasks" },
    dialog("blockers", "task/relations.tsx", press("Choose blockers"), "Add a licence"),
  ),
  at(
    "/t/1/changes",
    { name: "task-changes", shows: "Cap this at ten seconds." },
    dialog("send-review", "changes/send-dialog.tsx", press("Send 1 comment"), "Anything to say first?"),
    { name: "split-diff", open: tab("Split"), shows: "Cap this at ten seconds.", only: "desktop" },
    { name: "comment-form", open: press("Add a comment on line 7"), shows: "Add comment" },
  ),
  at(
    "/t/2",
    { name: "task-with-pull-request", shows: "Added." },
    dialog("pull-request", "pull-requests/status-dialog.tsx", press("Pull request"), "@writer"),
  ),
  at(
    "/t/3/changes",
    { name: "conflicts", shows: "Conflicts are not settled" },
    dialog("settle", "conflicts/conflict-dialog.tsx", press("Settle README.md"), "Conflict 1 of 1"),
  ),
  at(
    "/t/3",
    { name: "blocked-task", shows: "Renamed." },
    dialog("send-to-blocked", "task/blocked-dialog.tsx", sendMessage, "Send anyway"),
  ),
  at("/t/4", { name: "question", shows: "In memory, or on disk?" }),
  at("/t/5", { name: "failed-task", shows: "Add credit" }),

  at(
    "/s",
    { name: "sessions", shows: "jitter" },
    dialog("new-session", "session-list/new-session.tsx", press("New session"), "Start from"),
    dialog("add-repository", "settings/repositories.tsx", addRepository, "Any folder of a git repository"),
  ),
  at("/s?q=retries", { name: "search", shows: "Reply #6" }),
  at("/s/approval", { name: "approval", shows: "Always allow" }),
  at(
    "/s/backoff",
    { name: "session", shows: "Add jitter" },
    dialog("step-changes", "session/changes-dialog.tsx", press("1 file changed"), "count === 5"),
    dialog("fork", "session/fork-dialog.tsx", press("Fork from here"), "Model"),
    dialog("start-race", "race/race-dialog.tsx", press("Race from here"), "Add an entrant"),
    dialog("rewind", "session/rewind-dialog.tsx", press("Rewind to here"), "100 * 2 ** count"),
    dialog("forks-and-rewinds", "session/dialogs.tsx", press("Forks and rewinds"), "Left behind"),
    dialog("agent", "session/agent-dialog.tsx", (page) => page.getByTitle("Change agent or model").click(), "Model"),
    dialog("title", "session/session-menu.tsx", choose("Session actions", "Change title"), "Save"),
    dialog("allowed", "session/allowed-dialog.tsx", choose("Session actions", "Always allowed"), "Nothing is always"),
  ),
  at("/s/backoff?step=5", { name: "unfolded-call", shows: "Test 60 failed" }),
  at(
    "/s/backoff/timeline?step=5",
    { name: "timeline", shows: "100 * 2 ** count" },
    dialog("restore", "timeline/restore-dialog.tsx", restoreFirstStep, "src/retry.ts"),
    dialog("start-bisect", "timeline/bisect-dialog.tsx", press("Bisect"), "Check"),
    { name: "bisect", open: bisect, shows: "Show #5" },
    { name: "timeline-steps", open: tab("Steps"), shows: "#6", only: "phone" },
  ),
  at("/s/jitter/timeline?step=5&view=files&path=src/retry.ts", { name: "timeline-files", shows: "Calls a function" }),
  at("/s/approval/timeline?step=1&view=details", { name: "timeline-details", shows: "Clean up" }),
  at("/s/backoff/preview", { name: "previews", open: startPreview, shows: "Stop all", hasColumns: true }),
  at(
    "/s/backoff/changes",
    { name: "session-changes", shows: "100 * 2 ** count" },
    dialog("merge-session", "changes/session-changes.tsx", press("Merge"), "No draft was made"),
  ),
  at("/s/backoff/blame?path=src/retry.ts", { name: "session-blame", shows: "lines traced to a step" }),
  at("/s/backoff/forks", { name: "forks", shows: "Left behind" }),
  at("/blame?path=src/retry.ts", { name: "blame", shows: "Calls a function" }),
  at(
    "/r/tries",
    { name: "race", shows: "Winner", hasColumns: true },
    dialog("merge-entrant", "race/pick-dialog.tsx", press("Merge"), "No draft was made"),
    { name: "race-checks", open: tab("Check output"), shows: "count === 5" },
    { name: "race-replies", open: tab("Last reply"), shows: "It is fine." },
  ),

  at("/settings", { name: "settings", shows: "Releases" }),
  at("/settings/new-workflow", { name: "new-workflow", shows: "Add a step" }),
  at(
    "/settings/workflows/WORKFLOW",
    { name: "workflow", shows: "Build the release" },
    dialog("delete-workflow", "settings/workflow-page.tsx", press("Delete this workflow"), "Cancel"),
    { name: "workflow-yaml", open: tab("YAML"), shows: "Keep a step's id" },
  ),
  at("/nowhere", { name: "no-such-page", shows: "There is no such page" }),
].flat();
