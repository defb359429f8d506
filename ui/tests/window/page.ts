// Drives the window as a person would: by the words on it. Every step waits for its condition, not for a time.
import axe from "axe-core";
import { randomUUID } from "node:crypto";
import { becomes, until } from "./until";

const ENTER = "\uE007";
export const CONTROL = "\uE009";
/** Control-A and Backspace; WebDriver's own clearing raises no input event. */
const CLEAR = `${CONTROL}a\uE000\uE003`;

/** Selects by accessible name. */
export const named = (name: string) => `[aria-label="${name}"]`;

/** The start of a control's name, or several that it may have. */
type Name = string | string[];

const NAME_OF = `const nameOf = (element) => element.ariaLabel ?? (element.labels?.[0] ?? element).innerText.trim();`;

/** Sets `found` to the last enabled control of that name. */
const FIND = `${NAME_OF}
  const [names, selector] = arguments;
  const found = [...document.querySelectorAll(selector)].findLast((element) =>
    !(element.control ?? element).matches(":disabled") && names.some((name) => nameOf(element).startsWith(name)));`;

/** One step of the page's, since WebDriver aims first and clicks later, and misses what has moved in between. */
const CLICK = `${FIND}
  if (!found) return false;
  found.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true }));
  const reachable = ["nearest", "center"].some((block) => {
    found.scrollIntoView({ block });
    const { x, y, width, height } = found.getBoundingClientRect();
    return found.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
  if (reachable) {
    found.focus();
    found.click();
  }
  return reachable;`;

export class Page {
  constructor(readonly browser: WebdriverIO.Browser) {}

  text(within = "body"): Promise<string> {
    return this.browser.execute(
      (scope) =>
        [...document.querySelectorAll<HTMLElement>(scope)].map(({ innerText }) => innerText).join("\n"),
      within,
    );
  }

  count(selector: string): Promise<number> {
    return this.browser.execute((scope) => document.querySelectorAll(scope).length, selector);
  }

  async sees(words: string | RegExp, within = "body"): Promise<void> {
    await until(`"${words}" in ${within}`, async () => holds(await this.text(within), words));
  }

  async loses(words: string | RegExp, within = "body"): Promise<void> {
    await until(`"${words}" to leave ${within}`, async () => !holds(await this.text(within), words));
  }

  async has(count: number, selector: string): Promise<void> {
    await becomes(selector, () => this.count(selector), count);
  }

  /** Clicks the last enabled control of that name, once nothing covers it. */
  async click(name: Name, within = "body"): Promise<void> {
    const sought = [[name].flat(), `${within} :is(button, summary, label)`];
    await until(`a usable "${name}" in ${within}`, () => this.browser.executeScript(CLICK, sought));
  }

  /** Types into a field with real key presses, and gives WebDriver's name for it. */
  fill(name: string, text: string, within = "body"): Promise<string> {
    const sought = [[name], `${within} :is(input, textarea)`];
    return until(`"${name}" in ${within} to take "${text}"`, async () => {
      const found = await this.browser.executeScript(`${FIND} return found;`, sought);
      const [field] = Object.values<string>(found ?? {});
      if (!field) return undefined;
      await this.browser.elementSendKeys(field, CLEAR);
      if (text) await this.browser.elementSendKeys(field, text);
      return (await this.browser.getElementProperty(field, "value")) === text ? field : undefined;
    });
  }

  async submit(name: string, text: string, within = "body"): Promise<void> {
    await this.browser.elementSendKeys(await this.fill(name, text, within), ENTER);
  }

  async go(view: string): Promise<void> {
    await this.click(view, "nav");
    await this.sees(view, "nav [aria-current]");
  }

  async isOn(label: string): Promise<boolean> {
    const toggle = `[role=switch]${named(label)}`;
    await this.has(1, toggle);
    return (await this.count(`${toggle}[aria-checked=true]`)) > 0;
  }

  async turn(label: string, on: boolean): Promise<void> {
    const toggle = `[role=switch]${named(label)}`;
    await until(`the switch "${label}"`, () =>
      this.browser.executeScript(CLICK, [[label], `${toggle}[aria-checked=${!on}]`]),
    );
    await this.has(1, `${toggle}[aria-checked=${on}]`);
  }

  /** Sends a message and waits for the whole reply. */
  async ask(message: string): Promise<void> {
    await this.replied();
    await this.submit("Message", message);
    await this.sees(message, named("You"));
    await this.replied();
  }

  replied(): Promise<void> {
    return this.has(0, named("Stop"));
  }

  /** The name of what has the keyboard. */
  focused(): Promise<string> {
    const script = `${NAME_OF} return document.activeElement === document.body ? "" : nameOf(document.activeElement);`;
    return this.browser.executeScript(script, []);
  }

  /** Presses Tab until the control of that name has the keyboard. */
  async tabTo(name: string): Promise<void> {
    await until(`Tab to reach "${name}"`, async () => {
      if ((await this.focused()) === name) return true;
      await this.browser.keys("Tab");
    });
  }

  /** Answers the next of the desktop's file dialogs, which WebDriver cannot reach. */
  async willPick(answer: string | string[]): Promise<void> {
    const script = `const [answer] = arguments, fetch = window.fetch;
      window.fetch = async (address, request) => {
        if (!address.includes("/pick_")) return fetch(address, request);
        window.fetch = fetch;
        return Response.json(answer, { headers: { "Tauri-Response": "ok" } });
      };`;
    await this.browser.executeScript(script, [answer]);
  }

  /** Calls a command directly, to prepare a test or to read what was stored. */
  async invoke<T>(command: string, parameters: object = {}): Promise<T> {
    // Started once and asked after many times, since WebDriver gives up on a long request and sends it again.
    const script = `const [id, command, parameters, done] = arguments;
      window[id] ??= window.__TAURI_INTERNALS__.invoke(command, parameters).then((value) => ({ value }), (problem) => ({ problem }));
      Promise.race([window[id], new Promise((later) => setTimeout(later, 5000, null))]).then(done);`;
    const call = [randomUUID(), command, parameters];
    const outcome = await until(`${command} to end`, () => this.browser.executeAsyncScript(script, call));
    if (outcome.problem) throw new Error(outcome.problem.message ?? outcome.problem);
    return outcome.value;
  }

  reload(): Promise<void> {
    return this.browser.refresh();
  }

  /** Fails with what axe finds wrong for a screen reader, a keyboard or weak eyes, unless that passes by itself. */
  async isAccessible(): Promise<void> {
    if (await this.browser.execute(() => !("axe" in window)))
      await this.browser.executeScript(axe.source, []);
    const script = `axe.run({ preload: false }).then(({ violations }) =>
      violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => id + ": " + html)), String).then(arguments[0])`;
    await becomes("axe's findings", () => this.browser.executeAsyncScript(script, []), []);
  }

  async screenshot(path: string): Promise<void> {
    await this.browser.executeAsyncScript(
      "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))",
      [],
    );
    await this.browser.saveScreenshot(path);
  }
}

function holds(text: string, words: string | RegExp): boolean {
  return typeof words === "string" ? text.includes(words) : words.test(text);
}
