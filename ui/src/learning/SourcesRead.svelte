<!-- @component The notes and chats that one snapshot read, each with a way to forget it. -->
<script lang="ts">
  import Eraser from "@lucide/svelte/icons/eraser";
  import { session } from "../chat/session.svelte";
  import IconButton from "../components/IconButton.svelte";
  import { bytes } from "../lib/format";
  import { forgetChat, forgetPath } from "./forget";
  import { chatOf, originName, sourcesInWords, type Snapshot } from "./history";

  const { snapshot }: { snapshot: Snapshot } = $props();
  let open = $state(false);

  function nameOf(origin: string): string {
    return session.list.value?.find(({ id }) => id === chatOf(origin))?.title ?? originName(origin);
  }

  function forget(origin: string) {
    const chat = chatOf(origin);
    return chat ? forgetChat(chat, nameOf(origin)) : forgetPath(origin);
  }
</script>

<details class="small" bind:open>
  <summary class="muted">Read {bytes(snapshot.bytes)} from {sourcesInWords(snapshot.sources)}</summary>
  {#if open}
    <ul>
      {#each snapshot.sources as origin (origin)}
        <li class="row">
          <IconButton icon={Eraser} label="Forget {nameOf(origin)}" onclick={() => forget(origin)} />
          <span class="truncate" title={origin}>{nameOf(origin)}</span>
        </li>
      {/each}
    </ul>
  {/if}
</details>

<style>
  summary {
    width: fit-content;
    padding-block: 0.125rem;
  }
  ul {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(11rem, 1fr));
    column-gap: 1rem;
    padding-inline-start: 0.375rem;
  }
  li {
    gap: 0.125rem;
  }
</style>
