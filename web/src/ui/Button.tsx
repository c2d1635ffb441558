import { Check, Copy, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useEffect, useState } from "react";
import { type Role, useCan } from "../session";
import { toast } from "./Toasts";
import "./Button.css";

interface ButtonProps extends Omit<ComponentProps<"button">, "className"> {
  look?: "plain" | "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** Names a button that has only an icon. */
  label?: string;
  small?: boolean;
  busy?: boolean;
  /** Why it cannot be used. It stays within the keyboard's reach, and says so when pressed. */
  refusal?: string;
}

export function Button({ look = "plain", icon: Icon, label, small, busy, refusal, onClick, children, ...rest }: ButtonProps): ReactNode {
  const idle = busy === true || refusal !== undefined;
  return (
    <button
      type="button"
      className={`button ${look}${small ? " small" : ""}${children === undefined ? " icon" : ""}`}
      aria-label={label}
      aria-disabled={idle || undefined}
      {...rest}
      title={refusal ?? rest.title ?? label}
      onClick={(event) => {
        if (!idle) return onClick?.(event);
        event.preventDefault();
        if (refusal) toast(refusal, "warn");
      }}
    >
      {busy ? <LoaderCircle className="spin moving" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

/** A button for something that takes a role. */
export function RoleButton({ needs, ...rest }: ButtonProps & { needs: Role }): ReactNode {
  return <Button {...rest} refusal={useCan(needs) ? rest.refusal : `This takes a key with the role ${needs}.`} />;
}

export async function copyText(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // Over plain HTTP only the older way is allowed.
  const put = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  addEventListener("copy", put);
  const copied = document.execCommand("copy");
  removeEventListener("copy", put);
  if (!copied) throw new Error("The browser refused.");
}

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    if (!copied) return;
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);
  const copy = (): void => {
    copyText(text).then(
      () => setCopied(true),
      () => toast("The browser does not let this page copy. Select the text and copy it yourself.", "warn"),
    );
  };
  return <Button look="quiet" small icon={copied ? Check : Copy} label={copied ? "Copied" : label} onClick={copy} />;
}
