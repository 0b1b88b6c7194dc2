import { useState } from "react";
import { Button, Field, Input, PageTitle } from "../ui/index.ts";
import logo from "./logo.svg";
import css from "./sign-in.module.css";

export function SignIn() {
  const [text, setText] = useState("");

  function signIn() {
    const here = new URL(location.href);
    here.searchParams.set("token", /[?&]token=([^&\s]+)/.exec(text)?.[1] ?? text.trim());
    // The server trades the token for a cookie, and sends the browser back to this page.
    location.replace(here);
  }

  return (
    <main className={css.page}>
      <PageTitle>Sign in</PageTitle>
      <img src={logo} alt="" width={36} height={36} />
      <h1>Sign in to Offshoot</h1>
      <p>
        Open the link that <code>offshoot serve</code> printed when it started, or paste it here. Agents run commands on
        this server, so it lets nobody in without the token in that link.
      </p>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          signIn();
        }}
      >
        <Field label="Link or token">
          <Input type="password" required autoFocus value={text} onChange={(event) => setText(event.target.value)} />
        </Field>
        <Button type="submit" variant="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}
