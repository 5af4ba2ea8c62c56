import { print } from "@0no-co/graphql.web";
import { keepPreviousData, QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import { toast } from "sonner";
import { holdsCardNumber, withoutCardNumbers } from "../cards";
import { key } from "../session/key";
import type { Document } from "./graphql";
import { messageOf, Refusal, request } from "./http";

const OUTAGE_RETRY_MS = 3000;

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

/** What a panel needs to draw a question in each of its states. */
export interface Answer<Result> {
  data: Result | undefined;
  error: Error | null;
  /** `data` answers the previous question, and stays up until this one's arrives. */
  outdated: boolean;
  /** `data` is being read again, and may be about to change. */
  refreshing: boolean;
  retry(): void;
  /** The question, opened in GraphiQL. */
  link(): string;
}

export function graphiqlLink<Result, Variables>(document: Document<Result, Variables>, variables: Variables) {
  // These two are the only variables that can hold a card number as it was typed.
  function safe(name: string, value: unknown) {
    if (name === "condition" && typeof value === "string") return withoutCardNumbers(value);
    return name === "search" && holdsCardNumber(String(value)) ? null : value;
  }
  const fragment = { query: print(document), variables: JSON.stringify(variables, safe, 2) };
  return `/graphql#${new URLSearchParams(fragment)}`;
}

interface Options<Result> {
  /** Milliseconds between refreshes. */
  every?: number | ((data: Result | undefined) => number | undefined);
  enabled?: boolean;
  /** Too costly to ask again unbidden. */
  once?: boolean;
}

export function useAnswer<Result, Variables>(
  document: Document<Result, Variables>,
  variables: NoInfer<Variables>,
  { every, enabled, once }: Options<NoInfer<Result>> = {},
): Answer<Result> {
  const query = useQuery({
    queryKey: [print(document), variables],
    queryFn: ({ signal }) => request(document, variables, { signal }),
    placeholderData: keepPreviousData,
    refetchInterval({ state: { data, error } }) {
      if (error && !(error instanceof Refusal)) return OUTAGE_RETRY_MS;
      return typeof every === "function" ? every(data) : every;
    },
    enabled,
    ...(once && { staleTime: "static", gcTime: 0 }),
  });
  return {
    data: query.data,
    error: query.error,
    outdated: query.isPlaceholderData,
    refreshing: query.isFetching,
    retry: () => void query.refetch(),
    link: () => graphiqlLink(document, variables),
  };
}

export function showError(error: unknown): void {
  toast.error((error as Error).message);
}

/** Every mutation of the console names its payload `result`. */
export interface Payload {
  result: { errors: readonly { message: string }[] };
}

/** A mutation whose problems are shown to the user, and whose answer refreshes every panel. */
export function useChange<Result extends Payload, Variables>(
  document: Document<Result, Variables>,
  onDone?: (result: Result["result"], variables: Variables) => void,
) {
  const { mutate, isPending } = useMutation({
    async mutationFn(variables: Variables) {
      const { result } = await request(document, variables);
      if (result.errors.length) throw new Refusal(messageOf(result.errors));
      return result;
    },
    onSuccess(result, variables) {
      onDone?.(result, variables);
      void cache.invalidateQueries();
    },
    onError(error) {
      showError(error);
      // A refusal often means that the page is behind a colleague's change.
      if (error instanceof Refusal) void cache.invalidateQueries();
    },
  });
  return { run: mutate, pending: isPending };
}
