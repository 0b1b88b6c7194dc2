// A browser drops the focus when its element is removed or disabled, which sends a keyboard back to the top of the page.
const parked = "data-parked-focus";

/** Whether no control has the focus, so that taking it interrupts nobody. */
export const isFocusIdle = () => document.activeElement?.matches(`body, [${parked}]`) ?? true;

/**
 * Moves a focus that would be dropped to the nearest ancestor that is left, from where Tab continues. A neighbouring
 * control would be a worse place: the key that is still held down would press it.
 */
export function keepFocus(): void {
  /** The focused element, and then its ancestors. */
  let path: Element[] = [];
  const isUsable = (element: Element) => element.isConnected && !element.matches(":disabled");

  addEventListener("focusin", (event) => {
    path = event.composedPath().filter((target) => target instanceof Element);
  });
  new MutationObserver(() => {
    const [focused] = path;
    const { activeElement, body } = document;
    if (!focused || (activeElement !== body && activeElement !== focused)) return;
    if (isUsable(focused)) {
      // The person has left it, by a click on nothing.
      if (activeElement === body) path = [];
      return;
    }
    const nearest = path.find((element) => isUsable(element) && element.checkVisibility());
    const place = nearest?.closest("main, dialog, header") ? nearest : document.querySelector("dialog[open], main");
    if (place instanceof HTMLElement) park(place);
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled"] });
}

function park(place: HTMLElement): void {
  if (place.tabIndex < 0 && !place.hasAttribute("tabindex")) {
    place.tabIndex = -1;
    place.toggleAttribute(parked, true);
    place.addEventListener("blur", function unpark() {
      // The whole window can lose the focus, and get it back.
      if (document.activeElement === place) return;
      place.removeEventListener("blur", unpark);
      for (const name of ["tabindex", parked]) place.removeAttribute(name);
    });
  }
  place.focus({ preventScroll: true });
}
