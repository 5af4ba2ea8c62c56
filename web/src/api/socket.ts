import { type Client, type ClientOptions, createClient } from "graphql-ws";
import { bearer } from "../session/key";

export function openSocket(options: Partial<ClientOptions> = {}): Client {
  return createClient({
    url: `${location.origin.replace(/^http/, "ws")}/graphql`,
    connectionParams: () => ({ Authorization: bearer() }),
    ...options,
  });
}
