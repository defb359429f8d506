interface Question {
  title: string;
  consequence: string;
  action: string;
}

export const confirmation = $state<{ pending?: Question & { answer: (agreed: boolean) => void } }>({});

/** Asks before something that cannot be undone. */
export async function confirm(question: Question): Promise<boolean> {
  const agreed = await new Promise<boolean>((answer) => (confirmation.pending = { ...question, answer }));
  confirmation.pending = undefined;
  return agreed;
}
