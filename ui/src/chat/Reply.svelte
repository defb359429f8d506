<script lang="ts">
  import Info from "@lucide/svelte/icons/info";
  import SquarePen from "@lucide/svelte/icons/square-pen";
  import RefreshCw from "@lucide/svelte/icons/refresh-cw";
  import ThumbsDown from "@lucide/svelte/icons/thumbs-down";
  import ThumbsUp from "@lucide/svelte/icons/thumbs-up";
  import { api, type Feedback, type Message, type Rating } from "../api";
  import CopyButton from "../components/CopyButton.svelte";
  import IconButton from "../components/IconButton.svelte";
  import TextDialog from "../components/TextDialog.svelte";
  import { messageOf } from "../lib/toasts.svelte";
  import Markdown from "../markdown/Markdown.svelte";
  import Depths from "./Depths.svelte";
  import { session } from "./session.svelte";
  import Sources from "./Sources.svelte";
  import Thinking from "./Thinking.svelte";
  import Versions from "./Versions.svelte";

  const { message }: { message: Message } = $props();
  const { rating, should_have_said } = $derived(message.feedback);
  let correcting = $state(false);

  function judge(change: Partial<Feedback>) {
    return session.change((chat) => api.set_feedback(chat, message.id, { ...message.feedback, ...change }));
  }

  const rate = (chosen: Rating) => judge({ rating: chosen === rating ? null : chosen });
</script>

<article class="stack" aria-label="Perennial">
  {#if message.thinking}<Thinking text={message.thinking} />{/if}
  {#if message.depths.length > 0}
    <Depths depths={message.depths} />
  {:else}
    <Markdown text={message.text} />
  {/if}
  {#each message.notices as notice (notice.kind)}
    {#await api.explain(notice).catch(messageOf) then sentence}<p class="row muted small">
        <Info />{sentence}
      </p>{/await}
  {/each}
  {#if message.sources.length > 0}<Sources label="Sources" sources={message.sources} />{/if}
  {#if message.related.length > 0}
    <details open={message.depths.length > 0}>
      <summary class="muted small">
        {message.abstained ? "Nearest matches" : "All matches"} ({message.related.length})
      </summary>
      <Sources label="Related" sources={message.related} />
    </details>
  {/if}
  {#if should_have_said}
    <p class="quotation small verbatim">
      It should have said: {should_have_said}
      <button class="link" onclick={() => judge({ should_have_said: null })}>Remove</button>
    </p>
  {/if}
  <footer class={["row", { telling: rating || message.versions.length > 1 }]}>
    <CopyButton text={message.text} label="Copy reply" />
    <IconButton
      icon={RefreshCw}
      label="Regenerate"
      disabled={!!session.pending}
      onclick={() => session.regenerate(message)}
    />
    {#if !session.private}
      <IconButton icon={ThumbsUp} label="Good reply" pressed={rating === "up"} onclick={() => rate("up")} />
      <IconButton
        icon={ThumbsDown}
        label="Poor reply"
        pressed={rating === "down"}
        onclick={() => rate("down")}
      />
      <IconButton icon={SquarePen} label="It should have said…" onclick={() => (correcting = true)} />
    {/if}
    <Versions {message} />
  </footer>
</article>
{#if correcting}
  <TextDialog
    title="It should have said…"
    label="Your version is kept with this reply. Under Learning, you can tune the model on it."
    value={should_have_said ?? message.text}
    multiline
    onsave={(text) => judge({ should_have_said: text })}
    onclose={() => (correcting = false)}
  />
{/if}

<style>
  article {
    gap: 0.625rem;
    margin-bottom: 0.75rem;
  }
  details[open] summary {
    margin-bottom: 0.5rem;
  }
  article:not(:hover, :focus-within, :last-of-type) footer:not(.telling) {
    opacity: 0;
  }
  footer {
    gap: 0.125rem;
    margin: -0.25rem -0.375rem 0;
  }
</style>
