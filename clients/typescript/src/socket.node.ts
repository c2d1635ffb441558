import { WebSocket } from "ws";

/** Opens a WebSocket, and returns a function that drops it. */
export function openSocket(
  url: string,
  protocols: string[],
  onText: (text: string) => void,
  onClose: (tooLarge: boolean) => void,
): () => void {
  const socket = new WebSocket(url, protocols, { maxPayload: 256 << 20, perMessageDeflate: false });
  socket.onmessage = (event) => onText(event.data as string);
  socket.onclose = () => onClose(false);
  socket.onerror = ({ error }) => {
    if ((error as { code?: string }).code === "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH") onClose(true); // after any other, a close follows
  };
  return () => socket.terminate();
}
