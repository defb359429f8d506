// Starts the real program, on a new home with the smallest real model, under tauri-driver.
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { remote } from "webdriverio";
import { named, Page } from "./page";
import { endGroup, freePorts } from "./processes";
import { until } from "./until";

export const TARGET = resolve(import.meta.dirname, "../../..", process.env.CARGO_TARGET_DIR ?? "target");
export const PROGRAM = process.env.PERENNIAL_DESKTOP ?? join(TARGET, "debug/perennial-desktop");
export const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** Sizes at which a few short notes give a snapshot with a measured gain, in seconds. */
export const QUICK = {
  models: { light: { name: MODEL, download_mb: 271, memory_mb: 500 } },
  byte: { preset: "tiny" },
  pool: { reach: 0.1 },
  learning: {
    rate: 2e-5,
    settle_seconds: 0.2,
    chat_wait_seconds: 86_400,
    processor_share: 1,
    on_battery: true,
  },
  gate: { block_bytes: 250, held_out_share: 0.2 },
  // Given one passage, a reply cites that passage whatever the model writes.
  retrieval: { results: 1 },
  chat: { reply_tokens: 24, cited_reply_tokens: 40 },
};

export class App {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "perennial-")));
  readonly home = join(this.folder, "home");
  readonly notes = join(this.folder, "Notes");
  readonly environment: NodeJS.ProcessEnv = {
    PERENNIAL_MODELS: join(TARGET, "models"),
    ...process.env,
    PATH: `${this.folder}${delimiter}${process.env.PATH}`,
    PERENNIAL_HOME: this.home,
    XDG_CONFIG_HOME: join(this.folder, "config"),
    XDG_DATA_HOME: join(this.folder, "data"),
    XDG_CACHE_HOME: join(this.folder, "cache"),
    GDK_BACKEND: "x11",
    NO_AT_BRIDGE: "1",
  };
  page?: Page;
  /** What the drivers and the program have written to standard error. */
  log = "";
  #driver?: ChildProcess;

  constructor(settings: object = QUICK) {
    mkdirSync(this.home);
    this.configure(settings);
    cpSync(join(import.meta.dirname, "notes"), this.notes, { recursive: true });
    writeFileSync(join(this.folder, "xdg-open"), '#!/bin/sh\nprintf %s "$1" >"$0.last"\n', { mode: 0o755 });
  }

  configure(settings: object = QUICK): void {
    writeFileSync(join(this.home, "config.yaml"), JSON.stringify(settings));
  }

  /** The last file that the desktop was asked to open. */
  opened(): string {
    return readFileSync(join(this.folder, "xdg-open.last"), "utf8");
  }

  async start(): Promise<Page> {
    const [port, nativePort] = await freePorts(2);
    const ports = ["--port", `${port}`, "--native-port", `${nativePort}`];
    // In a process group of its own, so that the native driver and the program end with it.
    this.#driver = spawn("tauri-driver", ports, {
      env: this.environment,
      stdio: ["ignore", "ignore", "pipe"],
      detached: true,
    });
    this.#driver.stderr?.on("data", (text) => (this.log += text));
    await once(this.#driver, "spawn");
    await until("the drivers to listen", async () => (await fetch(`http://127.0.0.1:${port}/status`)).ok);
    const capabilities = { "tauri:options": { application: PROGRAM }, "wdio:enforceWebDriverClassic": true };
    const browser = await remote({
      hostname: "127.0.0.1",
      port,
      capabilities,
      connectionRetryTimeout: 240_000,
      logLevel: "silent",
    });
    await browser.setTimeout({ script: 120_000 });
    const page = new Page(browser);
    // The session may begin on the blank page that comes before ours.
    await page.has(1, "main");
    return (this.page = page);
  }

  /** Skips the first run, for tests of what comes after it. */
  async startWithModel(): Promise<Page> {
    const page = await this.start();
    await page.sees("Choose a model");
    await page.invoke("init", { request: { model: MODEL } });
    await page.reload();
    await page.sees("What would you like to know?");
    return page;
  }

  /** Imports a chat whose turns alternate between the owner and the assistant, and opens it. */
  async importChat(chat: string, contents: string[]): Promise<void> {
    const role = (index: number) => (index % 2 === 0 ? "user" : "assistant");
    const turns = contents.map((content, index) => ({
      chat,
      role: role(index),
      content,
      time: 1.7e9 + index,
    }));
    const file = join(this.folder, "import.jsonl");
    writeFileSync(file, turns.map((turn) => JSON.stringify(turn)).join("\n"));
    await this.page?.go("Settings");
    await this.page?.willPick([file]);
    await this.page?.click("Import");
    await this.page?.sees(`Imported ${turns.length.toLocaleString("en")} messages`, named("Notices"));
    await this.page?.click(contents[0] ?? "", named("Chats"));
    await this.page?.sees(contents[0] ?? "", "h1");
  }

  get processGroup(): number | undefined {
    return this.#driver?.pid;
  }

  /** Ends the program without warning, as a power cut would. */
  async kill(): Promise<void> {
    const group = this.processGroup;
    this.#driver = this.page = undefined;
    if (group) await endGroup(group);
  }

  async keepScreenshot(name: string): Promise<void> {
    mkdirSync(join(TARGET, "window-tests"), { recursive: true });
    await this.page?.screenshot(join(TARGET, "window-tests", `${name.replace(/\W+/g, "-")}.png`));
  }

  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }
}
