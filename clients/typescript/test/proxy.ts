import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** What becomes of a request's answer. By default it is passed on. */
export interface Fate {
  /** Cuts the connection once so many bytes have passed. */
  cutAfter?: number;
  /** Passes nothing on, and leaves the connection open. */
  silent?: boolean;
  /** Runs before the cut. */
  meanwhile?: () => unknown;
}

/** A TCP proxy in front of a test's own server, which loses what it is told to. */
export class Proxy {
  address = "";
  /** The first line of each request. */
  readonly requests: string[] = [];
  /** While it is set, every connection is cut as it comes. */
  down = false;
  readonly #plans: [RegExp, Fate][] = [];
  readonly #sockets = new Set<Socket>();

  static async before(server: { address: string }) {
    const proxy = new Proxy();
    const listener = createServer((client) => (proxy.down ? client.destroy() : proxy.#serve(client, server.address)));
    await once(listener.listen(0, "127.0.0.1"), "listening");
    proxy.address = `127.0.0.1:${(listener.address() as AddressInfo).port}`;
    onTestFinished(() => {
      listener.close();
      proxy.cut();
    });
    return proxy;
  }

  /** Sets the fate of the next request whose head matches. */
  next(request: RegExp, fate: Fate) {
    this.#plans.push([request, fate]);
  }

  count(request: RegExp) {
    return this.requests.filter((line) => request.test(line)).length;
  }

  get connections() {
    return this.#sockets.size;
  }

  cut() {
    for (const socket of this.#sockets) socket.destroy();
  }

  #serve(client: Socket, address: string) {
    const upstream = connect(Number(address.split(":")[1]), "127.0.0.1");
    let fate: Fate = {};
    this.#sockets.add(client);
    for (const socket of [client, upstream]) socket.setNoDelay().on("error", () => undefined);
    client.on("close", () => (upstream.destroy(), this.#sockets.delete(client)));
    upstream.on("close", () => fate.silent || client.end());
    client.on("data", (data) => {
      const head = /^(GET|POST|DELETE) \/.*?\r\n\r\n/s.exec(data.toString("latin1"))?.[0];
      if (head) {
        this.requests.push(head.slice(0, head.indexOf("\r")));
        const plan = this.#plans.findIndex(([request]) => request.test(head));
        fate = plan < 0 ? {} : { ...this.#plans.splice(plan, 1)[0]?.[1] };
      }
      upstream.write(data);
    });
    upstream.on("data", async (data) => {
      if (fate.silent) return;
      const room = fate.cutAfter ?? Infinity;
      client.write(data.subarray(0, room));
      if ((fate.cutAfter = room - data.length) >= 0) return;
      fate.silent = true;
      await fate.meanwhile?.();
      client.end();
    });
  }
}
