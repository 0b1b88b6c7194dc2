// The model that answers when there is no key. It knows the prompts that the page suggests.
import { type ScriptedRule, scriptedModel } from "offshoot/testing";

const page = `<!doctype html>
<html lang="en">
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width">
  <title>The Corner Bakery</title>
  <link rel="stylesheet" href="theme.css">
  <style>
    main { max-width: 34rem; margin: 10vh auto; padding: 0 1.5rem }
    h1 { margin: 0; font: 3rem/1.1 Georgia, serif }
    ul { margin: 2rem 0; padding: 0 }
    li { display: flex; justify-content: space-between; padding: 1rem 0; border-top: 1px solid #8884 }
    b { color: var(--accent) }
  </style>
  <main>
    <h1>The Corner Bakery</h1>
    <p>Out of the oven at seven, every day but Monday.</p>
    <ul>
      <li>Country sourdough <b>6.50</b></li>
      <li>Butter croissant <b>3.20</b></li>
      <li>Cardamom bun <b>3.80</b></li>
    </ul>
  </main>
</html>
`;

const theme = (background: string, text: string, accent: string) => `body {
  --accent: ${accent};
  background: ${background};
  color: ${text};
  font: 1.1rem/1.5 system-ui, sans-serif;
}
`;

const writes = (when: string, path: string, content: string, reply: string): ScriptedRule => ({
  when,
  pace: 30,
  argsPace: 30,
  replies: [{ text: `I will write ${path}.`, calls: [{ tool: "write", args: { path, content } }] }, reply],
});

export const script = scriptedModel([
  writes("bakery", "index.html", page, "The bakery has a page, with its prices."),
  writes("dark", "theme.css", theme("#1c1917", "#fafaf9", "#fbbf24"), "It is dark now."),
  writes("green", "theme.css", theme("#ecfdf5", "#064e3b", "#047857"), "It is green now."),
  { when: "Publish", replies: [{ calls: [{ tool: "publish" }] }, "What would you like next?"] },
  { when: "", replies: ["I am a script, and know only the suggestions below. Set a key to use a real model."] },
]);
