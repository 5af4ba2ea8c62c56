import { expect, RECORD, record, region, saveLiveRule, sent, test } from "./fixtures";

const VERDICT = "query($id: ID!) { transaction(id: $id) { label alert { state note } } }";

test("an alert arrives live, says why, and one keystroke labels it and moves on", async ({
  page,
  open,
  server,
}) => {
  await saveLiveRule(server, "burst", 'type == "burst" and count(by=card, over="10m") > 1');
  await open("/alerts?rule=burst");
  await expect(page.getByText("The queue is clear")).toBeVisible();

  const swipe = (id: string) => sent({ id, merchant: `Shop ${id}`, card: "burst-card", type: "burst" });
  await record(server, swipe("a"), swipe("b"));
  const shown = page.getByRole("region", { name: "Transaction" });
  await expect(shown).toContainText("Shop b");
  await expect(page.getByRole("region", { name: "Why" })).toContainText(/count\(by=card, over="10m"\)\s*2/);
  await expect(page.getByRole("region", { name: "This card" })).toContainText("Shop a");

  await record(server, swipe("c"));
  const queue = page.getByRole("region", { name: "Queue" }).getByRole("listitem");
  await expect(queue).toContainText(["Shop c", "Shop b"]);
  await expect(shown).toContainText("Shop b");

  await page.getByLabel("Note").fill("called the cardholder");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("button", { name: "Legitimate" })).toBeEnabled();
  await page.keyboard.press("Control+l"); // The browser's own shortcut is no verdict.
  await page.keyboard.press("f");
  await expect(shown).toContainText("Shop c");
  await expect(queue).toHaveCount(1);
  expect(await server.ask(VERDICT, { id: "b" })).toEqual({
    transaction: { label: "FRAUD", alert: { state: "RESOLVED", note: "called the cardholder" } },
  });

  await expect(page.getByRole("button", { name: "Legitimate" })).toBeEnabled();
  await page.keyboard.press("u");
  await expect(queue).toHaveCount(2);
  expect(await server.ask(VERDICT, { id: "b" })).toMatchObject({ transaction: { label: null } });
  await expect(page.getByLabel("Note")).toHaveValue("called the cardholder");
});

test("on a phone, a tap opens an alert and another labels it", async ({ page, open, server }) => {
  await saveLiveRule(server, "phone", 'type == "phone"');
  await record(server, sent({ id: "phoned", merchant: "Phone Shop", type: "phone" }));
  await page.setViewportSize({ width: 390, height: 800 });
  await open("/alerts?rule=phone");
  await page.getByRole("link", { name: /Phone Shop/ }).click();
  await expect(page.getByRole("button", { name: "Legitimate" })).toBeInViewport();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  await page.getByRole("button", { name: "Legitimate" }).click();
  await expect(page.getByText("The queue is clear")).toBeVisible();
  expect(await server.ask(VERDICT, { id: "phoned" })).toMatchObject({ transaction: { label: "LEGITIMATE" } });
});

test("a rule's flood is counted and dismissed, but not what arrives meanwhile, and a key pressed in that dialog labels nothing", async ({
  page,
  open,
  server,
}) => {
  await saveLiveRule(server, "flood", 'type == "flood"');
  await record(server, sent({ type: "flood" }), sent({ id: "flooded", type: "flood" }));
  await open("/alerts?rule=flood");
  await expect(page.getByRole("button", { name: "Legitimate" })).toBeEnabled();
  await page.getByRole("button", { name: "Dismiss all" }).click();
  await expect(page.getByRole("dialog")).toContainText("2 open alerts");
  await page.keyboard.press("f");
  await record(server, sent({ merchant: "Latecomer", type: "flood" }));
  await page.getByRole("dialog").getByRole("button", { name: "Dismiss all" }).click();
  await expect(page.getByText("Dismissed 2 alerts")).toBeVisible();
  await expect(region(page, "Queue").getByRole("listitem")).toHaveText([/Latecomer/]);
  await expect(region(page, "Transaction")).toContainText("Latecomer");
  await page.keyboard.type("gs");
  await expect(page.getByRole("heading", { name: "Search" })).toBeVisible();
});

test("no alert is missed or repeated across a server restart", async ({ page, open, server }) => {
  const swipe = (merchant: string) => sent({ merchant, type: "restart" });
  await saveLiveRule(server, "restart", 'type == "restart"');
  await open("/alerts?rule=restart");
  await expect(page.getByText("The queue is clear")).toBeVisible();
  // With the list never read again, only the stream's cursor can bring what follows.
  await page.route("**/graphql", (route) =>
    route.request().postData()?.includes("query Alerts") ? null : route.continue(),
  );

  const queue = page.getByRole("region", { name: "Queue" }).getByRole("listitem");
  await record(server, swipe("Before"));
  await expect(queue).toContainText(["Before"]);

  await server.stop();
  await expect(page.getByText("Reconnecting")).toBeVisible();
  expect(await server.run("query", RECORD, "--variables", JSON.stringify({ list: [swipe("During")] }))).toBe(
    0,
  );
  await server.start();
  await record(server, swipe("After"));

  await expect(queue).toHaveText([/After/, /During/, /Before/]);
  await expect(page.getByText("Reconnecting")).toBeHidden();
});

test("J and K go from page to page", async ({ page, open, server }) => {
  await saveLiveRule(server, "long", 'type == "long"');
  await record(server, ...Array.from({ length: 52 }, (_, n) => sent({ id: `long-${n}`, type: "long" })));
  await open("/alerts?rule=long&id=long-2");
  await expect(region(page, "Queue").getByRole("listitem")).toHaveCount(50);
  await page.keyboard.press("j");
  await expect(region(page, "Transaction")).toContainText("long-1");
  await expect(region(page, "Queue")).toContainText("Page 2");
  await page.keyboard.press("k");
  await expect(region(page, "Transaction")).toContainText("long-2");
  await expect(region(page, "Queue")).toContainText("Page 1");
});
