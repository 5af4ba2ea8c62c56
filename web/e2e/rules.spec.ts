import { writeFileSync } from "node:fs";
import {
  confirm,
  doubleClick,
  downloaded,
  errorMessage,
  expect,
  failOnce,
  record,
  region,
  saveLiveRule,
  sent,
  slowDown,
  test,
} from "./fixtures";

const RULE = "query($name: String!) { rule(name: $name) { version condition mode } }";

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
  await expect(backtest).toContainText(/Precision75\.0%.*Fraud caught\$24,500\.00.*Good stopped\$7,100\.00/);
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
  await expect(page.getByRole("dialog")).toContainText("The rule is live now, and will be in shadow.");
  await page.getByRole("dialog").getByRole("button", { name: "Restore" }).click();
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

test("a new rule doesn't replace one that a colleague has just given its name", async ({
  page,
  open,
  server,
}) => {
  await open("/rules/edit");
  await page.getByRole("textbox", { name: "Condition" }).fill('type == "mine"');
  await page.getByLabel("Name").fill("taken");
  const release = await slowDown(page, "SaveRule");
  await page.getByRole("button", { name: "Save" }).click();
  await saveLiveRule(server, "taken", 'type == "theirs"');
  release();
  await expect(page.getByText("Another rule has this name")).toBeVisible();
  await expect(page.getByRole("textbox", { name: "Condition" })).toContainText("mine");
  expect(await server.ask(RULE, { name: "taken" })).toEqual({
    rule: { version: 1, condition: 'type == "theirs"', mode: "LIVE" },
  });
});

test("text that comes back from the address doesn't revert a colleague's edit", async ({
  page,
  open,
  server,
  colleague,
}) => {
  const editor = (each: typeof page) => each.getByRole("textbox", { name: "Condition" });
  async function colleagueSaves(type: string) {
    await editor(colleague.page).fill(`type == "${type}"`);
    await colleague.page.getByRole("button", { name: "Save" }).click();
    await expect(region(colleague.page, "Versions")).toContainText(type);
  }
  await saveLiveRule(server, "reloaded", 'type == "first"');
  await Promise.all([open("/rules/edit?id=reloaded"), colleague.open("/rules/edit?id=reloaded")]);

  await page.getByRole("button", { name: "Backtest" }).click();
  await colleagueSaves("second");
  await page.reload();
  await expect(editor(page)).toContainText("second");
  await expect(region(page, "Backtest")).toContainText("Hits");

  await editor(page).fill('account == "12345678901"');
  await page.getByRole("button", { name: "Backtest" }).click();
  await colleagueSaves("third");
  await page.reload();
  await expect(editor(page)).toHaveText('account == "12345678901"');
  await expect(page.getByText(`${colleague.name} saved v3 after you began`)).toBeVisible();
  await page.getByRole("button", { name: "Save" }).click();
  await expect(errorMessage(page)).toBeVisible();
  expect(await server.ask(RULE, { name: "reloaded" })).toMatchObject({ rule: { version: 3 } });
});

test("one's own change of mode is no colleague's edit, and a double click does one thing", async ({
  page,
  open,
  server,
}) => {
  await saveLiveRule(server, "doubled", 'type == "first"');
  await open("/rules/edit?id=doubled");
  const versions = region(page, "Versions").getByRole("listitem");
  const save = page.getByRole("button", { name: "Save" });
  await page.getByRole("textbox", { name: "Condition" }).fill('type == "second"');
  await doubleClick(page.getByRole("button", { name: "To shadow" }), () => expect(versions).toHaveCount(2));

  await failOnce(page, "SaveRule");
  await save.click();
  await expect(errorMessage(page)).toContainText("unavailable");
  await expect(page.getByText("after you began")).toBeHidden();
  await expect(page.getByText("Reconnecting")).toBeHidden();
  await doubleClick(save, () => expect(versions).toHaveCount(3));
  await expect(save).toBeDisabled();
  expect(await server.ask(RULE, { name: "doubled" })).toEqual({
    rule: { version: 3, condition: 'type == "second"', mode: "SHADOW" },
  });
});

test("a double click removes one item of a list", async ({ page, open, server }) => {
  await server.ask('mutation { saveList(name: "three", items: ["a", "b", "c"]) { errors { code } } }');
  await open("/rules/lists?id=three");
  const rows = region(page, "lists.three").locator("tbody tr");
  await doubleClick(rows.first().getByRole("button"), () => expect(rows).toHaveCount(2));
  await page.getByLabel("New items").fill("d");
  await page.getByRole("button", { name: "Add" }).click();
  await expect(rows).toHaveText([/^b/, /^c/, /^d/]);
});

test("a backtest pressed again sees what has arrived, and keeps a card number out of the address", async ({
  page,
  open,
  server,
}) => {
  await open("/rules/edit");
  await page.getByRole("textbox", { name: "Condition" }).fill('card == "4000 0566 5566 5556"');
  await page.getByRole("button", { name: "Backtest" }).click();
  await expect(region(page, "Backtest")).toContainText("Hits0");
  await record(server, sent({ card: "4000056655665556" }));
  await page.getByRole("button", { name: "Backtest" }).click();
  await expect(region(page, "Backtest")).toContainText("Hits1");
  await expect(page).toHaveURL(`${server.url}/rules/edit`);
});

test("a restore is refused if a colleague saves while it asks", async ({ page, open, server }) => {
  const colleagueSaves = (type: string) => saveLiveRule(server, "restored", `type == "${type}"`);
  await colleagueSaves("first");
  await colleagueSaves("second");
  await open("/rules/edit?id=restored");
  await page.getByRole("button", { name: "Restore" }).click();
  await colleagueSaves("third");
  await page.getByRole("dialog").getByRole("button", { name: "Restore" }).click();
  await expect(errorMessage(page)).toContainText("version 3");
  await expect(page.getByRole("textbox", { name: "Condition" })).toContainText("third");
});

test("the exported file is one that the command applies", async ({ page, open, server }, info) => {
  await saveLiveRule(server, "exported", 'type == "exported"');
  await open("/rules");
  const text = await downloaded(page, "Export as YAML");
  writeFileSync(info.outputPath("rules.yaml"), text.replace('type == "exported"', 'type == "edited in git"'));
  expect(await server.run("rules", "apply", info.outputPath("rules.yaml"), "--others", "keep")).toBe(0);
  await expect(page.getByText('type == "edited in git"')).toBeVisible();
});

test("a rule that blocks with no alert keeps its description and response code", async ({
  page,
  open,
  server,
}) => {
  await open("/rules/edit");
  await page.getByRole("textbox", { name: "Condition" }).fill('mcc in ["7800-7802"]');
  await page.getByLabel("Name").fill("no-lotteries");
  await page.getByLabel("Description").fill("The agreement excludes them.");
  await page.getByLabel("Response code").fill("57");
  await page.getByRole("combobox", { name: "Action" }).selectOption("Block, with no alert");
  await page.getByRole("combobox", { name: "Mode" }).selectOption("Live");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(region(page, "Versions")).toContainText(/code 57, no alert.*The agreement excludes them/);
  await expect(page.getByRole("button", { name: "Save" })).toBeDisabled();

  const transaction = sent({ category: "7801" });
  await record(server, transaction);
  const query = "query($id: ID!) { transaction(id: $id) { alert { id } decision { outcome responseCode } } }";
  expect(await server.ask(query, { id: transaction.id })).toEqual({
    transaction: { alert: null, decision: { outcome: "BLOCK", responseCode: "57" } },
  });
});

test("what is typed during a slow save stays, and is saved next", async ({ page, open, server }) => {
  await saveLiveRule(server, "slow", "amount > 900001");
  await open("/rules/edit?id=slow");
  const editor = page.getByRole("textbox", { name: "Condition" });
  const save = page.getByRole("button", { name: "Save", exact: true });
  await editor.fill("amount > 900002");
  const release = await slowDown(page, "SaveRule");
  await save.click();
  await editor.fill("amount > 900003");
  release();
  await expect(page.getByText("slow is saved")).toBeVisible();
  await expect(editor).toHaveText("amount > 900003");
  await save.click();
  await expect
    .poll(() => server.ask(RULE, { name: "slow" }))
    .toEqual({ rule: { version: 3, condition: "amount > 900003", mode: "LIVE" } });
});

test("a message is shown even if it comes as the last one fades", async ({ page, open, server }) => {
  await saveLiveRule(server, "fading", "amount > 900001");
  await page.clock.install();
  await open("/rules/edit?id=fading");
  await page.getByRole("button", { name: "To shadow" }).click();
  await expect(page.getByText("fading is now in shadow")).toBeVisible();
  const release = await slowDown(page, "SetRuleMode");
  await page.getByRole("button", { name: "Go live" }).click();
  await page.mouse.move(0, 0);
  await page.clock.pauseAt(await page.evaluate(() => Date.now() + 500));
  while (!(await page.locator("[data-sonner-toast][data-removed=true]").count()))
    await page.clock.runFor(100);
  const replied = page.waitForResponse((reply) => /SetRuleMode/.test(reply.request().postData() ?? ""));
  release();
  await (await replied).finished();
  await expect(page.getByRole("button", { name: "To shadow" })).toBeVisible();
  await page.clock.runFor(1000);
  await expect(page.getByText("fading is now live")).toBeVisible();
});
