import { ChevronRight, Search } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { Link, useSearchParams } from "wouter";
import { Input } from "./field.tsx";
import { useShortcut } from "./keys.ts";
import css from "./page.module.css";
import { Kbd } from "./status.tsx";

/** Names the browser's tab. */
export const PageTitle = ({ children }: { children: string }) => <title>{`${children} · Offshoot`}</title>;

interface ToolbarProps {
  /** The page that this one is part of. */
  parent?: { href: string; label: string };
  heading: ReactNode;
  children?: ReactNode;
}

/** The bar at the top of a page: what it is on the left, and `children` on the right. */
export function Toolbar({ parent, heading, children }: ToolbarProps) {
  return (
    <div className={css.toolbar}>
      <div className={css.heading}>
        {parent && (
          <Link href={parent.href} className={css.parent}>
            {parent.label} <ChevronRight size={14} />
          </Link>
        )}
        {heading}
      </div>
      {children}
    </div>
  );
}

/** A value kept in the address, so that it survives a reload. The empty string is left out. */
export function useParam(name: string): [string, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  function set(value: string) {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  }
  return [params.get(name) ?? "", set];
}

export function SearchBox({ label, value, onChange }: { label: string; value: string; onChange(text: string): void }) {
  const input = useRef<HTMLInputElement>(null);
  useShortcut("/", () => input.current?.select());
  return (
    <search className={css.search}>
      <Search size={14} />
      <Input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={200}
        value={value}
        onChange={(event) => onChange(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Escape") return;
          onChange("");
          event.currentTarget.blur();
        }}
      />
      {!value && <Kbd>/</Kbd>}
    </search>
  );
}
