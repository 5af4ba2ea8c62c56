import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { confirm, errorMessage, expect, record, saveLiveRule, sent, test } from "./fixtures";

let status = 500;
const receiver = createServer((_, response) => response.writeHead(status).end());
const address = () => `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;

test.beforeAll(() => once(receiver.listen(0, "127.0.0.1"), "listening"));
test.afterAll(() => receiver.close());

test("a webhook is added, retried, given a new secret and deleted", async ({ page, open, server }) => {
  await saveLiveRule(server, "hooked", 'type == "hooked"');
  await open("/data/webhooks");
  await page.getByLabel("Name").fill("cases");
  await page.getByLabel("Address").fill(address());
  await page.getByRole("button", { name: "Add webhook" }).click();
  const secret = page.getByRole("textbox", { name: "Secret" });
  const first = await secret.inputValue();
  await page.getByRole("button", { name: "Done" }).click();

  await record(server, sent({ type: "hooked" }));
  const row = page.getByRole("row", { name: /cases/ });
  await expect(row).toContainText("HTTP 500");
  // The receiver stays down until the click, or an automatic retry could take the button away.
  await row.getByRole("button", { name: "Retry" }).click();
  status = 204;
  await expect(page.getByText("Sending to cases again")).toBeVisible();
  await expect(row.locator(".number")).toHaveText(["1", "0", "0"]);

  await confirm(row, "New secret");
  await expect(secret).not.toHaveValue(first);
  await page.getByRole("button", { name: "Done" }).click();
  await confirm(row, "Delete");
  await expect(row).toBeHidden();
});

test("a refused address stays to be corrected, and a replaced webhook keeps its other settings", async ({
  page,
  open,
  server,
}) => {
  await saveLiveRule(server, "rare", 'type == "rare"');
  await server.ask(
    'mutation($url: String!) { saveWebhook(name: "pager", url: $url, rules: ["rare"], outcomes: [BLOCK], format: SLACK) { errors { message } } }',
    { url: address() },
  );
  await open("/data/webhooks");
  const mistyped = address().replace("http", "htp");
  await page.getByLabel("Name").fill("pager");
  await page.getByLabel("Address").fill(mistyped);
  await page.getByRole("button", { name: "Replace webhook" }).click();
  await expect(errorMessage(page)).toBeVisible();
  await expect(page.getByLabel("Address")).toHaveValue(mistyped);

  await page.getByLabel("Address").fill(`${address()}/moved`);
  await page.getByRole("button", { name: "Replace webhook" }).click();
  await expect(page.getByRole("row", { name: /pager/ })).toContainText(/movedBlock, rare/);
  expect(await server.ask("{ webhooks { format } }")).toEqual({ webhooks: [{ format: "SLACK" }] });

  await page.getByRole("row", { name: /pager/ }).getByRole("button", { name: "Edit" }).click();
  await server.ask(
    'mutation($url: String!) { saveWebhook(name: "pager", url: $url, rules: ["rare"]) { errors { message } } }',
    { url: `${address()}/theirs` },
  );
  await page.getByRole("button", { name: "Replace webhook" }).click();
  await expect(page.getByText("someone has just changed this webhook")).toBeVisible();
  await expect(page.getByLabel("Address")).toHaveValue(`${address()}/theirs`);
});

test("a webhook for incidents is saved in Slack's format", async ({ page, open, server }) => {
  await open("/data/webhooks");
  await page.getByLabel("Name").fill("on-call");
  await page.getByLabel("Address").fill(address());
  await page.getByLabel("Events").selectOption("Incidents");
  await page.getByLabel("Format").selectOption("Slack message");
  await page.getByRole("button", { name: "Add webhook" }).click();
  await page.getByRole("button", { name: "Done" }).click();
  const { webhooks } = await server.ask<{ webhooks: object[] }>("{ webhooks { format events } }");
  expect(webhooks).toContainEqual({ format: "SLACK", events: ["INCIDENT_CLOSED", "INCIDENT_OPENED"] });
});
