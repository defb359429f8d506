<script lang="ts">
  import Eraser from "@lucide/svelte/icons/eraser";
  import Pencil from "@lucide/svelte/icons/pencil";
  import Trash from "@lucide/svelte/icons/trash";
  import { api, type Chat } from "../api";
  import IconButton from "../components/IconButton.svelte";
  import TextDialog from "../components/TextDialog.svelte";
  import { forgetChat } from "../learning/forget";
  import { confirmAndErase } from "../lib/erasure";
  import { session } from "./session.svelte";

  const { chat }: { chat: Chat } = $props();
  let renaming = $state(false);

  async function rename(title: string) {
    await api.rename_chat(chat.id, title);
    await session.reload();
  }

  const remove = () =>
    confirmAndErase({ chat: chat.id }, { title: "Delete this chat?", action: "Delete" }, () =>
      session.reload(),
    );

  const forget = () => forgetChat(chat.id, chat.title).then(() => session.reload());
</script>

<IconButton icon={Pencil} label="Rename chat" onclick={() => (renaming = true)} />
<IconButton icon={Eraser} label="Delete chat and unlearn it" onclick={forget} />
<IconButton icon={Trash} label="Delete chat" onclick={remove} />
{#if renaming}
  <TextDialog
    title="Rename chat"
    label="Title"
    value={chat.title}
    onsave={rename}
    onclose={() => (renaming = false)}
  />
{/if}
