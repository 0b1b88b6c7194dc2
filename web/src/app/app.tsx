import { Compass } from "lucide-react";
import { lazy, useSyncExternalStore } from "react";
import { Route, Switch } from "wouter";
import { signedOut } from "../api/client.ts";
import { BoardPage } from "../board/board-page.tsx";
import { SessionsPage } from "../session-list/sessions-page.tsx";
import { SettingsPage } from "../settings/settings-page.tsx";
import { WorkflowPage } from "../settings/workflow-page.tsx";
import { BlockedDialog } from "../task/blocked-dialog.tsx";
import { TaskMenuDialogs } from "../task/task-menu.tsx";
import { EmptyState } from "../ui/index.ts";
import { Toasts } from "../ui/toast.tsx";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";

// The board opens without the code that draws chats and diffs.
const SessionPage = lazy(async () => ({ default: (await import("../session/session-page.tsx")).SessionPage }));
const BlamePage = lazy(async () => ({ default: (await import("../blame/blame-page.tsx")).BlamePage }));
const RacePage = lazy(async () => ({ default: (await import("../race/race-page.tsx")).RacePage }));
const TaskPage = lazy(async () => ({ default: (await import("../task/task-page.tsx")).TaskPage }));

export function App() {
  if (useSyncExternalStore(signedOut.subscribe, signedOut.get)) return <SignIn />;
  return (
    <Shell>
      <Switch>
        <Route path="/" component={BoardPage} />
        <Route path="/t/:id/*?">{({ id, "*": tab }) => <TaskPage key={id} id={id} tab={tab} />}</Route>
        <Route path="/s" component={SessionsPage} />
        <Route path="/s/:id/:tab?">{({ id }) => <SessionPage key={id} sessionId={id} />}</Route>
        <Route path="/r/:id">{({ id }) => <RacePage key={id} raceId={id} />}</Route>
        <Route path="/blame" component={BlamePage} />
        <Route path="/settings" component={SettingsPage} />
        <Route path="/settings/workflows/:id">{({ id }) => <WorkflowPage id={id} />}</Route>
        <Route path="/settings/new-workflow">{() => <WorkflowPage />}</Route>
        <Route>
          <EmptyState icon={Compass} title="There is no such page">
            Check the address, or choose a page from the bar above.
          </EmptyState>
        </Route>
      </Switch>
      <TaskMenuDialogs />
      <BlockedDialog />
      <Toasts />
    </Shell>
  );
}
