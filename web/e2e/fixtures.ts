import { readFileSync } from "node:fs";
import { test as base, expect, type Locator, type Page, type Route } from "@playwright/test";
import { Server } from "./server";

export { expect };

let serial = 0;

type Open = (path: string, key?: string) => Promise<void>;

/** A second analyst, in a browser of their own. */
interface Colleague {
  name: string;
  page: Page;
  open: Open;
}

/** The test fails if the page throws, breaks its policy or calls another host. */
async function watched(page: Page, server: Server, ownKey: string, use: (open: Open) => Promise<void>) {
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
  page.on("request", (request) => {
    const url = request.url();
    if (/^https?:/.test(url) && !url.startsWith(server.url)) faults.push(`asked for ${url}`);
  });
  await use(async (path, key = ownKey) => void (await page.goto(`${server.url}${path}#key=${key}`)));
  expect(faults).toEqual([]);
}

export const PHONE = { width: 390, height: 800 };

export const test = base.extend<{ open: Open; colleague: Colleague }, { store: string; server: Server }>({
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

  /** Follows a signed-in link. */
  open: ({ page, server }, use) => watched(page, server, server.key, use),

  async colleague({ browser, server }, use) {
    const { name, secret } = await createKey(server, "ANALYST");
    const page = await browser.newPage();
    await watched(page, server, secret, (open) => use({ name, page, open }));
    await page.context().close();
  },
});

function onOperation(page: Page, name: string, handle: (route: Route) => Promise<void>) {
  const named = new RegExp(`"(query|mutation) ${name}\\b`);
  return page.route("**/graphql", (route) =>
    named.test(route.request().postData() ?? "") ? handle(route) : route.fallback(),
  );
}

/** Holds back the page's requests for an operation, as a slow network would, until the result is called. */
export async function slowDown(page: Page, operation: string): Promise<() => void> {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  await onOperation(page, operation, (route) => released.then(() => route.fallback()));
  return release;
}

/** Makes the page's next request for an operation fail, as an overloaded proxy would. */
export async function failOnce(page: Page, operation: string): Promise<void> {
  let calls = 0;
  await onOperation(page, operation, (route) =>
    calls++ ? route.fallback() : route.fulfill({ status: 503 }),
  );
}

/** A double click as slow as a person's: the page has answered the first half before the second comes. */
export async function doubleClick(target: Locator, firstHalfDone: () => Promise<unknown>): Promise<void> {
  const { mouse } = target.page();
  await target.click();
  await firstHalfDone();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

export const errorMessage = (page: Page) => page.locator("[data-sonner-toast][data-type=error]");

export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const daysAgo = (days: number) => new Date(Date.now() - days * 86_400_000).toISOString();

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
