<!-- @component Makes the whole window a place to drop folders, to watch them, and files, to ask about them. -->
<script lang="ts">
  import { listen, TauriEvent } from "@tauri-apps/api/event";
  import { api } from "../api";
  import { attach } from "../chat/scope";
  import { attempt } from "../lib/toasts.svelte";
  import { navigation } from "../shell/navigation.svelte";
  import { status } from "../shell/state.svelte";
  import { addFolder } from "./add";

  let hovering = $state(false);

  async function drop(paths: string[]) {
    hovering = false;
    const files = [];
    for (const path of paths) {
      if (status.value?.model && (await api.is_file(path))) files.push(path);
      else if (await attempt(() => addFolder(path))) navigation.view = "folders";
    }
    await attach(files);
  }

  $effect(() => {
    const listeners = [
      listen<{ paths: string[] }>(
        TauriEvent.DRAG_ENTER,
        ({ payload }) => (hovering = payload.paths.length > 0),
      ),
      listen<{ paths: string[] }>(TauriEvent.DRAG_DROP, ({ payload }) => attempt(() => drop(payload.paths))),
      listen(TauriEvent.DRAG_LEAVE, () => (hovering = false)),
    ];
    return () => listeners.forEach(async (stop) => (await stop)());
  });
</script>

{#if hovering}<p>Drop a folder to add it, or files to ask about them</p>{/if}

<style>
  p {
    position: fixed;
    inset: 0.75rem;
    z-index: 3;
    display: grid;
    place-items: center;
    padding: 2rem;
    text-align: center;
    border: 2px dashed var(--accent);
    border-radius: var(--radius-large);
    background: var(--accent-soft);
    color: var(--accent);
    font: 520 1.75rem var(--serif);
    pointer-events: none;
  }
</style>
