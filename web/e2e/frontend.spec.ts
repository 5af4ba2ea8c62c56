import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { WebSocketRoute } from "@playwright/test";
import { createServer } from "vite";
import { createKey, expect, record, saveLiveRule, sent, test } from "./fixtures";

const MANUAL = readFileSync(join(import.meta.dirname, "../../docs/frontend.md"), "utf8");
const CODE = Array.from(MANUAL.matchAll(/```js\n(.*?)```/gs), ([, block]) => block).join("\n");

test("the manual's app shows each alert once, across a lost connection", async ({ page, server }, info) => {
  const write = (name: string, content: string) => writeFileSync(info.outputPath(name), content);
  write("index.html", '<script type="module" src="/main.js"></script>');
  write("main.js", CODE.replace("http://127.0.0.1:8000", server.url));
  write(".env.development.local", `VITE_SWIPEWATCH_KEY=${(await createKey(server, "VIEWER")).secret}`);
  const vite = await createServer({
    root: info.outputDir,
    cacheDir: info.outputPath("cache"),
    configFile: false,
    server: { port: Number(new URL(server.appUrl).port) },
  });
  const sockets: WebSocketRoute[] = [];
  await page.routeWebSocket(/\/graphql$/, (socket) => sockets.push(socket.connectToServer()));
  const raise = (id: string) => record(server, sent({ id, merchant: "app" }));
  const lines = page.getByText(/^app-/);
  try {
    await vite.listen();
    await saveLiveRule(server, "app", 'merchant == "app"');
    await raise("app-listed");
    await page.goto(server.appUrl);
    await expect(lines).toHaveText(["app-listed: 10.0000 USD"]);
    await raise("app-streamed");
    await expect(lines).toHaveCount(2);

    await sockets[0]?.close();
    await raise("app-missed");
    await expect(lines).toHaveText([/^app-missed/, /^app-streamed/, /^app-listed/]);
    expect(sockets).toHaveLength(2);
  } finally {
    await vite.close();
  }
});
