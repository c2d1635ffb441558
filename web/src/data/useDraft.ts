import { useEffect, useEffectEvent, useState } from "react";

const pauseMs = 150;

/** A control's value that shows at once, and is committed when the user pauses. */
export function useDraft<T>(committed: T, commit: (value: T) => void): [T, (value: T) => void] {
  const [draft, setDraft] = useState<{ value: T }>();
  const onPause = useEffectEvent((value: T) => {
    commit(value);
    setDraft(undefined);
  });
  useEffect(() => {
    if (!draft) return;
    const timer = setTimeout(() => onPause(draft.value), pauseMs);
    return () => clearTimeout(timer);
  }, [draft]);
  return [draft ? draft.value : committed, (value) => setDraft({ value })];
}
