import { readFileSync } from "node:fs";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Server } from "./server";

export { expect };

let serial = 0;

export const test = base.extend<
  { open(path: string, key?: string): Promise<void> },
  { store: string; server: Server }
>({
  /** Files share a server, unless one names a store of its own with `test.use`. */
  store: ["shared", { scope: "worker", option: true }],

  server: [
    async ({ store }, use) => {
      const server = new Server(store);
      await server.start();
      await use(server);
      await server.remove();
    },
    { scope: "worker", timeout: 120_000 },
  ],

  /** Follows a signed-in link. The test fails if a page throws, breaks its policy or calls another host. */
  async open({ page, server }, use) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
    page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
    page.on("request", (request) => {
      const url = request.url();
      if (/^https?:/.test(url) && !url.startsWith(server.url)) faults.push(`asked for ${url}`);
    });
    await use(async (path, key = server.key) => void (await page.goto(`${server.url}${path}#key=${key}`)));
    expect(faults).toEqual([]);
  },
});

export function sent(fields: object = {}) {
  return {
    id: `t${serial++}`,
    occurredAt: new Date().toISOString(),
    amount: "10",
    status: "APPROVED",
    ...fields,
  };
}

export const RECORD =
  "mutation($list: [TransactionInput!]!) { recordTransactions(transactions: $list) { state } }";

export async function record(server: Server, ...list: object[]): Promise<void> {
  expect(await server.ask(RECORD, { list })).toEqual({
    recordTransactions: list.map(() => ({ state: "RECORDED" })),
  });
}

export async function saveLiveRule(server: Server, name: string, condition: string): Promise<void> {
  const mutation = `mutation($name: String!, $condition: String!) {
    saveRule(name: $name, condition: $condition, action: REVIEW, mode: LIVE) { errors { message } }
  }`;
  expect(await server.ask(mutation, { name, condition })).toEqual({ saveRule: { errors: [] } });
}

export async function createKey(server: Server, role: string): Promise<{ name: string; secret: string }> {
  const name = `${role.toLowerCase()}-${serial++}`;
  const mutation =
    "mutation($name: String!, $role: Role!) { createKey(name: $name, role: $role) { secret } }";
  const { createKey } = await server.ask<{ createKey: { secret: string } }>(mutation, { name, role });
  return { name, ...createKey };
}

/** Presses a button that asks first, and says yes. */
export async function confirm(within: Page | Locator, name: string): Promise<void> {
  await within.getByRole("button", { name }).click();
  await within.getByRole("dialog").getByRole("button", { name }).click();
}

export async function downloaded(page: Page, name: string): Promise<string> {
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name }).click();
  return readFileSync(await (await download).path(), "utf8");
}
