import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect } from "@playwright/test";

const PROGRAM = join(import.meta.dirname, "../../.venv/bin/swipewatch");

async function freePort(): Promise<number> {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

/** A real `swipewatch serve` on loopback, with a store of its own. */
export class Server {
  readonly key = `test-${crypto.randomUUID()}`;
  readonly folder: string;
  url = "";
  /** A free address, whose pages may call the API. */
  appUrl = "";
  /** More environment variables, for the next start. */
  settings: Record<string, string> = {};
  private process?: ChildProcess;

  constructor(name: string) {
    this.folder = mkdtempSync(join(tmpdir(), `swipewatch-${name}-`));
  }

  private spawn(args: string[], stderr: "inherit" | "ignore"): ChildProcess {
    // None of the developer's own settings may point a test at their data.
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("SWIPEWATCH_"));
    const env = {
      ...Object.fromEntries(inherited),
      SWIPEWATCH_DATA_DIR: join(this.folder, "data"),
      SWIPEWATCH_ADMIN_KEY: this.key,
      SWIPEWATCH_PRIVATE_WEBHOOKS: "true", // The tests' receiver is on loopback.
      SWIPEWATCH_CORS_ORIGINS: this.appUrl,
      ...this.settings,
    };
    return spawn(PROGRAM, args, { env, stdio: ["ignore", "ignore", stderr] });
  }

  async start(): Promise<void> {
    chmodSync(this.folder, 0o755); // Under root, PostgreSQL runs as another user.
    this.url ||= `http://127.0.0.1:${await freePort()}`;
    this.appUrl ||= `http://localhost:${await freePort()}`;
    this.process = this.spawn(["serve", "--port", new URL(this.url).port], "inherit");
    const ready = () =>
      fetch(`${this.url}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      );
    while (!(await ready())) {
      expect(this.process.exitCode, "the server's exit status").toBeNull();
      await setTimeout(100);
    }
  }

  async stop(): Promise<void> {
    if (this.process?.kill("SIGTERM")) await once(this.process, "exit");
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }

  /** Runs another command on the same store, whether or not the server is up. */
  async run(...args: string[]): Promise<number> {
    const [status] = await once(this.spawn(args, "ignore"), "exit");
    return status;
  }

  async ask<Data>(query: string, variables: object = {}): Promise<Data> {
    const response = await fetch(`${this.url}/graphql`, {
      method: "POST",
      headers: { Authorization: `Bearer ${this.key}`, "Content-Type": "application/json" },
      body: JSON.stringify({ query, variables }),
    });
    const { data, errors } = await response.json();
    expect(errors).toBeUndefined();
    return data;
  }
}
