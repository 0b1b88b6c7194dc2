import { Compass } from "lucide-react";
import { Suspense } from "react";
import { Route, Switch } from "wouter";
import { EmptyState, Loading } from "../ui/index.ts";
import { Toasts } from "../ui/toast.tsx";
import { ThemeMenu } from "./theme.tsx";

export function App() {
  return (
    <>
      <ThemeMenu />
      <Suspense fallback={<Loading />}>
        <Switch>
          <Route>
            <EmptyState icon={Compass} title="There is no such page" />
          </Route>
        </Switch>
      </Suspense>
      <Toasts />
    </>
  );
}
