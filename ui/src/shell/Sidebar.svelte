<script lang="ts">
  import Bookmark from "@lucide/svelte/icons/bookmark";
  import EyeOff from "@lucide/svelte/icons/eye-off";
  import Folder from "@lucide/svelte/icons/folder";
  import MessageCircle from "@lucide/svelte/icons/message-circle";
  import Plus from "@lucide/svelte/icons/plus";
  import Settings from "@lucide/svelte/icons/settings-2";
  import Sprout from "@lucide/svelte/icons/sprout";
  import ChatList from "../chat/ChatList.svelte";
  import { session } from "../chat/session.svelte";
  import IconButton from "../components/IconButton.svelte";
  import Logo from "../components/Logo.svelte";
  import Activity from "./Activity.svelte";
  import { navigation } from "./navigation.svelte";

  const views = [
    { view: "chat", label: "Chat", icon: MessageCircle },
    { view: "folders", label: "Folders", icon: Folder },
    { view: "learning", label: "Learning", icon: Sprout },
    { view: "memory", label: "Memory", icon: Bookmark },
    { view: "settings", label: "Settings", icon: Settings },
  ] as const;
</script>

<aside class="stack" aria-label="Sidebar">
  <div class="row brand">
    <Logo size={24} />
    <span class="grow">Perennial</span>
    <IconButton icon={EyeOff} label="New private chat" onclick={() => session.start(true)} />
    <IconButton icon={Plus} label="New chat" onclick={() => session.start()} />
  </div>
  <nav aria-label="Views">
    {#each views as { view, label, icon: Icon } (view)}
      <button
        class="entry"
        aria-current={view === navigation.view ? "page" : undefined}
        onclick={() => (navigation.view = view)}
      >
        <Icon />{label}
      </button>
    {/each}
  </nav>
  <ChatList />
  <Activity />
</aside>

<style>
  aside {
    gap: 0.625rem;
    padding: 0.75rem 0.625rem 0.625rem;
    border-inline-end: 1px solid var(--line);
    background: var(--sidebar);
  }
  .brand {
    gap: 0.125rem;
    padding-inline-start: 0.375rem;
  }
  span {
    padding-inline-start: 0.375rem;
    font: 600 1.0625rem var(--serif);
  }
  nav .entry {
    gap: 0.625rem;
  }
</style>
