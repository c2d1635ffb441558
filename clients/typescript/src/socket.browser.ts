/** Opens a WebSocket, and returns a function that drops it. */
export function openSocket(url: string, protocols: string[], onText: (text: string) => void, onClose: () => void): () => void {
  const socket = new WebSocket(url, protocols);
  socket.onmessage = (event) => onText(event.data as string);
  socket.onclose = onClose;
  return () => socket.close();
}
