import { Layers, Settings, SquareKanban } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useLiveUpdates } from "../api/changes.ts";
import { useIsReconnecting } from "../api/connection.ts";
import { NotificationsToggle } from "../notifications/toggle.tsx";
import { Badge, Spinner } from "../ui/index.ts";
import { Boundary } from "./boundary.tsx";
import logo from "./logo.svg";
import css from "./shell.module.css";
import { ThemeMenu } from "./theme.tsx";

const places = [
  { href: "/", label: "Board", Icon: SquareKanban, covers: /^\/($|t\/)/ },
  { href: "/s", label: "Sessions", Icon: Layers, covers: /^\/(s|r|blame)($|\/)/ },
  { href: "/settings", label: "Settings", Icon: Settings, covers: /^\/settings($|\/)/ },
];

export function Shell({ children }: { children: ReactNode }) {
  const [path] = useLocation();
  const reconnecting = useIsReconnecting();
  useLiveUpdates();
  return (
    <div className={css.shell}>
      <header className={css.bar}>
        <Link href="/" className={css.brand} aria-label="Offshoot">
          <img src={logo} alt="" width={20} height={20} />
          <span>Offshoot</span>
        </Link>
        <nav aria-label="Main">
          {places.map(({ href, label, Icon, covers }) => (
            <Link key={href} href={href} aria-current={covers.test(path) ? "page" : undefined}>
              <Icon size={14} />
              {label}
            </Link>
          ))}
        </nav>
        <div role="status" className={css.connection}>
          {reconnecting && (
            <Badge tone="warning" title="The server does not answer. What you see may be out of date.">
              <Spinner size={12} />
              Reconnecting…
            </Badge>
          )}
        </div>
        <NotificationsToggle />
        <ThemeMenu />
      </header>
      <main className={css.page}>
        <Boundary resetOn={path}>{children}</Boundary>
      </main>
    </div>
  );
}
