import { WebSocket } from "ws";

/** Opens a WebSocket, and returns a function that drops it. */
export function openSocket(url: string, protocols: string[], onText: (text: string) => void, onClose: () => void): () => void {
  const socket = new WebSocket(url, protocols, { maxPayload: 256 << 20, perMessageDeflate: false });
  socket.onmessage = (event) => onText(event.data as string);
  socket.onclose = onClose;
  socket.onerror = () => undefined; // a close follows
  return () => socket.terminate();
}
