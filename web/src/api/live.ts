import { print } from "@0no-co/graphql.web";
import type { Client } from "graphql-ws";
import { useEffect, useState } from "react";
import { key } from "../session/key";
import { createStore } from "../store";
import type { Document } from "./graphql";
import { messageOf, Refusal } from "./http";
import { type Answer, cache, graphiqlLink } from "./queries";
import { openSocket } from "./socket";

const RETRY_MS = 1000;
const PING_MS = 10_000;
const FORBIDDEN = 4403;

export const connection = createStore<"connecting" | "live" | "lost">("connecting");

let client: Client | undefined;
let subscriptions = 0;

function connect(): Client {
  let silence: number | undefined;
  const socket = openSocket({
    // The library would send each subscription again as it first was. `subscribe` resumes instead.
    retryAttempts: 0,
    keepAlive: PING_MS,
    lazyCloseTimeout: PING_MS,
    on: {
      connected: () => connection.set("live"),
      // A dropped network closes nothing: only a ping with no answer shows it.
      ping(received) {
        if (!received) silence = window.setTimeout(socket.terminate, PING_MS);
      },
      pong: () => clearTimeout(silence),
      closed(event) {
        clearTimeout(silence);
        if (socket === client && (event as CloseEvent).code === FORBIDDEN) void cache.refetchQueries();
      },
    },
  });
  return socket;
}

key.watch(() => {
  client?.terminate();
  client = undefined;
  connection.set("connecting");
});

/**
 * Follows a subscription through lost connections, until the returned function is called.
 * `variables` is read again at each attempt, so that a stream can resume from its last cursor.
 */
export function subscribe<Result, Variables>(
  document: Document<Result, Variables>,
  variables: () => NoInfer<Variables>,
  onData: (data: Result) => void,
  onRefusal: (refusal: Refusal) => void = () => {},
): () => void {
  let stopped = false;
  let end = () => {};

  function start() {
    if (stopped) return;
    client ??= connect();
    end = client.subscribe<Result>(
      { query: print(document), variables: variables() as Record<string, unknown> },
      {
        next({ data, errors }) {
          if (errors) onRefusal(new Refusal(messageOf(errors)));
          else if (data && !stopped) onData(data);
        },
        error(cause) {
          if (stopped) return;
          if (Array.isArray(cause)) onRefusal(new Refusal(messageOf(cause)));
          // A socket closes whenever a session's token expires, which is no outage.
          else if ((cause as CloseEvent).code !== FORBIDDEN) connection.set("lost");
          again();
        },
        complete: again,
      },
    );
  }

  function again() {
    // The jitter keeps every open console from returning to a restarted server at once.
    setTimeout(start, RETRY_MS * (1 + Math.random()));
  }

  subscriptions++;
  start();
  return () => {
    stopped = true;
    end();
    // With nothing to follow, nothing will try to reconnect.
    if (--subscriptions === 0 && connection.get() === "lost") connection.set("connecting");
  };
}

/** The latest event of a subscription. `variables` must keep its identity between renders. */
export function useLiveAnswer<Result, Variables>(
  document: Document<Result, Variables>,
  variables: NoInfer<Variables>,
): Answer<Result> {
  const [{ data, readAt }, setLatest] = useState<{ data?: Result; readAt: number }>({ readAt: 0 });
  const [error, setError] = useState<Error | null>(null);
  useEffect(() => {
    const onData = (next: Result) => {
      setLatest({ data: next, readAt: Date.now() });
      setError(null);
    };
    return subscribe(document, () => variables, onData, setError);
  }, [document, variables]);
  const link = () => graphiqlLink(document, variables);
  return { data, error, outdated: false, refreshing: false, readAt, retry: () => setError(null), link };
}
