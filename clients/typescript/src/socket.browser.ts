/** Opens a WebSocket, and returns a function that drops it. */
export function openSocket(
  url: string,
  protocols: string[],
  onText: (text: string) => void,
  onClose: (tooLarge: boolean) => void,
): () => void {
  const socket = new WebSocket(url, protocols);
  socket.onmessage = (event) => onText(event.data as string);
  socket.onclose = () => onClose(false);
  return () => socket.close();
}
