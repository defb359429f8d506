import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import type { Settings } from "../../src/api/generated";
import { PROGRAM } from "./app";
import { sharedApp } from "./fixture";
import { CONTROL, named, type Page } from "./page";
import { thinkingModel } from "./thinker";
import { becomes, until } from "./until";

const app = sharedApp();
let page: Page;
beforeAll(async () => void (page = await app.startWithModel()));

const learning = async () => (await page.invoke<Settings>("settings")).learning;

test("a setting is stored, and a senseless one is refused with its reason", async () => {
  await page.go("Settings");
  await page.sees("Disk budget");
  await page.isAccessible();
  await page.submit("Share of the processor", "75");
  await becomes("the share", async () => (await learning()).processor_share, 0.75);
  await page.submit("Disk budget", "10,000");
  await becomes("the budget", async () => (await learning()).disk_budget_mb, 10_000);
  const { rate } = await learning();
  await page.submit("Learning rate", "7");
  await page.sees("learning.rate cannot be 7", named("Notices"));
  const shown = () => page.browser.$(`input${named("Learning rate")}`).getValue();
  await becomes("the rate", () => shown().then(Number), rate);
  await page.click("Dismiss");
});

test("markup in a reply stays text, and code gets a block that can be copied", async () => {
  const reply =
    '<img src="x" onerror="document.title=1"> ![a](https://example.com/a.png)\n\n```sh\nls -l\n```';
  await app.importChat("markup", ["Show me markup", reply]);
  await page.sees('<img src="x"', named("Perennial"));
  expect(await page.count("main img")).toBe(0);
  expect(await page.text("main pre")).toBe("ls -l");
  await page.isAccessible();
  await until("the code to be pasted", async () => {
    await page.tabTo("Copy code");
    await page.browser.keys("Enter");
    await page.fill("Message", "");
    await page.browser.keys([CONTROL, "v"]);
    return (await page.browser.$(`textarea${named("Message")}`).getValue()) === "ls -l";
  });
  await page.fill("Message", "");
});

test("by keyboard alone, a chat is found and opened, and a dialog gives the keyboard back", async () => {
  const focus = () => page.focused();
  await page.browser.keys([CONTROL, "4"]);
  await becomes("the focus", focus, "Memory");
  await page.browser.keys([CONTROL, "k"]);
  await page.browser.keys("ArrowDown");
  await becomes("the focus", focus, "Show me markup");
  await page.browser.keys("Enter");
  await becomes("the focus", focus, "Message");
  await page.tabTo("Rename chat");
  await page.browser.keys("Enter");
  await becomes("the focus", focus, "Title");
  await page.browser.keys("Escape");
  await becomes("the focus", focus, "Rename chat");
});

test("the page can run no inline script, and has no way to files that are not notes", async () => {
  const ran = await page.browser.execute(() => {
    document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }));
    return "ran" in window;
  });
  expect(ran).toBe(false);
  await expect(page.invoke("plugin:dialog|open", { options: {} })).rejects.toThrow(/not allowed/);
  const path = join(app.notes, "House/Boiler.md");
  await expect(page.invoke("open_source", { path })).rejects.toThrow(/not in a watched folder/);
  expect(statSync(join(app.home, "perennial.db")).mode & 0o077).toBe(0);
});

test("a second start hands over to the first", async () => {
  const second = spawn(PROGRAM, { env: app.environment, stdio: "ignore" });
  onTestFinished(() => void second.kill("SIGKILL"));
  expect(await once(second, "exit")).toEqual([0, null]);
});

test("chats are exported", async () => {
  await page.go("Settings");
  await page.willPick(app.folder);
  await page.click("Export");
  await page.sees("Wrote 3 files", named("Notices"));
  expect(readFileSync(join(app.folder, "chats.md"), "utf8")).toContain("Show me markup");
});

test("a backup brings a deleted chat back", async () => {
  const folder = join(app.folder, "backup");
  await page.willPick(folder);
  await page.click("Back up");
  await page.sees("The backup is in", named("Notices"));
  await page.go("Chat");
  await page.click("Delete chat");
  await page.click("Delete", "dialog");
  await page.loses("Show me markup", named("Chats"));
  await page.go("Settings");
  await page.willPick(folder);
  await page.click("Restore");
  await page.click("Restore", "dialog");
  // The window starts afresh, in a new chat.
  await page.sees("What would you like to know?");
  await page.sees("Show me markup", named("Chats"));
  await page.go("Settings");
  await page.click("Check now");
  await page.sees("Everything stored is whole");
  expect(await page.invoke("status")).toMatchObject({ writer: true });
});

test("a chat of 1,000 messages opens at its end, and more of it comes with scrolling", async () => {
  await app.importChat(
    "long",
    Array.from({ length: 1000 }, (_, index) => `Turn ${index + 1}?`),
  );
  await page.sees("Turn 1000?", "main");
  await until("the end", () =>
    page.browser.execute(() => document.querySelector("main .scroller")?.scrollTop),
  );
  const shown = await page.count("main article");
  expect(shown).toBeLessThan(100);
  await until("earlier messages", async () => {
    await page.browser.execute(() => document.querySelector("main article")?.scrollIntoView());
    return (await page.count("main article")) > shown;
  });
});

test("while the command line holds the home, the window says so, and takes over once it has ended", async () => {
  await app.kill();
  const watcher = spawn(join(dirname(PROGRAM), "perennial"), ["watch"], { env: app.environment });
  onTestFinished(() => void watcher.kill("SIGKILL"));
  await once(watcher.stdout, "data");
  page = await app.start();
  await page.sees("only private chats work", "[role=alert]");
  await page.click("New private chat");
  await page.ask("Where did I buy my wheelbarrow?");
  await page.sees("I don't know", named("Perennial"));
  watcher.kill();
  await once(watcher, "exit");
  await page.click("Try again");
  await page.loses("only private chats work");
});

test("a model of one's own is chosen as a folder, and its thinking is folded", async () => {
  await page.invoke("set_setting", { key: "chat.thinking_tokens", value: 12 });
  await page.go("Settings");
  await page.click("Another model");
  await page.isAccessible();
  await page.willPick(thinkingModel(app));
  await page.click("Folder…");
  await page.click("Use this model");
  await page.sees(/Thinker\s+In use/);
  await page.click("New chat");
  await page.ask("Write a long story about a lighthouse.");
  // The model is free to end a section before it has written anything.
  await until("a reply with a thought", async () => {
    if (await page.count(`${named("Perennial")} details:not([open])`)) return true;
    await page.click("Regenerate");
    await page.replied();
  });
  await page.click("What it thought first");
  await page.sees(/\S/, `${named("Perennial")} details[open] p`);
});

test("deleting everything returns to the first run", async () => {
  await page.go("Settings");
  await page.click("Delete everything");
  await page.click("Delete everything", "dialog");
  await page.sees("Choose a model");
  expect(await page.invoke("chats", { query: "" })).toEqual([]);
  expect(existsSync(join(app.notes, "House/Boiler.md"))).toBe(true);
});
