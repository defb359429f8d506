<script lang="ts">
  import Pencil from "@lucide/svelte/icons/pencil";
  import { api, type Message } from "../api";
  import CopyButton from "../components/CopyButton.svelte";
  import IconButton from "../components/IconButton.svelte";
  import TextDialog from "../components/TextDialog.svelte";
  import Bubble from "./Bubble.svelte";
  import { session } from "./session.svelte";
  import Versions from "./Versions.svelte";

  const { message }: { message: Message } = $props();
  let editing = $state(false);

  const kept = $derived.by(() => {
    const claims = message.remembered.map(({ text }) => `“${text}”`).join(" ");
    if (!claims) return message.learnable ? "Kept for learning" : undefined;
    return `${message.learnable ? "Kept for learning, and remembered" : "Remembered"}: ${claims}`;
  });
</script>

<article aria-label="You">
  <Bubble text={message.text} />
  <footer class="row">
    <div class="row on-demand">
      <CopyButton text={message.text} label="Copy message" />
      <IconButton
        icon={Pencil}
        label="Edit message"
        disabled={!!session.pending}
        onclick={() => (editing = true)}
      />
    </div>
    <Versions {message} />
    {#if kept}
      <span class="muted small truncate kept" title={kept}>{kept}</span>
      <button
        class="link small"
        onclick={() => session.change((chat) => api.withdraw_message(chat, message.id))}
      >
        Undo
      </button>
    {/if}
  </footer>
</article>
{#if editing}
  <TextDialog
    title="Edit message"
    label="The chat branches here. The earlier version stays, one click away."
    value={message.text}
    action="Send"
    multiline
    onsave={async (text) => void session.edit(message, text)}
    onclose={() => (editing = false)}
  />
{/if}

<style>
  footer {
    justify-content: end;
    margin-top: 0.125rem;
  }
  .row {
    gap: 0.125rem;
  }
  .kept {
    margin-inline: 0.375rem;
  }
  article:not(:hover, :focus-within) .on-demand {
    opacity: 0;
  }
</style>
