import type { ChatMessage } from "offshoot/ai-sdk";
import { createRoot } from "react-dom/client";
import { api, customer, query, wordsOf } from "./api.ts";
import { Builder } from "./builder.tsx";

type App = { id: string };

const createApp = () => api<App>("POST", "");
const openApp = (app: string) => location.assign(`?${new URLSearchParams({ customer, app })}`);

async function load() {
  const apps = await api<App[]>("GET", "");
  if (apps.length === 0) apps.push(await createApp());
  const id = encodeURIComponent(query.get("app") ?? apps[0]?.id ?? "");
  const history = await api<ChatMessage[]>("GET", `/${id}/chat`);
  return (
    <>
      <header>
        <h1>App builder</h1>
        <select aria-label="App" value={id} onChange={({ target }) => openApp(target.value)}>
          {apps.map((app, index) => (
            <option key={app.id} value={app.id}>
              App {apps.length - index}
            </option>
          ))}
        </select>
        <button type="button" onClick={async () => openApp((await createApp()).id)}>
          New app
        </button>
        <nav aria-label="Customer">
          {["acme", "globex"].map((name) => (
            <a key={name} href={`?customer=${name}`} aria-current={name === customer}>
              {name}
            </a>
          ))}
        </nav>
      </header>
      <Builder id={id} history={history} />
    </>
  );
}

const root = createRoot(document.getElementById("root") as HTMLElement);
root.render(await load().catch((error) => <p role="alert">{wordsOf(error)}</p>));
