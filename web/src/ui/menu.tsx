import { Check, ChevronDown, Ellipsis, type LucideIcon } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { Button, type ButtonProps, IconButton } from "./button.tsx";
import { cx } from "./classes.ts";
import { moveFocus } from "./keys.ts";
import css from "./menu.module.css";

export interface MenuItem {
  label: string;
  onSelect: () => void;
  icon?: LucideIcon;
  /** Makes the item one of a set of choices. */
  checked?: boolean;
  danger?: boolean;
  disabled?: boolean;
}

interface MenuProps extends Pick<ButtonProps, "variant" | "size" | "icon" | "className"> {
  label: string;
  items: readonly (MenuItem | "separator" | false)[];
  /** The button's text. Without it the button is an icon, named by `label`. */
  children?: ReactNode;
}

const gap = 4;

export function Menu({ label, items, children, ...look }: MenuProps) {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const list = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);

  useLayoutEffect(() => {
    if (!open || !button.current || !list.current) return;
    place(list.current, button.current.getBoundingClientRect());
    list.current.querySelector<HTMLElement>("button:enabled")?.focus();
  }, [open]);

  function onKeyDown(event: KeyboardEvent<HTMLElement>) {
    event.stopPropagation();
    if (event.key === "Tab") list.current?.hidePopover();
    else moveFocus(event, "button:enabled", "vertical");
  }

  const trigger = { ...look, ref: button, popoverTarget: id, "aria-haspopup": true, "aria-expanded": open };
  return (
    <>
      {children ? (
        <Button {...trigger} title={label}>
          {children}
          <ChevronDown size={12} />
        </Button>
      ) : (
        <IconButton {...trigger} icon={look.icon ?? Ellipsis} label={label} />
      )}
      <div
        ref={list}
        id={id}
        popover="auto"
        role="menu"
        aria-label={label}
        className={css.menu}
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={onKeyDown}
      >
        {open &&
          items.map((item, index) => item && <Row key={index} item={item} close={() => list.current?.hidePopover()} />)}
      </div>
    </>
  );
}

function Row({ item, close }: { item: MenuItem | "separator"; close: () => void }) {
  if (item === "separator") return <hr />;
  const { label, icon: Icon, checked, danger, disabled, onSelect } = item;
  return (
    <button
      type="button"
      {...(checked === undefined ? { role: "menuitem" } : { role: "menuitemradio", "aria-checked": checked })}
      className={cx(css.item, danger && css.danger)}
      disabled={disabled}
      onPointerMove={(event) => event.currentTarget.focus()}
      onClick={() => {
        close();
        onSelect();
      }}
    >
      {Icon && <Icon size={14} />}
      <span className="truncate">{label}</span>
      {checked && <Check size={14} />}
    </button>
  );
}

/** Puts the menu under its button, or wherever else it fits in the window. */
function place(menu: HTMLElement, anchor: DOMRect): void {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const left = anchor.left + width + gap < innerWidth ? anchor.left : anchor.right - width;
  const top = anchor.bottom + height + 2 * gap < innerHeight ? anchor.bottom + gap : anchor.top - height - gap;
  menu.style.left = `${Math.max(gap, left)}px`;
  menu.style.top = `${Math.max(gap, top)}px`;
}
