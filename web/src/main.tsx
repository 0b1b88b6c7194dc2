import "./styles/tokens.css";
import "./styles/base.css";
import "@fontsource-variable/inter/wght.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries.ts";
import { signInByLink } from "./api/token.ts";
import { App } from "./app/app.tsx";
import { applySavedTheme } from "./app/theme.tsx";
import { flushOutboxes } from "./session/composer/outbox.ts";
import { handOverDrafts } from "./ui/drafts.ts";
import { keepFocus } from "./ui/focus.ts";

signInByLink();
applySavedTheme();
keepFocus();
handOverDrafts();
// This event also comes with the first load.
addEventListener("pageshow", flushOutboxes);
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
