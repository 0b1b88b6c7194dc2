import { Monitor, Moon, Sun } from "lucide-react";
import { useLayoutEffect, useState } from "react";
import { Menu } from "../ui/index.ts";

const themes = [
  { id: "system", label: "System", icon: Monitor },
  { id: "light", label: "Light", icon: Sun },
  { id: "dark", label: "Dark", icon: Moon },
] as const;

export function ThemeMenu() {
  const [theme, setTheme] = useState(() => themes.find(({ id }) => id === localStorage.getItem("theme")) ?? themes[0]);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme.id;
    localStorage.setItem("theme", theme.id);
  }, [theme]);
  const items = themes.map((each) => ({ ...each, checked: each === theme, onSelect: () => setTheme(each) }));
  return <Menu label="Theme" icon={theme.icon} items={items} />;
}
