import { downloaded, expect, record, saveLiveRule, sent, test } from "./fixtures";

const NUMBER = "4111111111111111";

test("a search is narrowed, paged, shared, exported and drilled down to a card", async ({
  page,
  open,
  server,
}) => {
  await record(
    server,
    ...Array.from({ length: 30 }, () => sent({ merchant: "Harbour Books", card: "someone-else" })),
    sent({ merchant: "Harbour Books", card: NUMBER, amount: "731.25", status: "DECLINED" }),
    sent({ merchant: "Hill Farm", card: NUMBER, amount: "4" }),
  );
  await open("/search");
  await page.getByRole("searchbox", { name: "Search" }).fill("harb");
  await page.keyboard.press("Enter");
  const results = page.getByRole("region", { name: "Transactions" });
  const rows = results.locator("tbody tr");
  await expect(results).toContainText("31 found");
  await page.getByRole("button", { name: "Next" }).click();
  await expect(rows).toHaveCount(6);

  await page.getByRole("checkbox", { name: "Declined 1" }).click();
  await expect(rows).toHaveText([/\$731\.25/]);
  await page.reload();
  await expect(rows).toHaveText([/\$731\.25/]);

  const lines = (await downloaded(page, "CSV")).trim().split("\n");
  expect(lines.slice(1)).toEqual([expect.stringContaining("731.25")]);
  expect(await downloaded(page, "Parquet")).toMatch(/^PAR1.*PAR1$/s);

  await rows.getByRole("link", { name: "411111 •••• 1111" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("411111 •••• 1111");
  await expect(page.getByRole("region", { name: "Totals" })).toContainText(
    /Approved\$4\.00.*Attempted\$735\.25/,
  );
});

test("a typed card number opens its card and never enters the address", async ({ page, open, server }) => {
  await record(server, sent({ card: "5500000000000004" }));
  await open("/search");
  const addresses: string[] = [];
  page.on("framenavigated", (frame) => addresses.push(frame.url()));
  const box = page.getByRole("searchbox", { name: "Search" });
  await box.fill("5500 0000 0000 0012");
  await box.press("Enter");
  await expect(page.getByText("No card has this number.")).toBeVisible();
  await box.fill("5500 0000 0000 0004");
  await box.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("550000 •••• 0004");
  expect(addresses).toEqual([expect.not.stringMatching(/5500\W*0000/)]);
});

for (const merchant of ["<img src=x onerror=alert(1)>", "../50%25 off? #1 & more"]) {
  test(`a merchant named ${merchant} stays text`, async ({ page, open, server }) => {
    await saveLiveRule(server, "odd", 'type == "odd"');
    await record(
      server,
      sent({ merchant, type: "odd", notes: merchant, attributes: { [merchant]: merchant } }),
    );
    for (const path of ["/", "/alerts?rule=odd", "/search?type=odd"]) {
      await open(path);
      await expect(page.getByText(merchant).first()).toBeVisible();
      await expect(page.locator("main img")).toHaveCount(0);
    }
    await page.getByRole("link", { name: merchant }).click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(merchant);
    await expect(page.getByRole("region", { name: "Totals" })).toContainText("$10.00");
  });
}

test("dragging across a chart zooms to whole buckets of the chosen time zone", async ({
  page,
  open,
  server,
}) => {
  await record(server, sent({ merchant: "Zoom" }));
  await open("/merchant?id=Zoom&last=30d&tz=Asia/Kolkata");
  const chart = page.getByRole("img", { name: "Transactions over time" });
  await expect(chart).toBeVisible();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  await chart.hover({ position: { x: 120, y: 50 } });
  await page.mouse.down();
  await chart.hover({ position: { x: 220, y: 50 } });
  await page.mouse.up();
  await expect(page).toHaveURL(/from=[\d-]+T18%3A30%3A00.*to=[\d-]+T18%3A30%3A00/);
});

test("a BIN's page takes dates in the chosen time zone, and hands them to a filtered search", async ({
  page,
  open,
  server,
}) => {
  const swipe = (occurredAt: string, amount: string) =>
    sent({ card: "6011111111111117", occurredAt, amount });
  await record(
    server,
    swipe("2021-03-01T18:00:00Z", "1"),
    swipe("2021-03-01T19:00:00Z", "20"),
    swipe("2021-03-02T18:00:00Z", "300"),
  );
  await open("/bin?id=601111&tz=Asia/Kolkata");
  await page.getByRole("button", { name: /^Custom$|–/ }).click();
  await page.getByLabel("From", { exact: true }).fill("2021-03-02T00:00");
  await page.getByLabel("Until").fill("2021-03-01T00:00");
  await expect(page.getByRole("alert")).toHaveText("The range must end after it starts.");
  await page.getByLabel("Until").fill("2021-03-03T00:00");
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(page.getByRole("region", { name: "Totals" })).toContainText("$320.00");

  await page.getByRole("link", { name: "Filter and export" }).click();
  await page.getByRole("button", { name: "Filter", exact: true }).click();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("combobox", { name: "Field" }).selectOption("Condition");
  await dialog.getByLabel("Value").fill("ammount < 100");
  await dialog.getByRole("button", { name: "Add" }).click();
  await expect(dialog.getByRole("alert")).toContainText('did you mean "amount"?');
  await dialog.getByLabel("Value").fill("amount < 100");
  await dialog.getByRole("button", { name: "Add" }).click();
  await expect(page.getByRole("region", { name: "Transactions" })).toContainText("1 found · $20.00");
});
