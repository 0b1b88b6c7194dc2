// The token is kept in this origin's storage. A cookie would also go to the host's other ports, where agents' servers listen.
const key = "offshoot.token";

export const keepToken = (token: string) => localStorage.setItem(key, token);

export const tokenHeader = () => ({ "offshoot-board-token": localStorage.getItem(key) ?? "" });

/** Takes the token of the link that opened the page, which the server has checked, out of the address bar. */
export function signInByLink(): void {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (token === null) return;
  keepToken(token);
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
}
