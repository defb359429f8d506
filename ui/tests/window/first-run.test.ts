import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { sharedApp } from "./fixture";
import type { Page } from "./page";
import { until } from "./until";

const app = sharedApp();
let page: Page;

const [KILOBYTE, WEIGHTS] = [1000, "model.safetensors"];
const offsetsAskedFor: number[] = [];

/** The least that passes the checks which come before the weights. */
const SMALL_FILES = Object.entries({
  "config.json": {
    model_type: "llama",
    hidden_size: 64,
    intermediate_size: 128,
    num_attention_heads: 1,
    num_hidden_layers: 1,
    max_position_embeddings: 512,
    rms_norm_eps: 1e-5,
    vocab_size: 2,
  },
  "tokenizer.json": {
    added_tokens: [
      {
        id: 1,
        content: "</s>",
        special: true,
        single_word: false,
        lstrip: false,
        rstrip: false,
        normalized: false,
      },
    ],
    model: { type: "WordLevel", vocab: { word: 0, "</s>": 1 }, unk_token: "word" },
  },
  "tokenizer_config.json": {
    eos_token: "</s>",
    chat_template: "{% for message in messages %}{{ message.content }}</s>{% endfor %}",
  },
}).map(([path, content]) => ({ path, content: JSON.stringify(content) }));

/** A hub whose one model has 50 MB of weights, and sends them too slowly ever to finish. */
const hub = createServer(({ url = "", headers }, response) => {
  const listed = (path: string, content: string, size = content.length) => {
    const oid = createHash("sha256").update(content).digest("hex");
    return { path, size, oid, lfs: { oid } };
  };
  const small = SMALL_FILES.map(({ path, content }) => listed(path, content));
  if (url.includes("/revision/")) return response.end(JSON.stringify({ sha: "0".repeat(40) }));
  if (url.includes("/tree/")) return response.end(JSON.stringify([...small, listed(WEIGHTS, "", 50e6)]));
  if (!url.endsWith(WEIGHTS))
    return response.end(SMALL_FILES.find(({ path }) => url.endsWith(`/${path}`))?.content);

  const offset = Number(headers.range?.match(/\d+/)?.[0] ?? 0);
  offsetsAskedFor.push(offset);
  response.writeHead(offset > 0 ? 206 : 200).write(Buffer.alloc(5000 * KILOBYTE));
  const drip = setInterval(() => response.write(Buffer.alloc(KILOBYTE)), 50);
  response.on("close", () => clearInterval(drip));
});

beforeAll(async () => {
  await once(hub.listen(0, "127.0.0.1"), "listening");
  app.environment.HF_ENDPOINT = `http://127.0.0.1:${(hub.address() as AddressInfo).port}`;
  app.environment.NO_PROXY = "127.0.0.1";
  app.environment.PERENNIAL_MODELS = join(app.folder, "models");
  app.configure({ format: 99 });
  page = await app.start();
});
afterAll(() => void hub.close());

test("a home that cannot be opened says why, and opens once that is mended", async () => {
  await page.sees("a newer Perennial", "[role=alert]");
  await page.isAccessible();
  app.configure({});
  await page.click("Try again");
  await page.sees("Choose a model");
});

test("a download shows its progress, can be cancelled, and resumes where it stopped", async () => {
  await page.click("Download and use");
  await page.sees(/\d MB of 50 MB/);
  await page.click("Cancel");
  await page.sees("Resume");
  const before = offsetsAskedFor.length;
  await page.click("Resume");
  await until("another request", () => offsetsAskedFor.length > before);
  expect(offsetsAskedFor[before]).toBeGreaterThan(0);
  expect(await page.invoke("status")).toMatchObject({ model: null });
});
