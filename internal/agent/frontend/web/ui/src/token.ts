// The token stays in memory. Whatever a browser stores is a file, which the agent's commands could read.
// It reaches a new tab from an open one, and a reloaded page from the service worker in relay.ts.

const channel = new BroadcastChannel("token");
/** How long a page without a ticket waits to be offered a token. */
const offerTimeoutMs = 3000;

let token: string | undefined;
export const bearer = (secret = token) => ({ Authorization: `Bearer ${secret}` });

async function redeem(ticket: string): Promise<string | undefined> {
  const response = await fetch("/enter", { method: "POST", headers: bearer(ticket) });
  return response.ok ? response.json() : undefined;
}

/** Asks the other tabs for the token. Each offer is tried first, since a tab may hold the token of an earlier dsh. */
function borrow(): Promise<string | undefined> {
  return new Promise((resolve) => {
    channel.onmessage = async ({ data }) => {
      if (data && (await fetch("/api/home", { headers: bearer(data) })).ok) resolve(data);
    };
    channel.postMessage(null);
    setTimeout(resolve, offerTimeoutMs);
  });
}

export async function enter() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket) history.replaceState(null, "", "#/");
  token = (ticket && (await redeem(ticket).catch(() => undefined))) || (await borrow());
  channel.onmessage = ({ data }) => !data && token && channel.postMessage(token);
  // A private window may have no service workers. A reload there takes a new link.
  navigator.serviceWorker?.register("/relay.js").then(
    (relay) => addEventListener("pagehide", () => token && relay.active?.postMessage(token)),
    () => {},
  );
}
