<!-- @component Names a model that is not one of those on offer. -->
<script lang="ts">
  import { api } from "../api";
  import { attempt } from "../lib/toasts.svelte";

  let { model = $bindable(), bits = $bindable() }: { model: string; bits: number | null } = $props();

  const take = (choice: Promise<string | null>) => attempt(async () => (model = (await choice) ?? model));
</script>

<input
  class="field"
  aria-label="Hugging Face name, folder or GGUF file"
  placeholder="A Hugging Face name, a folder or a GGUF file"
  spellcheck="false"
  bind:value={model}
/>
<div class="row">
  <button type="button" class="button" onclick={() => take(api.pick_folder("Choose a model’s folder"))}>
    Folder…
  </button>
  <button type="button" class="button" onclick={() => take(api.pick_file("Choose a GGUF file", "gguf"))}>
    GGUF file…
  </button>
  <select class="field" aria-label="Precision" bind:value={bits}>
    <option value={null}>Precision by size</option>
    <option value={4}>4 bits: smallest</option>
    <option value={8}>8 bits</option>
    <option value={16}>16 bits: most exact</option>
  </select>
</div>

<style>
  .row {
    flex-wrap: wrap;
  }
  select {
    margin-inline-start: auto;
  }
</style>
