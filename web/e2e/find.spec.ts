import type { Page } from "@playwright/test";
import { daysAgo, expect, record, region, sent, slowDown, test } from "./fixtures";

// Two cards that end in 1881, and one that ends in 4444.
const [VISA, OTHER_VISA, MASTERCARD] = ["4012888888881881", "4999000000061881", "5555555555554444"];

test.beforeAll(({ server }) =>
  record(
    server,
    sent({ id: "found-1", card: VISA, amount: "77.77", merchant: "Lantern Deli", location: "Lower Wick" }),
    ...Array.from({ length: 8 }, (_, n) =>
      sent({ card: VISA, merchant: `Lantern Stall ${n}`, type: "stall" }),
    ),
    sent({ card: OTHER_VISA, amount: "1234.5", occurredAt: daysAgo(200), merchant: "Dormant Tailor" }),
    sent({ card: MASTERCARD, amount: "77.77", notes: "invoice 20261220001", account: "ACC-7781" }),
  ),
);

async function find(page: Page, text: string) {
  await page.getByPlaceholder("Find anything").fill(text);
  await page.keyboard.press("Enter");
}

const title = (page: Page) => page.getByRole("heading", { level: 1 });
const choices = (page: Page) => page.getByRole("dialog", { name: "Which do you mean?" }).getByRole("link");

test("one box understands last digits, masked numbers, amounts and ids, and the last search wins", async ({
  page,
  open,
}) => {
  await open("/rules?tz=Asia/Tokyo");
  for (const [text, card] of Object.entries({
    "4444": "555555 •••• 4444",
    "401288 •••• 1881": "401288 •••• 1881",
    "xxxx-xxxx-xxxx-4444": "555555 •••• 4444",
    "Visa 4012 8888 8888 1881 12/27": "401288 •••• 1881",
    "499900******1881 ~abcdefghjkmnpqrs": "499900 •••• 1881",
  })) {
    await find(page, text);
    await expect(title(page), text).toHaveText(card);
  }
  for (const [text, merchant] of Object.entries({
    "1881 77.77": "Lantern Deli",
    "$1,234.50": "Dormant Tailor",
    "found-1": "Lantern Deli",
  })) {
    await find(page, text);
    await expect(region(page, "Transaction"), text).toContainText(merchant);
    await page.keyboard.press("Escape");
    await expect(page).not.toHaveURL(/transaction=/);
  }

  const release = await slowDown(page, "FindLatest");
  await find(page, "4444");
  await expect(page.getByText("Looking…")).toBeVisible();
  await find(page, VISA);
  await expect(title(page)).toHaveText("401288 •••• 1881");
  release();
  await expect(page.getByText("Looking…")).toBeHidden();
  await expect(title(page)).toHaveText("401288 •••• 1881");

  await page.getByRole("link", { name: "Swipewatch" }).click();
  await expect(page.getByLabel("Time zone")).toHaveValue("Asia/Tokyo");
});

test("the box offers a choice when several things match", async ({ page, open }) => {
  await open("/search");
  await page.getByRole("searchbox", { name: "Search" }).fill("1881");
  await page.keyboard.press("Enter");
  await expect(choices(page)).toHaveText([/401288/, /499900/, /All transactions on cards ending 1881/]);
  await choices(page).last().click();
  await expect(region(page, "Transactions")).toContainText("10 found");

  await find(page, "lantern de");
  await expect(choices(page)).toHaveText([/Lantern DeliMerchant/, /with the words "lantern de"/]);
  await page.keyboard.press("Enter");
  await expect(title(page)).toHaveText("Lantern Deli");
});

test("words are found whatever their accents and apostrophes", async ({ page, open, server }) => {
  await record(server, sent({ merchant: "Café Zoë" }), sent({ merchant: "McDonald's" }));
  await open("/search");
  for (const [text, merchant] of Object.entries({ "cafe zoe": "Café Zoë", mcdonalds: "McDonald's" })) {
    await page.getByRole("searchbox", { name: "Search" }).fill(text);
    await page.keyboard.press("Enter");
    await expect(region(page, "Transactions").locator("tbody tr")).toContainText([merchant]);
  }
});

test("a long number that no card could have is a word like any other", async ({ page, open }) => {
  await open("/search");
  await page.getByRole("searchbox", { name: "Search" }).fill("invoice 20261220001");
  await page.keyboard.press("Enter");
  await expect(region(page, "Transactions")).toContainText("1 found · $77.77");
});

test("a filter's value is completed, and a facet shows more than six", async ({ page, open }) => {
  await open("/search?type=stall");
  await expect(region(page, "Merchant").getByRole("checkbox")).toHaveCount(6);
  await region(page, "Merchant").getByRole("button", { name: "Show more" }).click();
  await expect(region(page, "Merchant").getByRole("checkbox")).toHaveCount(8);

  const dialog = page.getByRole("dialog");
  async function type(field: string, value: string) {
    await page.getByRole("button", { name: "Clear all" }).click();
    await page.getByRole("button", { name: "Filter", exact: true }).click();
    await dialog.getByRole("combobox", { name: "Field" }).selectOption(field);
    await dialog.getByLabel("Value").fill(value);
  }
  await type("Merchant", "lantern");
  await page.keyboard.press("Enter");
  await expect(dialog.getByRole("alert")).toContainText("Choose one");
  await dialog.getByRole("button", { name: "Lantern Deli" }).click();
  await expect(page).toHaveURL(/merchant=Lantern\+Deli/);
  await type("Location", "lower wi");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/location=Lower\+Wick/);
  await type("Account", "acc-77");
  await dialog.getByRole("button", { name: "ACC-7781" }).click();
  await expect(region(page, "Transactions")).toContainText("1 found · $77.77");
});

test("an empty result offers to look further back, and a merchant's link keeps the range", async ({
  page,
  open,
}) => {
  await open("/search?text=dormant");
  await expect(page.getByText("The latest that does is from")).toBeVisible();
  await page.getByRole("button", { name: "Look at all time" }).click();
  await page.getByRole("link", { name: "Dormant Tailor" }).click();
  await expect(region(page, "Totals")).toContainText("$1,234.50");

  await open("/search");
  await find(page, "1881 1234.5");
  await region(page, "Transaction").getByRole("link", { name: "Dormant Tailor" }).click();
  await expect(region(page, "Totals")).toContainText("$1,234.50");
});
