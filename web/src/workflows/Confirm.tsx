import type { ReactNode } from "react";
import { useAction } from "../api";
import { Button, Dialog, Problem } from "../ui";

interface ConfirmProps {
  title: string;
  /** The button's text. */
  verb: string;
  destroys?: boolean;
  act: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/** Asks before acting, and stays open with the error if the act fails. */
export function Confirm({ title, verb, destroys = false, act, onClose, children }: ConfirmProps): ReactNode {
  const action = useAction(act);
  const button = (
    <Button type="submit" look={destroys ? "danger" : "primary"} busy={action.isPending}>
      {verb}
    </Button>
  );
  return (
    <Dialog title={title} onClose={onClose} onSubmit={() => action.mutate(undefined, { onSuccess: onClose })} buttons={button}>
      {children}
      <Problem error={action.error} />
    </Dialog>
  );
}

interface ChoicesProps<Value> {
  label: string;
  choices: readonly (readonly [value: Value, name: string, meaning: string])[];
  chosen: Value;
  onChoose: (value: Value) => void;
}

export function Choices<Value>({ label, choices, chosen, onChoose }: ChoicesProps<Value>): ReactNode {
  return (
    <div className="stack" role="radiogroup" aria-label={label}>
      {choices.map(([value, name, meaning]) => (
        <label key={name} className="flow-choice">
          <input type="radio" name={label} checked={value === chosen} onChange={() => onChoose(value)} />
          <span>{name}</span>
          <span className="muted">{meaning}</span>
        </label>
      ))}
    </div>
  );
}
