import { type Client, type ClientOptions, createClient } from "graphql-ws";
import { bearer } from "./http";

export function openSocket(options: Partial<ClientOptions> = {}): Client {
  return createClient({
    url: `${location.origin.replace(/^http/, "ws")}/graphql`,
    connectionParams: async () => ({ Authorization: await bearer() }),
    ...options,
  });
}
