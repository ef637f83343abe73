// A service worker that holds the token, in memory, while the page reloads. It handles no request.
export {};

const holdMs = 20_000;

addEventListener("message", (event) => {
  const channel = new BroadcastChannel("token");
  channel.onmessage = ({ data }) => !data && channel.postMessage(event.data);
  channel.postMessage(event.data);
  const held = new Promise((resolve) => setTimeout(resolve, holdMs)).then(() => channel.close());
  (event as unknown as { waitUntil(done: Promise<void>): void }).waitUntil(held);
});
