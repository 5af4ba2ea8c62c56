import { expect, record, region, sent, test } from "./fixtures";

// Its newest transaction is long past, so its ranges end with that day.
test.use({ store: "past", timezoneId: "America/Los_Angeles" });

test.beforeAll(async ({ server }) => {
  const at = (occurredAt: string, fields = {}) => sent({ occurredAt, account: "ada", ...fields });
  const daily = Array.from({ length: 75 }, (_, n) => new Date(Date.UTC(2023, 5, 1 + n)).toISOString());
  await record(
    server,
    at("2024-03-08T23:30:00-08:00", { amount: "1" }),
    at("2024-03-09T00:30:00-08:00", { amount: "20" }),
    at("2024-03-15T23:30:00-07:00", { amount: "300" }),
    at("2001-01-01T12:00:00Z", { card: "with-stray" }),
    ...["steady", "with-stray"].flatMap((card) => daily.map((time) => at(time, { card }))),
  );
  await server.ask(`mutation { saveRecurringPayments(payments: [
    { id: "gym", account: "ada", amount: "9", start: "2023-03-01T00:00:00Z" }]) { changedCount } }`);
});

test("a range that is written as days covers those days in the page's zone", async ({ page, open }) => {
  await open("/search?last=7d");
  await expect(page.getByRole("button", { name: "Mar 9 – 15, 2024" })).toBeVisible();
  await expect(region(page, "Transactions")).toContainText("2 found · $320.00");
  await open("/search?from=2024-03-09T00:00:00Z&to=2024-03-16T00:00:00Z");
  await expect(page.getByRole("button", { name: /Mar 8.*16:00.*Mar 15.*17:00/ })).toBeVisible();
});

test("a range across a clock change is the one that was asked for, or is refused", async ({ page, open }) => {
  await open("/search?from=2023-11-05T08:30:00Z&to=2023-11-05T09:15:00Z"); // From 01:30 to the second 01:15.
  const picker = page.getByRole("button", { name: /Nov 5/ });
  await picker.click();
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(page).toHaveURL(/from=2023-11-05T08%3A30.*to=2023-11-05T09%3A15/);

  await picker.click();
  await page.getByLabel("From", { exact: true }).fill("2024-03-10T02:30");
  await page.getByLabel("Until").fill("2024-03-10T03:15");
  await expect(page.getByRole("alert")).toHaveText(
    "The clocks in America/Los_Angeles skipped 02:30 on that day.",
  );
  await expect(page.getByRole("button", { name: "Apply" })).toBeDisabled();

  await open("/search?from=2024-03-10T10:30:00Z&to=2024-03-10T10:15:00Z");
  await expect(page.getByRole("alert")).toContainText("make no range");
});

test("a recurring payment's date is the same in every zone", async ({ page, open }) => {
  await open("/account?id=ada&tz=America/New_York");
  await expect(region(page, "Recurring payments").locator("time")).toHaveText("Mar 1, 2023");
});

test("one old row, of the store's or the card's own, leaves a card's chart by the day", async ({
  page,
  open,
}) => {
  await open("/card?id=steady");
  await expect(region(page, "Volume")).toContainText("by day");
  await open("/card?id=with-stray");
  await expect(region(page, "Volume")).toContainText("by day · 1 much older not drawn");
  await expect(region(page, "Totals")).toContainText("Transactions76");
});
