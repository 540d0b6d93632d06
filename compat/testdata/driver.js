// Drives ioredis or node-redis for the tests. The protocol is described in process_test.go.
import { createInterface } from "node:readline";

const [library, protocol, json] = process.argv.slice(2);
const target = JSON.parse(json);
const seed = { host: target.host, port: target.port };
const password = target.password || undefined;
// Both libraries report lost connections as events, and then reconnect.
const logged = (client) => client.on("error", (error) => console.error(library, error.message));

async function ioredis() {
  const { Redis, Cluster } = await import("ioredis");
  const options = { protocol: Number(protocol), password, connectionName: "compat" };
  const open = {
    standalone: () => new Redis({ ...options, ...seed, db: target.db }),
    sentinel: () => new Redis({ ...options, sentinels: [seed], name: target.master }),
    cluster: () => new Cluster([seed], { redisOptions: options }),
  }[target.topology];
  const client = logged(open());
  const results = async (batch) =>
    (await batch.exec()).map(([error, value]) => {
      if (error) throw error;
      return value;
    });
  return {
    client,
    pipeline: (...keys) => results(client.pipeline(keys.map((key) => ["get", key]))),
    transaction: (key) => results(client.multi().incr(key).get(key)),
    pop: async (key) => [(await client.blpop(key, 0))[1]],
    async subscribe(channel, listener) {
      const subscriber = logged(open()).on("message", (_, message) => listener(message));
      await subscriber.subscribe(channel);
      return () => subscriber.disconnect();
    },
  };
}

async function nodeRedis() {
  const { createClient, createSentinel, createCluster } = await import("redis");
  const RESP = Number(protocol);
  const options = { password, name: "compat" };
  const open = {
    standalone: () => createClient({ ...options, RESP, socket: seed, database: target.db }),
    sentinel: () => createSentinel({ RESP, sentinelRootNodes: [seed], name: target.master, nodeClientOptions: options }),
    cluster: () => createCluster({ RESP, rootNodes: [{ socket: seed }], defaults: options }),
  }[target.topology];
  const connect = async () => {
    const client = logged(open());
    await client.connect();
    return client;
  };
  const client = await connect();
  return {
    client,
    pipeline: (...keys) => Promise.all(keys.map((key) => client.get(key))),
    transaction: (key) => client.multi().incr(key).get(key).exec(),
    pop: async (key) => [(await client.blPop(key, 0)).element],
    async subscribe(channel, listener) {
      const subscriber = await connect();
      await subscriber.subscribe(channel, listener);
      return () => subscriber.destroy();
    },
  };
}

const { client, subscribe, ...others } = await { ioredis, "node-redis": nodeRedis }[library]();
let message, unsubscribe;
const operations = {
  ...others,
  get: async (key) => [await client.get(key)],
  set: async (key, value) => void (await client.set(key, value)),
  async subscribe(channel) {
    let deliver;
    message = new Promise((resolve) => (deliver = resolve));
    unsubscribe = await subscribe(channel, deliver);
  },
  async receive() {
    const received = await message;
    await unsubscribe();
    return [received];
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  try {
    const values = (await operations[name](...args)) ?? [];
    console.log(JSON.stringify({ values: values.map((value) => String(value ?? "")) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
process.exit();
