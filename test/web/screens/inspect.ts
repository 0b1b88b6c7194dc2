// What is checked on each screen.
import { join } from "node:path";
import axe from "axe-core";

const wcag = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];

const screenshots = process.env.OFFSHOOT_TEST_SCREENSHOTS;

/** Runs in the page. */
async function violations(runOnly) {
  await document.fonts.ready;
  await new Promise(requestAnimationFrame);
  for (const transition of document.getAnimations()) transition.finish();
  // A frame holds the user's own project.
  const found = await window.axe.run({ runOnly, iframes: false, resultTypes: ["violations"] });
  return found.violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html.slice(0, 200)} ${failureSummary.replace(/\s+/g, " ")}`),
  );
}

/** Runs in the page. Code, tables, fields and rows of tabs may scroll within themselves. */
function sidewaysScrollers(hasColumns) {
  const mayScroll = (element) =>
    element.matches("pre, table, input, textarea, [role=tablist]") ||
    (hasColumns && element.querySelectorAll(":scope > section, :scope > * > section").length > 1);
  const scrolls = (element) =>
    element.scrollWidth > element.clientWidth &&
    (element.matches("html, main, dialog") || /auto|scroll/.test(getComputedStyle(element).overflowX));
  return [...document.querySelectorAll("*")]
    .filter((element) => scrolls(element) && !mayScroll(element))
    .map((element) => `scrolls sideways: ${element.cloneNode().outerHTML}`);
}

/**
 * Gives what is wrong with the screen that the page shows. Each device has a theme, so that a screen is seen in both at
 * half the cost. One that only this device has, or whose pictures are wanted, is checked in the other theme here too.
 */
export async function inspect(page, { name, hasColumns, only }, theme) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const faults = await page.evaluate(sidewaysScrollers, hasColumns);
  for (const colorScheme of only || screenshots ? ["light", "dark"] : [theme]) {
    await page.emulateMedia({ colorScheme });
    faults.push(...(await page.evaluate(violations, wcag)).map((fault) => `${colorScheme}, ${fault}`));
    if (screenshots)
      await page.screenshot({ path: join(screenshots, `${name}-${page.viewportSize().width}-${colorScheme}.png`) });
  }
  return faults.map((fault) => `${name}: ${fault}`);
}
