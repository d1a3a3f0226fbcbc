import { readFileSync } from 'node:fs';

const MOST_CONNECTIONS = 4096;

export interface Pooled {
  /** Connections with the same key go to the same server in the same way, and so can stand in for each other. */
  readonly key: string;
  close(): void;
}

/** The right to use one connection. It ends with `release`. */
export interface ConnectionLease {
  /** An idle connection, if there was one. Otherwise the holder may open one. */
  connection: Pooled | undefined;
}

interface ServerConnections {
  leases: number;
  /** The most recently used is last, and is taken first, so that the rest expire. */
  idle: Pooled[];
  waiting: Set<(lease: ConnectionLease) => void>;
}

/** Bounds the connections that are open, and shares them out so that a slow server cannot take them all. */
export class Pool {
  private readonly servers = new Map<string, ServerConnections>();
  private readonly crowded = new Set<ServerConnections>();
  /** The longest idle is first. */
  private readonly idle = new Set<Pooled>();
  private leases = 0;

  constructor(readonly limit: number) {}

  /** Undefined if the caller has to `wait`. */
  take(key: string): ConnectionLease | undefined {
    const server = this.serverAt(key);
    return server.waiting.size === 0 && this.hasRoomFor(server) ? this.lend(server) : undefined;
  }

  wait(key: string, signal: AbortSignal): Promise<ConnectionLease> {
    const server = this.serverAt(key);
    return new Promise((resolve, reject) => {
      const admit = (lease: ConnectionLease) => {
        signal.removeEventListener('abort', leave);
        resolve(lease);
      };
      const leave = () => {
        this.dequeue(server, admit);
        this.forgetIfUnused(key, server);
        reject(signal.reason as Error);
      };
      if (signal.aborted) return leave();
      server.waiting.add(admit);
      this.crowded.add(server);
      signal.addEventListener('abort', leave, { once: true });
    });
  }

  /** Ends a lease, and keeps its connection if that can be used again. */
  release(key: string, reusable?: Pooled): void {
    const server = this.serverAt(key);
    server.leases--;
    this.leases--;
    if (reusable) {
      server.idle.push(reusable);
      this.idle.add(reusable);
    }
    if (this.crowded.size > 0) this.admitWaiting();
    this.forgetIfUnused(key, server);
  }

  /** Closes a connection if it is idle. */
  evict(connection: Pooled): void {
    if (!this.idle.delete(connection)) return;
    const server = this.serverAt(connection.key);
    server.idle.splice(server.idle.indexOf(connection), 1);
    this.forgetIfUnused(connection.key, server);
    connection.close();
  }

  closeIdle(): void {
    for (const connection of this.idle) this.evict(connection);
  }

  private serverAt(key: string): ServerConnections {
    let server = this.servers.get(key);
    if (!server) this.servers.set(key, (server = { leases: 0, idle: [], waiting: new Set() }));
    return server;
  }

  /**
   * A server may hold no more connections than remain free, and the last quarter is reserved for servers that have
   * none.
   */
  private hasRoomFor({ leases }: ServerConnections): boolean {
    const free = this.limit - this.leases;
    return leases === 0 ? free > 0 : free > Math.max(leases, this.limit / 4);
  }

  private lend(server: ServerConnections): ConnectionLease {
    server.leases++;
    this.leases++;
    const connection = server.idle.pop();
    if (connection) this.idle.delete(connection);
    else if (this.leases + this.idle.size > this.limit) this.evict(this.idle.values().next().value!);
    return { connection };
  }

  /** The server with the fewest connections goes first. */
  private admitWaiting(): void {
    for (;;) {
      let next: ServerConnections | undefined;
      for (const server of this.crowded) {
        if (!next || server.leases < next.leases) next = server;
        if (next.leases === 0) break;
      }
      if (!next || !this.hasRoomFor(next)) return;
      const admit = next.waiting.values().next().value!;
      this.dequeue(next, admit);
      admit(this.lend(next));
    }
  }

  /** Also moves the server to the back of the queue, so that servers with equally many connections alternate. */
  private dequeue(server: ServerConnections, admit: (lease: ConnectionLease) => void): void {
    server.waiting.delete(admit);
    this.crowded.delete(server);
    if (server.waiting.size > 0) this.crowded.add(server);
  }

  private forgetIfUnused(key: string, { leases, idle, waiting }: ServerConnections): void {
    if (leases + idle.length + waiting.size === 0) this.servers.delete(key);
  }
}

/**
 * The process's limit on open files, on Linux. On other systems Node raises the limit at start to more than the pool
 * uses.
 */
function openFileLimit(): number {
  try {
    return Number(/^Max open files\s+(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1] ?? Infinity);
  } catch {
    return Infinity;
  }
}

let shared: Pool | undefined;

/**
 * One pool serves the whole process, since the limit on open files is per process. Half of that limit is left for the
 * application.
 */
export const processPool = (): Pool =>
  (shared ??= new Pool(Math.min(MOST_CONNECTIONS, Math.floor(openFileLimit() / 2))));

export const closeIdleConnections = (): void => shared?.closeIdle();
