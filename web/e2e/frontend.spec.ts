import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { WebSocketRoute } from "@playwright/test";
import { createServer } from "vite";
import { createKey, expect, record, saveLiveRule, sent, test } from "./fixtures";

const MANUAL = readFileSync(join(import.meta.dirname, "../../docs/frontend.md"), "utf8");

/** The manual's blocks of code that begin with this file's name. */
function code(name: string): string {
  const blocks = Array.from(MANUAL.matchAll(/```js\n(.*?)```/gs), ([, block]) => block ?? "");
  return blocks.filter((block) => block.startsWith(`// ${name}`)).join("\n");
}

test("the manual's app shows one account, and each alert once, as tokens expire", async ({
  page,
  server,
}, info) => {
  const write = (name: string, content: string) =>
    writeFileSync(info.outputPath(name), content.replace("http://127.0.0.1:8000", server.url));
  write("index.html", '<script type="module" src="/main.js"></script>');
  write("main.js", code("main.js"));
  write("vite.config.js", code("vite.config.js").replace("reveal: []", 'reveal: [OUTCOMES], lifetime: "5s"'));
  process.env.SWIPEWATCH_KEY = (await createKey(server, "VIEWER")).secret;
  const vite = await createServer({
    root: info.outputDir,
    cacheDir: info.outputPath("cache"),
    server: { port: Number(new URL(server.appUrl).port) },
  });
  const sockets: WebSocketRoute[] = [];
  await page.routeWebSocket(/\/graphql$/, (socket) => sockets.push(socket.connectToServer()));
  const pay = (id: string) =>
    record(
      server,
      sent({ id, merchant: "app", account: "1042" }),
      sent({ merchant: "app", account: "1043" }),
    );
  const questions = page.getByText(/^Was this you/);
  try {
    await vite.listen();
    await saveLiveRule(server, "app", 'merchant == "app"');
    await pay("app-listed");
    await page.goto(server.appUrl);
    await expect(page.getByRole("main")).toHaveText("Spent: 10 USDapp: 10 USD");
    await expect(questions).toHaveText(["Was this you? app-listed: 10 USD"]);
    await pay("app-streamed");
    await expect(questions).toHaveCount(2);

    await sockets.at(-1)?.close();
    await pay("app-missed");
    await expect(questions).toHaveCount(3);

    const opened = sockets.length;
    await expect.poll(() => sockets.length, "the token expires").toBeGreaterThan(opened);
    await pay("app-renewed");
    await expect(questions).toHaveText([/app-renewed/, /app-missed/, /app-streamed/, /app-listed/]);
    await expect(page.getByRole("heading")).toHaveText("Spent: 40 USD");
  } finally {
    await vite.close();
  }
});
