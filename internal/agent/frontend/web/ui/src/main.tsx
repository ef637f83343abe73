import { render } from "preact";
import { useEffect } from "preact/hooks";
import { connection, once, post, report, route, toast, useFeed, useShared } from "./api";
import { Session } from "./session";
import { Sidebar } from "./sidebar";
import { TeamPage } from "./team";
import { enter } from "./token";
import type { Home } from "./types";
import { Workspace } from "./workspace";
import "./styles/base.css";
import "./styles/chat.css";
import "./styles/charts.css";
import "./styles/workspace.css";

function App() {
  const [, page, id, tab] = useShared(route).split("/");
  const state = useShared(connection);
  const home = useFeed<Home>("home", once).value;
  useEffect(() => {
    // The person may have gone to another page before the session is ready.
    const open = (fresh: string) => !location.hash.split("/")[1] && location.replace(`#/session/${fresh}`);
    if (home && !page) post<string>("sessions").then(open, report);
  }, [home, page]);
  if (state === "refused") {
    return (
      <div class="blank">
        <h1>This page needs its link</h1>
        <p>
          Open the last one that <code>dsh web</code> printed. Each works once.
        </p>
      </div>
    );
  }
  return (
    <>
      {home && <Sidebar home={home} current={id ?? page} />}
      <main>
        {state === "down" && (
          <p class="banner" role="status">
            The connection to dsh is lost. Trying again…
          </p>
        )}
        {home && page === "session" && id && <Session key={id} id={id} home={home} trajectory={tab === "trajectory"} />}
        {page === "workspace" && <Workspace />}
        {page === "team" && <TeamPage />}
        <Toast />
      </main>
    </>
  );
}

function Toast() {
  const shown = useShared(toast);
  useEffect(() => {
    const timer = setTimeout(() => toast.set(undefined), 12_000);
    return () => clearTimeout(timer);
  }, [shown]);
  if (!shown) return null;
  return (
    <div class={`toast ${shown.failed ? "failed" : ""}`} role="alert">
      <span>{shown.text}</span>
      <button type="button" class="quiet" aria-label="Dismiss" onClick={() => toast.set(undefined)}>
        ×
      </button>
    </div>
  );
}

// A new link that is pasted over an open page changes only the fragment.
addEventListener("hashchange", () => (location.hash.startsWith("#ticket=") ? location.reload() : route.set(location.hash)));
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
await enter();
route.set(location.hash);
render(<App />, document.body);
