/** Props for a box that may scroll. The keyboard must be able to reach it, and whatever takes the focus needs a name. */
export const scrollable = (label: string) => ({ role: "group", "aria-label": label, tabIndex: 0 });
