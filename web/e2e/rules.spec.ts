import { confirm, expect, record, saveLiveRule, sent, test } from "./fixtures";

test("a rule is written with completion, corrected, backtested, made live and restored", async ({
  page,
  open,
  server,
}) => {
  await record(
    server,
    sent({ amount: "9000", label: "FRAUD" }),
    sent({ amount: "8000", label: "FRAUD" }),
    sent({ amount: "7500", label: "FRAUD" }),
    sent({ amount: "7100" }),
  );
  await open("/rules");
  await page.getByRole("link", { name: "New rule" }).click();
  const editor = page.getByRole("textbox", { name: "Condition" });
  await editor.fill("ammount > 7000");
  await expect(page.getByText('did you mean "amount"?')).toBeVisible();
  await expect(page.locator(".cm-lintRange-error")).toHaveText("ammount");

  await editor.clear();
  await editor.pressSequentially("amou");
  await page.getByRole("option", { name: /^amount/ }).click();
  await page.keyboard.type(" > 7000");
  await page.keyboard.press("ControlOrMeta+Enter");
  const backtest = page.getByRole("region", { name: "Backtest" });
  await expect(backtest).toContainText(/Precision75\.0%.*Fraud caught\$24\.5K.*Good stopped\$7\.1K/);
  await expect(backtest.getByRole("img", { name: "Hits by UTC day" })).toBeVisible();

  await page.getByLabel("Name").fill("very-large");
  await page.getByRole("combobox", { name: "Action" }).selectOption("Block");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("heading", { name: "very-large" })).toBeVisible();

  async function outcome() {
    const transaction = sent({ amount: "7001" });
    await record(server, transaction);
    return server.ask("query($id: ID!) { transaction(id: $id) { decision { outcome } } }", {
      id: transaction.id,
    });
  }
  expect(await outcome()).toEqual({ transaction: { decision: { outcome: "ALLOW" } } });

  const versions = page.getByRole("region", { name: "Versions" }).getByRole("listitem");
  await page.getByRole("button", { name: "Go live" }).click();
  await expect(versions).toHaveText([/v2Live/, /v1Shadow/]);
  expect(await outcome()).toEqual({ transaction: { decision: { outcome: "BLOCK" } } });

  await page.getByRole("button", { name: "Restore" }).click();
  await expect(versions).toHaveText([/v3Shadow/, /v2Live/, /v1Shadow/]);
});

test("a list is made and edited, and making it again doesn't empty it", async ({ page, open }) => {
  await open("/rules/lists");
  async function create() {
    await page.getByLabel("New list's name").fill("watch");
    await page.getByRole("button", { name: "Create" }).click();
    await expect(page.getByLabel("New list's name")).toBeEmpty();
    await expect(page.getByRole("region", { name: "lists.watch" })).toBeVisible();
  }
  await create();
  await page.getByLabel("New items").fill("Acme\n\nGlobex\n");
  await page.getByRole("button", { name: "Add" }).click();
  await page.getByRole("row", { name: /Acme/ }).getByRole("button", { name: "Remove" }).click();
  await create();
  await expect(page.getByRole("region", { name: "lists.watch" }).locator("tbody tr")).toHaveText([/Globex/]);
});

test("neither a change of mode nor a save overwrites a colleague's edit unseen", async ({
  page,
  open,
  server,
}) => {
  const colleagueSaves = (type: string) => saveLiveRule(server, "shared", `type == "${type}"`);
  const editor = page.getByRole("textbox", { name: "Condition" });
  const versions = page.getByRole("region", { name: "Versions" }).getByRole("listitem");
  await colleagueSaves("first");
  await open("/rules/edit?id=shared");
  await expect(editor).toContainText("first");

  await colleagueSaves("second");
  await page.getByRole("button", { name: "To shadow" }).click();
  await expect(editor).toContainText("second");
  await expect(versions).toHaveText([/v2Live/, /v1Live/]);

  await editor.fill('type == "mine"');
  await colleagueSaves("third");
  await page.getByRole("button", { name: "Save" }).click();
  await page.getByRole("button", { name: "Keep mine" }).click();
  await page.getByRole("button", { name: "Save" }).click();
  await expect(versions).toHaveText([/v4.*mine/, /v3.*third/, /v2/, /v1/]);
});

test("a list can be deleted once the rule that reads it is", async ({ page, open, server }) => {
  await server.ask('mutation { saveList(name: "old", items: ["a"]) { errors { message } } }');
  await saveLiveRule(server, "reads-old", "merchant in lists.old");
  await open("/rules/lists?id=old");
  await confirm(page, "Delete list");
  await expect(page.getByText("reads-old")).toBeVisible();

  await open("/rules/edit?id=reads-old");
  await confirm(page, "Delete");
  await expect(page.getByText("reads-old is deleted")).toBeVisible();
  await open("/rules/lists?id=old");
  await confirm(page, "Delete list");
  await expect(page.getByRole("region", { name: "lists.old" })).toBeHidden();
  expect(await server.ask('{ list(name: "old") { name } }')).toEqual({ list: null });
});
