import { print } from "@0no-co/graphql.web";
import { keepPreviousData, QueryClient, useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { scrubbed } from "../cards";
import { key } from "../session/key";
import type { Document } from "./graphql";
import { Refusal, request } from "./http";

const OUTAGE_RETRY_MS = 3000;
/** A question that is asked again and again waits this many times as long as it took, to spare the server. */
const REST = 5;

export const cache = new QueryClient({
  defaultOptions: {
    // The server may be on this machine, so the browser's idea of being offline says nothing.
    queries: {
      networkMode: "always",
      staleTime: 2000,
      retry: (failures, error) => failures < 1 && !(error instanceof Refusal),
    },
    mutations: { networkMode: "always" },
  },
});

// One key's answers must never be shown to the next.
key.watch(() => cache.clear());

/** Reads again all that is on screen. */
export function refresh(): void {
  void cache.invalidateQueries();
}

/** What a panel needs to draw a question in each of its states. */
export interface Answer<Result> {
  data: Result | undefined;
  error: Error | null;
  /** `data` answers the previous question, and stays up until this one's arrives. */
  outdated: boolean;
  /** `data` is being read again, and may be about to change. */
  refreshing: boolean;
  /** When `data` arrived. */
  readAt: number;
  retry(): void;
  /** The question, opened in GraphiQL. */
  link(): string;
}

export function graphiqlLink<Result, Variables>(document: Document<Result, Variables>, variables: Variables) {
  const fragment = { query: print(document), variables: JSON.stringify(scrubbed(variables), null, 2) };
  return `/graphql#${new URLSearchParams(fragment)}`;
}

interface Options<Result> {
  /** Milliseconds between refreshes. */
  every?: number | ((data: Result | undefined) => number | undefined);
  enabled?: boolean;
  /** For a question that is too costly to repeat unbidden: it is asked once for each value of this. */
  run?: number;
  /** No earlier answer stands in while this one is on its way. */
  fresh?: boolean;
}

export function useAnswer<Result, Variables>(
  document: Document<Result, Variables>,
  variables: NoInfer<Variables>,
  { every, enabled, run, fresh }: Options<NoInfer<Result>> = {},
): Answer<Result> {
  const took = useRef(0);
  const query = useQuery({
    queryKey: [print(document), variables, run],
    async queryFn({ signal }) {
      const began = performance.now();
      const result = await request(document, variables, { signal });
      took.current = performance.now() - began;
      return result;
    },
    placeholderData: fresh ? undefined : keepPreviousData,
    refetchInterval({ state: { data, error } }) {
      if (error && !(error instanceof Refusal)) return OUTAGE_RETRY_MS;
      const wanted = typeof every === "function" ? every(data) : every;
      return wanted && Math.max(wanted, REST * took.current);
    },
    enabled,
    ...(run !== undefined && { staleTime: "static" }),
    ...(fresh && { staleTime: 0 }),
    ...((run !== undefined || fresh) && { gcTime: 0 }),
  });
  return {
    data: query.data,
    error: query.error,
    outdated: query.isPlaceholderData,
    refreshing: query.isFetching,
    readAt: query.dataUpdatedAt,
    retry: () => void query.refetch(),
    link: () => graphiqlLink(document, variables),
  };
}
