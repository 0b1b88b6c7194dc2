import { Compass } from "lucide-react";
import { useSyncExternalStore } from "react";
import { Route, Switch } from "wouter";
import { signedOut } from "../api/client.ts";
import { SessionsPage } from "../session-list/sessions-page.tsx";
import { EmptyState } from "../ui/index.ts";
import { Toasts } from "../ui/toast.tsx";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";

export function App() {
  if (useSyncExternalStore(signedOut.subscribe, signedOut.get)) return <SignIn />;
  return (
    <Shell>
      <Switch>
        <Route path="/s" component={SessionsPage} />
        <Route>
          <EmptyState icon={Compass} title="There is no such page">
            Check the address, or choose a page from the bar above.
          </EmptyState>
        </Route>
      </Switch>
      <Toasts />
    </Shell>
  );
}
