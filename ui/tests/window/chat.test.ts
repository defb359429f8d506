import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import type { Chat, Conversation } from "../../src/api/generated";
import { sharedApp } from "./fixture";
import { CONTROL, named, type Page } from "./page";
import { becomes, until } from "./until";

const app = sharedApp();
let page: Page;
beforeAll(async () => void (page = await app.startWithModel()));

const STORY = "Write a very long story about a lighthouse keeper.";
const TUNING = named("Teach it how to answer");
const chats = () => page.invoke<Chat[]>("chats", { query: "" });

/** Sends a message in a new chat, and says whether its reply was seen half written. The model may be quicker than we are. */
async function catchStreaming(message: string): Promise<boolean> {
  await page.click("New chat");
  await page.replied();
  await page.submit("Message", message);
  const { streaming } = await until("the reply to begin", async () => {
    if (await page.count("[aria-busy] .prose")) return { streaming: true };
    if (await page.count(named("Regenerate"))) return { streaming: false };
  });
  return streaming;
}

async function latestMessages() {
  return (await page.invoke<Conversation>("conversation", { chat: (await chats())[0]?.id })).messages;
}

test("regenerating and editing keep the earlier versions", async () => {
  await page.ask("What is a prime number?");
  await page.click("Regenerate");
  await page.sees("2 of 2", named("Perennial"));
  await page.click("Edit message");
  await page.fill("The chat branches", "What is an even number?");
  await page.click("Send", "dialog");
  await page.sees(/even number.*2 of 2/s, named("You"));
  await page.click("Earlier version", named("You"));
  await page.sees(/prime number.*1 of 2/s, named("You"));
});

test("a rating and a correction are stored with the reply", async () => {
  await page.click("Poor reply");
  await page.has(1, `${named("Poor reply")}[aria-pressed=true]`);
  await page.click("It should have said");
  await page.fill("Your version", "One with two divisors.");
  await page.click("Save", "dialog");
  await page.sees("It should have said: One with two divisors.");
  const feedback = { rating: "down", should_have_said: "One with two divisors." };
  expect((await latestMessages())[1]?.feedback).toEqual(feedback);
});

test("chats are renamed, searched and deleted", async () => {
  await page.click("Rename chat");
  await page.submit("Title", "Arithmetic");
  await page.sees("Arithmetic", named("Chats"));
  await page.fill("Search chats", "volcano");
  await page.sees("No chat matches", named("Chats"));
  await page.fill("Search chats", "prime");
  await page.sees("Arithmetic", named("Chats"));
  await page.fill("Search chats", "");
  await page.click("Delete chat");
  await page.click("Delete", "dialog");
  await page.sees("Your chats will be listed here", named("Chats"));
  expect(await chats()).toEqual([]);
});

test("a private chat, opened from the keyboard, leaves nothing behind", async () => {
  await page.browser.keys([CONTROL, "Shift", "n"]);
  await page.sees("Not saved, remembered or learned");
  await page.ask("My locker is number 88.");
  await page.browser.keys([CONTROL, "n"]);
  await page.sees("What would you like to know?");
  await becomes("the chats", chats, []);
});

test("what a turn gave to memory and to learning is shown, and can be undone", async () => {
  await page.go("Learning");
  await page.turn("Learn from my chats", true);
  await page.go("Memory");
  await page.turn("Remember what I say", true);
  await page.go("Chat");
  await page.ask("My sister lives in Porto.");
  await page.sees("Kept for learning, and remembered: “My sister lives in Porto.”", named("You"));
  await page.click("Undo", named("You"));
  await page.loses("remembered", named("You"));
  expect((await latestMessages())[0]).toMatchObject({ learnable: false, remembered: [] });
});

test("a memory is shown beside its words, and is edited and deleted", async () => {
  await page.ask("Good morning! I am allergic to walnuts.");
  await page.go("Memory");
  await page.sees("Good morning!", `${named("Memories")} blockquote`);
  await page.isAccessible();
  await page.click("Edit memory");
  await page.fill("Memory", "I am allergic to hazelnuts.", "dialog");
  await page.click("Save", "dialog");
  await page.sees("Corrected since", named("Memories"));
  await page.fill("Search memories", "hazelnuts");
  await page.loses("walnuts", named("Memories"));
  await page.click("Delete memory");
  await page.click("Delete", "dialog");
  await page.sees("No memory matches");
});

test("the persona card is saved", async () => {
  await page.fill("Your name", "Ann");
  await page.click("Save persona");
  await page.sees("The persona is saved");
  expect(await page.invoke("persona")).toMatchObject({ user: { name: "Ann" } });
});

test("an attached file is answered from, and opened", async () => {
  const file = join(app.folder, "Tickets.txt");
  writeFileSync(file, "My seat on the ferry to Harris is number 41.\n");
  await page.click("New chat");
  await page.willPick([file]);
  await page.click("Attach files");
  await page.sees("Only Tickets.txt", `${named("Answer from")} :checked`);
  await page.ask("What is the number of my seat on the ferry?");
  await page.click("Tickets.txt", named("Sources"));
  await page.click("Open file");
  await becomes("the opened file", () => app.opened(), file);
});

test("feedback is offered for tuning, which can be stopped, and ends in a snapshot", async () => {
  const set = (key: string, value: number) => page.invoke("set_setting", { key, value });
  await page.turn("Learning", false);
  await page.go("Learning");
  await page.sees("Tuning needs", TUNING);
  const pets = ["cat", "dog", "hen", "goat", "horse", "rabbit", "parrot", "tortoise", "goose", "ferret"];
  for (const pet of pets) {
    await app.importChat(pet, [`Is a ${pet} a good pet?`, "Aye, captain."]);
    await page.click("Good reply");
    await page.has(1, `${named("Good reply")}[aria-pressed=true]`);
  }
  await page.go("Learning");
  await page.sees(/10 replies to learn from.*Takes .*minute/s, TUNING);

  // Too long to end by itself before it is stopped.
  await set("tuning.least_steps", 10_000);
  await page.click("Tune now");
  await page.has(1, `${TUNING} [role=progressbar]${named("Tuning")}`);
  await page.isAccessible();
  await page.click("Stop tuning");
  await page.sees("Stopped", TUNING);
  await page.sees("Nothing learned yet", named("In use"));

  // The gate has tests of its own; here it only has to agree.
  await set("tuning.least_steps", 14);
  for (const [budget, most] of Object.entries({ mean: 0.15, subject: 0.5, chat: 2 }))
    await set(`tuning.${budget}_budget`, most);
  await page.click("Tune now");
  await page.sees(/Tuned\s+In use/, named("Snapshot 1"));
  await page.click("Roll back", named("In use"));
  await page.sees("Nothing learned yet", named("In use"));
});

test("a reply streams in, and Stop keeps what was written", async () => {
  await page.invoke("set_setting", { key: "chat.reply_tokens", value: 4000 });
  const reply = await until("a reply to be stopped before its end", async () => {
    if (!(await catchStreaming(STORY))) return undefined;
    await page.browser.keys("Escape");
    await page.replied();
    return (await latestMessages()).find(({ notices }) => notices.some(({ kind }) => kind === "unfinished"));
  });
  expect(reply.text).not.toBe("");
  await page.sees("This reply is unfinished", named("Perennial"));
});

test("killed while it writes, it still has the chat and the message", async () => {
  await until("a reply to be under way", () => catchStreaming(`Again. ${STORY}`));
  await app.kill();
  page = await app.start();
  await page.click("Again.", named("Chats"));
  await page.sees(STORY, named("You"));
});
