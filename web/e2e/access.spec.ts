import type { Locator } from "@playwright/test";
import {
  confirm,
  createKey,
  doubleClick,
  errorMessage,
  expect,
  record,
  saveLiveRule,
  sent,
  test,
} from "./fixtures";

test("a link signs in and its key leaves the address", async ({ page, open, server }) => {
  const sentTo: string[] = [];
  page.on("request", (request) => sentTo.push(request.url()));
  await open("/search?status=DECLINED");
  await expect(page.getByRole("heading", { name: "Search" })).toBeVisible();
  await expect(page).toHaveURL(`${server.url}/search?status=DECLINED`);
  expect(sentTo.filter((url) => url.includes(server.key))).toEqual([]);
});

test("the form refuses a wrong key, and takes a right one", async ({ page, server }) => {
  const { name, secret } = await createKey(server, "ANALYST");
  await page.goto(server.url);
  await page.getByLabel("API key").fill("wrong");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("unknown");
  await page.getByLabel("API key").fill(secret);
  await page.keyboard.press("Enter");
  await expect(page.getByText(name)).toBeVisible();
});

test("an admin makes a key whose link signs in, and revokes it", async ({ page, open, browser }) => {
  await open("/data/keys");
  await page.getByLabel("Name").fill("night-shift");
  await doubleClick(page.getByRole("button", { name: "Create key" }), () =>
    page.getByRole("dialog").waitFor(),
  );
  await page.keyboard.press("Enter");
  const colleague = await browser.newPage();
  await colleague.goto(await page.getByLabel("A link that signs in").inputValue());
  await expect(colleague.getByText("night-shift")).toBeVisible();
  await page.getByRole("button", { name: "Done" }).click();
  await confirm(page.getByRole("row", { name: /night-shift/ }), "Revoke");
  await expect(colleague.getByRole("alert")).toContainText("revoked");
  await expect(colleague.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await colleague.close();
});

for (const role of ["VIEWER", "ANONYMOUS"]) {
  test(`${role} is offered nothing that would be refused`, async ({ page, open, server }) => {
    await saveLiveRule(server, "roles", 'type == "roles"');
    await record(
      server,
      sent({ type: "roles", merchant: "Role Shop", card: "role-card", account: "role-account" }),
    );
    const refusals: string[] = [];
    page.on("response", async (response) => {
      const body = response.url().endsWith("/graphql") ? await response.text().catch(() => "") : "";
      if (body.includes('"errors"')) refusals.push(body);
    });
    await open("/data/keys", (await createKey(server, role)).secret);
    await expect(page.getByRole("heading", { name: "Not for this key" })).toBeVisible();

    const visit = async (link: Locator) => {
      await link.click();
      await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
      await expect(
        page.getByRole("button", { name: /^(Fraud|Legitimate|Save|Go live|Dismiss|Undo|Train)\b/ }),
      ).toHaveCount(0);
    };
    for (const link of await page
      .getByRole("navigation", { name: "Sections" })
      .locator("a:not([target])")
      .all()) {
      await visit(link);
    }
    await visit(page.getByRole("link", { name: "Search" }));
    await visit(
      page
        .getByRole("row", { name: /Role Shop/ })
        .first()
        .getByRole("link")
        .first(),
    );
    await visit(page.getByRole("dialog").locator('a[href^="/account"]').first());
    expect(refusals).toEqual([]);
  });
}

test("GraphiQL opens signed in with its reports, and a panel opens its own question there", async ({
  page,
  open,
  server,
}) => {
  await record(server, sent({ merchant: "Linked", amount: "86.53" }));
  await open("/merchant?id=Linked");
  const link = page.getByRole("region", { name: "Totals" }).getByRole("link", { name: "Open in GraphiQL" });
  await page.goto(server.url + (await link.getAttribute("href")));
  await expect(page.getByRole("button", { name: "AccountProfile" })).toBeInViewport();
  await expect(page.getByText("approvedCount", { exact: true })).toBeVisible();
  await page.getByRole("button", { name: "Run operation" }).click();
  await expect(page.getByText('"86.5300"').first()).toBeVisible();
});

test("GraphiQL's own link signs in, and its first report runs", async ({ page, open, server }) => {
  await open("/graphql");
  await expect(page.getByText("Fraud committed, flagged and reported")).toBeVisible();
  await expect(page).toHaveURL(`${server.url}/graphql`);
  await page.getByRole("button", { name: "Run operation" }).click();
  await expect(page.getByText('"committed"')).toBeVisible();
});

test("nothing that GraphiQL saves, or once saved, keeps a card number", async ({ page, open, server }) => {
  await open("/");
  await expect(page.getByRole("navigation", { name: "Sections" })).toBeVisible();
  await page.evaluate(() => {
    localStorage["graphiql:favorites"] = JSON.stringify({
      favorites: [{ query: "# Old\n6011111111111117" }],
    });
  });
  const query = `query Typed($id: ID!) {
    a: card(id: "4111 1111 1111 1111 12/27") { id } b: card(id: 5500005555555559) { id } c: card(id: $id) { id }
    account(id: "12345678901") { id }
  }`;
  const variables = '{"id": "378282246310005D2712101"}';
  await page.goto(`${server.url}/graphql#${new URLSearchParams({ query, variables })}`);
  await page.getByRole("button", { name: "Run operation" }).click();
  await page.getByRole("button", { name: "Save operation" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Save" }).click();
  const saved = () => page.evaluate(() => ({ ...sessionStorage, ...localStorage }));
  const kept = expect.stringContaining("12345678901");
  await expect.poll(saved).toMatchObject({
    "graphiql:collections": kept,
    "graphiql:queries": kept,
    "graphiql:tabState": kept,
    "graphiql:favorites": expect.stringContaining("# Old"),
  });
  expect(JSON.stringify(await saved()) + page.url()).not.toMatch(/4111.1111|55000055|37828224|60111111/);
});

test("a link with a dead or garbled key says why, and the key that worked is kept", async ({
  page,
  open,
}) => {
  await open("/search", "ключ");
  await expect(page.getByRole("alert")).toContainText("a character that no key has");
  await page.getByRole("button", { name: "Sign in with another key" }).click();
  await expect(page.getByLabel("API key")).toBeVisible();

  await open("/search");
  await expect(page.getByRole("heading", { name: "Search" })).toBeVisible();
  await open("/search", "revoked-long-ago");
  await expect(page.getByRole("alert")).toContainText("revoked");
  await page.getByRole("button", { name: "Go on with the key you had" }).click();
  await expect(page.getByRole("heading", { name: "Search" })).toBeVisible();

  await page.evaluate(() => localStorage.setItem("swipewatch.key", "saved…earlier"));
  await page.reload();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("ANONYMOUS finds a merchant by name, and is told once that words can't be searched", async ({
  page,
  open,
  server,
}) => {
  await record(server, sent({ merchant: "Veiled Books" }));
  await open("/search?text=veiled", (await createKey(server, "ANONYMOUS")).secret);
  await expect(page.getByRole("alert")).toHaveCount(1);
  const box = page.getByRole("searchbox", { name: "Search" });
  await box.fill("no such words");
  await box.press("Enter");
  await expect(errorMessage(page)).toContainText("can't search by words");
  await box.fill("veiled bo");
  await box.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Veiled Books");
});

test("an INGEST key is told that it opens no page", async ({ page, open, server }) => {
  await open("/", (await createKey(server, "INGEST")).secret);
  await expect(page.getByRole("heading", { name: "Not for this key" })).toBeVisible();
});
