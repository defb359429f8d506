import { svelte } from "@sveltejs/vite-plugin-svelte";
import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [svelte()],
  // The content security policy allows no data: URLs, so nothing is inlined.
  build: { assetsInlineLimit: 0, reportCompressedSize: false },
  test: {
    projects: [
      { extends: true, test: { name: "unit", dir: "tests/unit" } },
      {
        test: {
          name: "window",
          dir: "tests/window",
          // Each test goes on from where the last one left the window.
          bail: 1,
          fileParallelism: false,
          // Each wait has a limit of its own, and says what it waited for.
          testTimeout: 1_800_000,
          hookTimeout: 1_800_000,
        },
      },
    ],
  },
});
