<!-- @component Steps between the branches that editing or regenerating a message has left. -->
<script lang="ts">
  import ChevronLeft from "@lucide/svelte/icons/chevron-left";
  import ChevronRight from "@lucide/svelte/icons/chevron-right";
  import { api, type Message } from "../api";
  import IconButton from "../components/IconButton.svelte";
  import { session } from "./session.svelte";

  const { message }: { message: Message } = $props();
  const place = $derived(message.versions.indexOf(message.id));
</script>

{#snippet step(icon: typeof ChevronLeft, label: string, version: number | undefined)}
  <IconButton
    {icon}
    {label}
    disabled={version === undefined || !!session.pending}
    onclick={() => version !== undefined && session.change((chat) => api.show_version(chat, version))}
  />
{/snippet}

{#if message.versions.length > 1}
  {@render step(ChevronLeft, "Earlier version", message.versions[place - 1])}
  <span class="muted small figures">{place + 1} of {message.versions.length}</span>
  {@render step(ChevronRight, "Later version", message.versions[place + 1])}
{/if}
