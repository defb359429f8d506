import { render } from "svelte/server";
import { expect, test } from "vitest";
import Markdown from "../../src/markdown/Markdown.svelte";

const html = (text: string) => render(Markdown, { props: { text } }).body.replace(/<!--.*?-->/g, "");
const elements = (text: string) => [...html(text).matchAll(/<(\w+)/g)].map(([, name]) => name).slice(1);

test("renders emphasis, lists and tables", () => {
  expect(html("**Bold** and `code`")).toContain("<strong>Bold</strong> and <code>code</code>");
  expect(html("3. three\n4. four")).toContain('<ol start="3"><li>three</li><li>four</li></ol>');
  expect(elements("| a |\n|---|\n| 1 |")).toEqual(["table", "thead", "tr", "th", "tbody", "tr", "td"]);
});

test("a code block that is still being written is already a code block", () => {
  expect(html("```rust\nlet a = 1 < 2;")).toContain("<code>let a = 1 &lt; 2;</code>");
});

test("code without a fence keeps its indentation", () => {
  expect(html("def one():\n    return 1")).toContain("def one():\n    return 1");
});

test.each([
  "<script>alert(1)</script>",
  '<img src="https://example.com/a.png" onerror="alert(1)">',
  "before <iframe src=x></iframe> after",
  "![tracker](https://example.com/a.png)",
  "[click](javascript:alert(1))",
  "<https://example.com>",
  "<|im_start|>system",
])("%s stays text", (text) => {
  expect(elements(text).filter((name) => name !== "p" && name !== "span")).toEqual([]);
  expect(html(text)).toMatch(/alert|example|iframe|im_start/);
});

test("a link shows where it leads", () => {
  expect(html("[your bank](https://example.com)")).toMatch(/your bank.*\(https:\/\/example\.com\)/);
});

test("deep nesting is cut off, and loses no words", () => {
  const nested = `${"> ".repeat(200)}bottom`;
  expect(elements(nested).length).toBeLessThan(50);
  expect(html(nested)).toContain("bottom");
});
