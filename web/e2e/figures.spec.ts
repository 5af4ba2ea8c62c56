import { daysAgo, downloaded, errorMessage, expect, record, region, sent, test } from "./fixtures";

const several = (count: number, fields: object) => Array.from({ length: count }, () => sent(fields));
const rowsOf = (csv: string) => csv.trim().split("\n").length - 1;

test("a count, its pages and its export stay of one moment while traffic arrives", async ({
  page,
  open,
  server,
}) => {
  const merchant = "Moment Mart";
  await record(server, ...several(41, { merchant }));
  await open("/search?text=moment");
  const results = region(page, "Transactions");
  await expect(results).toContainText("41 found");

  // Some arrive late, and so fall among the rows that were counted.
  await record(server, ...several(4, { merchant, occurredAt: daysAgo(2) }), ...several(3, { merchant }));
  await page.getByRole("button", { name: "Next" }).click();
  await expect(results.locator("tbody tr")).toHaveCount(16);
  expect(rowsOf(await downloaded(page, "CSV"))).toBe(41);

  await page.getByRole("button", { name: "7 more since this was read" }).click();
  await expect(results).toContainText(/48 found.*Page 1/);
  await record(server, sent({ merchant }));
  await page.getByRole("button", { name: "Search", exact: true }).click();
  await expect(results).toContainText("49 found");
});

test("an export is refused if a colleague's label has changed what matches", async ({
  page,
  open,
  server,
}) => {
  const merchant = "Relabelled";
  await record(server, sent({ merchant, label: "FRAUD" }), sent({ merchant, id: "relabelled" }));
  await open("/search?merchant=Relabelled&label=FRAUD");
  await expect(region(page, "Transactions")).toContainText("1 found");
  await server.ask('mutation { labelTransactions(ids: ["relabelled"], label: FRAUD) { errors { code } } }');
  await page.getByRole("button", { name: "CSV" }).click();
  await expect(errorMessage(page)).toContainText("export again");
  await expect(region(page, "Transactions")).toContainText("2 found");
  expect(rowsOf(await downloaded(page, "CSV"))).toBe(2);
});

test("a card's totals and its list change together", async ({ page, open, server }) => {
  await record(server, sent({ card: "woken", occurredAt: daysAgo(3) }));
  await open("/card?id=woken&last=1h");
  await expect(page.getByText("No transactions match in this range")).toBeVisible();
  await record(server, sent({ card: "woken", amount: "31" }));
  const sign = page.getByRole("button", { name: "1 more since this was read" });
  await expect(sign).toBeVisible();
  await expect(page.getByText("$31.00")).toHaveCount(0);
  await sign.click();
  await expect(region(page, "Totals")).toContainText("$31.00");
  await expect(region(page, "Transactions")).toContainText("$31.00");
});

test("approved and attempted stand apart, and each currency's sum is written out", async ({
  page,
  open,
  server,
}) => {
  const mixed = { merchant: "Mixed Sums" };
  await record(
    server,
    sent({ ...mixed, amount: "20" }),
    ...several(3, { ...mixed, amount: "5000", status: "DECLINED" }),
    sent({ ...mixed, amount: "6000", currency: "EUR", label: "FRAUD", card: "euro-card" }),
    sent({ ...mixed, amount: "900", currency: "JPY", status: "DECLINED" }),
    sent({ merchant: "Bank Export", amount: "55", status: null }),
  );
  const stat = (label: string) =>
    region(page, "Totals").locator(`div:has(> dt:text-is("${label}")) > .value`);
  await open("/merchant?id=Mixed+Sums");
  await expect(stat("Approved")).toHaveText("$20.00 + €6,000.00");
  await expect(stat("Attempted")).toHaveText("$15,020.00 + €6,000.00 + ¥900");
  await expect(stat("Fraud loss")).toHaveText("€6,000.00");
  await open("/search?merchant=Mixed+Sums&currency=USD");
  await expect(region(page, "Transactions")).toContainText("$20.00 approved of $15,020.00 attempted");
  await open("/merchant?id=Bank+Export");
  await expect(stat("Amount")).toHaveText("$55.00");

  await open("/card?id=euro-card&last=15m");
  const plot = region(page, "Amount").locator(".u-over");
  await plot.hover({ position: { x: ((await plot.boundingBox())?.width ?? 0) - 4, y: 40 } });
  await expect(region(page, "Amount")).toContainText("Attempted€");
});
