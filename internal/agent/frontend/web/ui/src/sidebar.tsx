import { useEffect, useRef, useState } from "preact/hooks";
import { often, useFeed } from "./api";
import { ago } from "./format";
import type { Home, Listed } from "./types";

/** How many sessions are listed at first, and added each time. */
const page = 100;

function switchTheme() {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", root.theme);
}

export function Sidebar({ home, current }: { home: Home; current?: string }) {
  const [query, setQuery] = useState("");
  const [limit, setLimit] = useState(page);
  // One more than is shown says whether there are more.
  const sessions = useFeed<Listed[]>(`sessions?q=${encodeURIComponent(query)}&limit=${limit + 1}`, often).value;
  const search = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focus = (event: KeyboardEvent) => {
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      search.current?.select();
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  const here = (name: string) => (name === current ? "page" : undefined);
  return (
    <nav class="sidebar" aria-label="Pages and sessions">
      <div class="brand">
        <img src="icon.svg" alt="" />
        <b>dsh</b>
        <span class="clip muted">{home.name}</span>
        <button type="button" class="quiet" id="theme" aria-label="Switch between light and dark" onClick={switchTheme}>
          ◐
        </button>
      </div>
      <a class="button" href="#/">
        New session
      </a>
      <div class="pages">
        <a href="#/workspace" aria-current={here("workspace")}>
          Workspace
        </a>
        <a href="#/team" aria-current={here("team")}>
          Team
        </a>
      </div>
      <input
        ref={search}
        type="search"
        placeholder="Search sessions (Ctrl K)"
        aria-label="Search sessions"
        value={query}
        onInput={(e) => setQuery(e.currentTarget.value)}
      />
      <div class="sessions">
        {sessions?.slice(0, limit).map((s) => (
          <a key={s.id} href={`#/session/${s.id}`} aria-current={here(s.id)} title={`${s.title} (${s.status})`}>
            <span class={`dot ${s.status}`} role="img" aria-label={s.status} />
            <span class="clip">
              {s.title}
              {s.detail && <small class="which clip">{s.detail}</small>}
            </span>
            <small>
              {s.origin && `${s.origin} · `}
              {ago(s.modified)}
            </small>
          </a>
        ))}
        {sessions && sessions.length > limit && (
          <button type="button" class="quiet" onClick={() => setLimit(limit + page)}>
            Show older
          </button>
        )}
        {sessions?.length === 0 && <p class="muted">{query ? "No session says that." : "No sessions yet."}</p>}
      </div>
    </nav>
  );
}
