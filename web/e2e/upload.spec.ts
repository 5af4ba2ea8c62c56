import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { createKey, doubleClick, expect, PHONE, region, test } from "./fixtures";

const NUMBER = "4111111111111111";

async function choose(page: Page, name: string, text: string) {
  const file = { name, mimeType: "text/csv", buffer: Buffer.from(text) };
  await page.getByLabel("Drop a file here").setInputFiles(file);
}

async function drop(page: Page, ...files: [name: string, text: string, times?: number][]) {
  await expect(region(page, "File")).toBeVisible();
  const dataTransfer = await page.evaluateHandle((all) => {
    const transfer = new DataTransfer();
    for (const [name, text, times = 1] of all) transfer.items.add(new File([text.repeat(times)], name));
    return transfer;
  }, files);
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

const answer = (page: Page, name: string) => page.getByRole("form", { name });
const figures = (page: Page, name: string) => region(page, name).locator(".value");

test("a dropped file is asked about, previewed, remapped and imported", async ({ page, open, server }) => {
  const addresses: string[] = [];
  page.on("request", (request) => addresses.push(request.url()));
  await open("/data/import");
  await drop(page, [
    `März ${NUMBER}.csv`,
    `id,date,amount,card,cvv,shop\nu1,01/02/2024 10:00,12.50,${NUMBER},987,<b>Zoë</b>\nu2,03/04/2024 10:00,abc,,,\nu3,05/06/2024 10:00,3,,,`,
  ]);
  await answer(page, "%d/%m/%Y").getByRole("button").click();
  await expect(figures(page, "Preview")).toHaveText(["2", "1", "0"]);
  await expect(region(page, "To be rejected")).toContainText('"abc" is not a number');
  await expect(region(page, "Mapping")).toContainText('Dropped "cvv"');

  await answer(page, "--time-zone").getByLabel("--time-zone").fill("Mars");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("--time-zone");
  await page.getByRole("button", { name: "Remove --time-zone Mars" }).click();
  await answer(page, "--time-zone").getByLabel("--time-zone").fill("Europe/Paris");
  await page.keyboard.press("Enter");
  await page.getByLabel("Fill another field").selectOption("notes");
  await page.getByLabel("Column for notes").selectOption("shop");
  const first = region(page, "First rows").getByRole("row", { name: /u1/ });
  await expect(first.locator("[data-title=notes]")).toHaveText("<b>Zoë</b>");
  await expect(first).toContainText("2024-02-01T09:00:00Z");
  await expect(first).not.toContainText(NUMBER);
  expect(await server.ask('{ transaction(id: "u1") { id } }')).toEqual({ transaction: null });

  expect((await new AxeBuilder({ page }).setLegacyMode().analyze()).violations).toEqual([]);
  await page.setViewportSize(PHONE);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.width);

  await doubleClick(page.getByRole("button", { name: "Import 2 rows" }), async () => {});
  await expect(figures(page, "Imported")).toHaveText(["2", "0", "1", "0"]);
  await page.getByRole("link", { name: "See the rejected rows" }).click();
  await expect(page.locator("mark")).toHaveText("amount abc");
  expect(addresses.join()).not.toContain(NUMBER);
});

test("an import goes on behind another page, and its undo can be forced", async ({ page, open, server }) => {
  await open("/data/import");
  await choose(page, "forced.csv", "id,date,amount\nf1,2024-03-14,1\nf2,2024-03-14,2\n");
  await page.getByRole("button", { name: "Import 2 rows" }).click();
  await expect(page.getByRole("progressbar")).toBeVisible();
  await page.getByRole("link", { name: "Imports", exact: true }).click();
  await expect(page.getByRole("row", { name: /forced.csv/ })).toContainText("Finished");

  await server.ask('mutation { labelTransactions(ids: ["f1"], label: FRAUD) { errors { code } } }');
  await page.getByRole("link", { name: "forced.csv" }).click();
  await page.getByRole("button", { name: "Undo import" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Undo import" }).click();
  await expect(page.getByText("Removed 1 row. Kept 1 row")).toBeVisible();
  await page.getByRole("button", { name: "Undo again" }).click();
  await page.getByRole("checkbox", { name: "Force" }).check();
  await page.getByRole("dialog").getByRole("button", { name: "Undo again" }).click();
  await expect(page.getByText("Removed 1 row.", { exact: true })).toBeVisible();
  expect(await server.ask('{ transaction(id: "f1") { id } }')).toEqual({ transaction: null });
});

test("what can't be imported says why", async ({ page, open, server }) => {
  await open("/data/import");
  await expect(region(page, "File")).toContainText("up to 256 MiB");
  await drop(page, ["a.csv", "a"], ["b.csv", "b"]);
  await expect(page.getByRole("alert")).toHaveText("Choose one file at a time.");
  await drop(page, ["huge.csv", "x", 256 * 2 ** 20 + 1]);
  await expect(page.getByRole("alert")).toContainText("huge.csv is over the limit of 256 MiB");
  await choose(page, "page.csv", "<html><body>Sign in</body></html>");
  await expect(page.getByRole("alert")).toContainText("page.csv is HTML");

  await page.route("**/import", (route) => route.fulfill({ status: 413, body: "<html>" }), { times: 1 });
  await page.getByRole("button", { name: "Check again" }).click();
  await expect(page.getByRole("alert")).toContainText("too large for a proxy");
  const cutShort = '{"type":"progress","rows":1,"total":9}\n{"type":"prev';
  await page.route("**/import", (route) => route.fulfill({ body: cutShort }), { times: 1 });
  await page.getByRole("button", { name: "Check again" }).click();
  await expect(page.getByRole("alert")).toContainText("The connection was lost");

  await open("/data/import", (await createKey(server, "ANALYST")).secret);
  await expect(page.getByRole("heading", { name: "Not for this key" })).toBeVisible();
  await open("/data/import");
  await expect(page.getByLabel("Drop a file here")).toBeAttached();
});
