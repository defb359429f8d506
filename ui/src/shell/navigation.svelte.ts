export type View = "chat" | "folders" | "learning" | "memory" | "settings";

export const navigation = $state<{ view: View }>({ view: "chat" });
