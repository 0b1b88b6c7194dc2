import { Monitor, Moon, Sun } from "lucide-react";
import { useState } from "react";
import { Menu } from "../ui/index.ts";

const themes = [
  { id: "system", label: "System", icon: Monitor },
  { id: "light", label: "Light", icon: Sun },
  { id: "dark", label: "Dark", icon: Moon },
] as const;

const savedTheme = () => themes.find(({ id }) => id === localStorage.getItem("theme")) ?? themes[0];

export function applySavedTheme(): void {
  document.documentElement.dataset.theme = savedTheme().id;
}

export function ThemeMenu() {
  const [current, setCurrent] = useState(savedTheme);
  const items = themes.map((theme) => ({
    ...theme,
    checked: theme === current,
    onSelect() {
      localStorage.setItem("theme", theme.id);
      applySavedTheme();
      setCurrent(theme);
    },
  }));
  return <Menu label="Theme" icon={current.icon} items={items} />;
}
