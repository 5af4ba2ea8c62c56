import { daysAgo, expect, record, region, saveLiveRule, sent, test } from "./fixtures";

test.use({ store: "payments" });

const ADJUST = "mutation($list: [AdjustmentInput!]!) { adjustTransactions(adjustments: $list) { state } }";
const HOTEL = { merchant: "Harbour Hotel", card: "guest", currency: "EUR", device: "phone-71c3" };

test.beforeAll(async ({ server }) => {
  await server.ask(`mutation { saveRates(rates: [
    { currency: "EUR", rate: "1.1", from: "2020-01-01T00:00:00Z" }
    { currency: "JPY", rate: "0.0065", from: "2020-01-01T00:00:00Z" }
  ]) { changedCount } }`);
  await saveLiveRule(server, "large", "billing_amount > 500 and merchant is not None");
  await record(
    server,
    sent({ ...HOTEL, id: "stay", amount: "400", occurredAt: daysAgo(3), ip: "203.0.113.7" }),
    sent({ amount: "3291", currency: "JPY", email: "Guest@Example.com" }),
    sent({ amount: "900" }),
    sent({ amount: "5000", currency: "CHF" }),
  );
  const life = { INCREMENT: "150", REVERSAL: "100", CLEARING: "430", REFUND: "30", CHARGEBACK: "50" };
  const list = Object.entries(life).map(([kind, amount], place) => ({
    id: kind,
    transactionId: "stay",
    kind,
    amount,
    occurredAt: daysAgo(2.5 - place / 2),
  }));
  await server.ask(ADJUST, { list });
});

test("currencies are added in the store's, and a row with no rate is counted", async ({ page, open }) => {
  const stat = (label: string) =>
    region(page, "Totals").locator(`div:has(> dt:text-is("${label}")) > .value`);
  await open("/?last=7d");
  await expect(stat("Attempted")).toHaveText("$1,361.39");
  await expect(stat("Charged back")).toHaveText("$55.00");
  await expect(stat("No rate")).toHaveText(/^CHF.\d/);
  await page.getByRole("link", { name: "1 left out of the sums" }).click();
  await expect(region(page, "Transactions").locator("tbody tr")).toHaveText([/no rate/]);
  await open("/search?order=AMOUNT");
  await expect(region(page, "Transactions").locator("tbody tr")).toHaveText([
    /\$900/,
    /€400/,
    /¥3,291/,
    /CHF/,
  ]);
});

test("an increment's alert opens its payment's timeline, and a label resolves it", async ({ page, open }) => {
  await open("/alerts");
  await expect(region(page, "Queue")).toContainText("€400.00 + €150.00");
  const timeline = region(page, "Timeline");
  await expect(timeline).toContainText("€400.00 net · €50.00 charged back");
  await expect(timeline.locator("tbody tr")).toHaveText([
    /Authorisation/,
    /Increment.*Review.*\+€150/,
    /Reversal.*−€100/,
    /Clearing.*€430/,
    /Refund.*−€30/,
    /Chargeback.*€50/,
  ]);
  await expect(region(page, "Why, for the increment of €150.00")).toContainText("large");
  await page.keyboard.press("l");
  await expect(page.getByText("The queue is clear")).toBeVisible();
});

test("on a phone, a billing amount leaves the merchant's name on one line", async ({ page, open }) => {
  await page.setViewportSize({ width: 390, height: 800 });
  await open("/search?transaction=stay");
  const name = await page.locator(".headline").getByRole("link", { name: "Harbour Hotel" }).boundingBox();
  expect(name?.height).toBeLessThan(30);
});

test("the box finds an email, a range of addresses and a device", async ({ page, open }) => {
  const amounts = { "guest@example.com": "¥3,291", "203.0.113.0/24": "€400.00", "phone-71c3": "€400.00" };
  for (const [text, amount] of Object.entries(amounts)) {
    await open("/rules");
    await page.getByPlaceholder("Find anything").fill(text);
    await page.keyboard.press("Enter");
    await expect(region(page, "Transactions").locator("tbody tr")).toContainText([amount]);
    await expect(region(page, "Transactions")).toContainText("1 found");
  }
});

test("the editor points out a limit that differs from one currency to another", async ({ page, open }) => {
  await open("/rules/edit?condition=amount>700");
  await expect(page.getByText("whatever its currency")).toBeVisible();
  await open("/rules/edit?condition=billing_amount>700");
  await expect(page.getByText("Ctrl-Space lists")).toBeVisible();
});
