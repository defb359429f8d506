import { Channel } from "@tauri-apps/api/core";
import { api, hasCode, type Conversation, type Message } from "../api";
import { Query } from "../lib/query.svelte";
import { attempt, messageOf, report } from "../lib/toasts.svelte";
import { navigation } from "../shell/navigation.svelte";

/** The reply that is being written. There is one model, so there is one at a time. */
export interface Pending {
  chat: string;
  /** How many stored messages stay on show above it. */
  after: number;
  /** The owner's words, where they are not among those messages. */
  question?: string;
  /** How far a summary has got through a long text. */
  reading?: { done: number; total: number };
  thinking: string;
  text: string;
}

/** The chat on show. It outlives its view, so a reply goes on while the owner looks elsewhere. */
class Session {
  /** Undefined in a new chat, which is not stored before it is needed. */
  conversation = $state.raw<Conversation>();
  private = $state(false);
  draft = $state("");
  pending = $state<Pending>();
  problem = $state<string>();
  /** Counts changes of chat, so that a view can start afresh and a late result can be dropped. */
  visit = $state(0);
  /** Counts requests for another chat, so that a slow one does not replace a later one. */
  #requests = 0;
  readonly list = new Query(() => api.chats(""));

  /** One request at a time, so that an older answer never replaces a newer one. */
  readonly #reloading = new Query(async () => {
    const chat = this.id;
    if (!chat) return;
    try {
      const conversation = await api.conversation(chat);
      if (chat === this.id) this.conversation = conversation;
    } catch (error) {
      if (!hasCode(error, "not_found")) report(error);
      else if (chat === this.id) this.conversation = undefined;
    }
  });

  get id(): string | undefined {
    return this.conversation?.chat.id;
  }

  start(isPrivate = false): void {
    navigation.view = "chat";
    this.#requests++;
    this.#show(undefined);
    this.private = isPrivate;
  }

  async open(chat: string): Promise<void> {
    navigation.view = "chat";
    const request = ++this.#requests;
    if (chat === this.id) return;
    await attempt(async () => {
      const conversation = await api.conversation(chat);
      if (request === this.#requests) this.#show(conversation);
    });
  }

  /** Brings the chat on show up to date, and the list with it. */
  async reload(): Promise<void> {
    await Promise.all([this.#reloading.refresh(), this.list.refresh()]);
  }

  /** Changes something in the stored chat, and shows the result. */
  change(action: (chat: string) => Promise<unknown>): Promise<boolean> {
    return attempt(async () => {
      await action(await this.#stored());
      await this.reload();
    });
  }

  async send(): Promise<void> {
    const text = this.draft.trim();
    if (!text || this.pending) return;
    const before = this.conversation?.messages.length ?? 0;
    this.draft = "";
    await this.#reply(before, text, (chat, stream) => api.send(chat, text, stream));
    // A message that was refused goes back where it can be mended.
    const refused = this.problem && (this.conversation?.messages.length ?? 0) === before;
    if (refused) this.draft ||= text;
  }

  edit(message: Message, text: string): Promise<void> {
    return this.#reply(this.#place(message), text, (chat, stream) =>
      api.edit_message(chat, message.id, text, stream),
    );
  }

  /** Writes a reply anew, or answers a question that has none. */
  regenerate(message: Message): Promise<void> {
    const after = this.#place(message) + (message.role === "user" ? 1 : 0);
    return this.#reply(after, undefined, (chat, stream) => api.regenerate(chat, message.id, stream));
  }

  stop(): void {
    const chat = this.pending?.chat;
    if (chat) attempt(() => api.stop_reply(chat));
  }

  async remove(chat: string): Promise<void> {
    if (chat === this.pending?.chat) this.stop();
    await api.erase({ chat });
    await this.reload();
  }

  #place(message: Message): number {
    return this.conversation?.messages.findIndex(({ id }) => id === message.id) ?? 0;
  }

  #show(conversation: Conversation | undefined): void {
    const left = this.conversation?.chat;
    if (left?.private) attempt(() => this.remove(left.id));
    if (this.private) this.draft = "";
    this.conversation = conversation;
    this.private = conversation?.chat.private ?? false;
    this.problem = undefined;
    this.visit++;
  }

  async #stored(): Promise<string> {
    if (this.id) return this.id;
    const visit = this.visit;
    const chat = await api.new_chat(this.private);
    if (visit === this.visit) this.conversation = { chat, messages: [] };
    return chat.id;
  }

  async #reply(
    after: number,
    question: string | undefined,
    write: (chat: string, stream: Channel<string>) => Promise<unknown>,
  ): Promise<void> {
    const visit = this.visit;
    const pending = $state<Pending>({ chat: this.id ?? "", after, question, thinking: "", text: "" });
    this.pending = pending;
    this.problem = undefined;
    try {
      pending.chat = await this.#stored();
      await write(pending.chat, new Channel((text) => (pending.text += text)));
    } catch (error) {
      if (visit === this.visit) this.problem = messageOf(error);
    }
    await this.reload();
    this.pending = undefined;
  }
}

export const session = new Session();
