// Talking to dsh: requests, and following what changes.
import { useEffect, useState } from "preact/hooks";
import { bearer } from "./token";

/** A value that any component can follow. */
class Shared<T> {
  private readers = new Set<(value: T) => void>();
  constructor(public value: T) {}
  set(value: T) {
    this.value = value;
    for (const reader of this.readers) reader(value);
  }
  follow(reader: (value: T) => void) {
    this.readers.add(reader);
    reader(this.value);
    return () => void this.readers.delete(reader);
  }
}

export function useShared<T>(shared: Shared<T>): T {
  const [value, setValue] = useState(shared.value);
  useEffect(() => shared.follow(setValue), [shared]);
  return value;
}

export const connection = new Shared<"up" | "down" | "refused">("up");
export const toast = new Shared<{ text: string; failed?: boolean } | undefined>(undefined);
export const route = new Shared(location.hash);

class Unreachable extends Error {}

async function send<T>(url: string, init: RequestInit): Promise<T> {
  let response: Response;
  let value: unknown;
  try {
    response = await fetch(url, { ...init, headers: bearer() });
    value = await response.json();
  } catch {
    if (!init.signal?.aborted) connection.set("down");
    throw new Unreachable("dsh cannot be reached.");
  }
  connection.set(response.status === 401 ? "refused" : "up");
  if (!response.ok) throw new Error((value as { error: string }).error);
  return value as T;
}

export const get = <T>(path: string, signal?: AbortSignal) => send<T>(`/api/${path}`, { signal });
export const post = <T>(path: string, body: object = {}) => send<T>(`/api/${path}`, { method: "POST", body: JSON.stringify(body) });

/** Shows why an action failed. */
export const report = (error: unknown) => toast.set({ text: error instanceof Error ? error.message : String(error), failed: true });

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

type Feed<T> = {
  /** Gets the next value, given the last. It may wait until there is one. */
  next: (path: string, last: T | undefined, signal: AbortSignal) => Promise<T>;
  /** Milliseconds between requests. With none, the first answer is the only one. */
  every?: number;
};

const plain = <T>(path: string, _: unknown, signal: AbortSignal) => get<T>(path, signal);
export const once = { next: plain };
export const often = { next: plain, every: 700 };

/** Follows a resource, and tries again after any failure. The feed must be a constant. */
export function useFeed<T>(path: string, feed: Feed<T>): { value?: T; error?: string; stale?: boolean } {
  const [state, setState] = useState<{ path: string; value?: T; error?: string }>({ path });
  useEffect(() => {
    const stop = new AbortController();
    void (async () => {
      for (let last: T | undefined; !stop.signal.aborted; ) {
        try {
          last = await feed.next(path, last, stop.signal);
          if (!stop.signal.aborted) setState({ path, value: last });
          if (feed.every === undefined) return;
          if (feed.every > 0) await pause(feed.every);
        } catch (error) {
          if (!(error instanceof Unreachable)) setState({ path, value: last, error: (error as Error).message });
          await pause(error instanceof Unreachable ? 500 : 2000);
        }
        // A browser allows six connections, so a hidden tab must not hold one.
        while (document.hidden && last && !stop.signal.aborted) await pause(200);
      }
    })();
    return () => stop.abort();
  }, [path, feed]);
  return { ...state, stale: state.path !== path };
}
