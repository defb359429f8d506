<script lang="ts">
  import { on } from "svelte/events";
  import { api } from "../api";
  import Loaded from "../components/Loaded.svelte";
  import SearchField from "../components/SearchField.svelte";
  import { day } from "../lib/format";
  import { navigation } from "../shell/navigation.svelte";
  import { session } from "./session.svelte";

  const PAGE = 100;
  let search = $state("");
  let limit = $state(PAGE);

  $effect(() => {
    const words = search.trim();
    session.list.replace(() => api.chats(words).then((chats) => chats.filter((chat) => !chat.private)));
  });

  /** The list is one stop for Tab, however long it is, and the arrow keys move within it. */
  function followArrows(section: HTMLElement) {
    return on(section, "keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const stops = [...section.querySelectorAll<HTMLElement>("input, button")];
      stops[stops.findIndex((stop) => stop === event.target) + step]?.focus();
    });
  }
</script>

<section aria-label="Chats" {@attach followArrows}>
  <SearchField id="chat-search" label="Search chats" bind:value={search} />
  <div class="list">
    <Loaded query={session.list}>
      {#snippet children(chats)}
        {#each Map.groupBy(chats.slice(0, limit), ({ updated }) => day(updated)) as [date, group] (date)}
          <p class="date muted">{date}</p>
          <ul aria-label={date}>
            {#each group as { id, title } (id)}
              <li>
                <button
                  class="entry"
                  tabindex={id === chats[0]?.id ? 0 : -1}
                  aria-current={id === session.id && navigation.view === "chat" ? "page" : undefined}
                  onclick={() => session.open(id)}
                >
                  <span class="truncate">{title || "New chat"}</span>
                </button>
              </li>
            {/each}
          </ul>
        {:else}
          <p class="date muted">{search ? "No chat matches." : "Your chats will be listed here."}</p>
        {/each}
        {#if chats.length > limit}
          <button class="entry muted" onclick={() => (limit += PAGE)}>Show more</button>
        {/if}
      {/snippet}
    </Loaded>
  </div>
</section>

<style>
  section {
    display: grid;
    flex: 1;
    grid-template: auto minmax(0, 1fr) / minmax(0, 1fr);
    min-height: 0;
  }
  .list {
    overflow-y: auto;
  }
  .date {
    padding: 0.75rem 0.625rem 0.25rem;
    font-size: var(--tiny);
  }
  .entry {
    font-size: var(--small);
  }
</style>
