// Logs in as a member, and prints each audit record and confirmation whose signature holds.
// It shares no code with Parley: everything here is in docs/protocol.md.
//
//   npm ci && node subscriber.js group.toml member.key [nats://127.0.0.1:4222]

import { createHash, createPrivateKey, createPublicKey, sign, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import { connect } from "@nats-io/transport-node";
import { blake2b } from "@noble/hashes/blake2b";
import { parse } from "smol-toml";

const SIGNED_BY = { audit: "coordinator", confirm: "auditor" };
const NO_MESSAGE = 10037;
// What Node wants in front of a raw Ed25519 key.
const PKCS8 = Buffer.from("302e020100300506032b657004220420", "hex");
const SPKI = Buffer.from("302a300506032b6570032100", "hex");

const [groupPath, keyPath, server = "nats://127.0.0.1:4222"] = process.argv.slice(2);
const group = parse(readFileSync(groupPath, "utf8"));
const base64 = (text) => Buffer.from(text ?? "", "base64");
const hasEnded = (member, time) => member.until && new Date(member.until) <= time;
const inForce = (member, time) => !hasEnded(member, time) && !(new Date(member.since) > time);

function derive(seed, purpose) {
  const secret = blake2b(`parley/1/${purpose}`, { key: base64(seed), dkLen: 32 });
  return createPrivateKey({ key: Buffer.concat([PKCS8, secret]), format: "der", type: "pkcs8" });
}

function login() {
  for (const seed of JSON.parse(readFileSync(keyPath, "utf8")).seeds) {
    const signer = createPublicKey(derive(seed, "sign")).export({ format: "der", type: "spki" });
    const key = signer.subarray(SPKI.length).toString("base64");
    const me = group.members.find((m) => m.keys.sign === key && inForce(m, new Date()));
    if (!me) continue;
    const token = createHash("sha256").update(`parley/1/member\n${group.id}\n${me.name}`);
    return {
      inboxPrefix: `_INBOX.${token.digest("hex").slice(0, 32)}`,
      authenticator: (nonce = "") => ({
        nkey: me.keys.login,
        sig: sign(null, Buffer.from(nonce), derive(seed, "login")).toString("base64"),
      }),
    };
  }
  throw new Error(`${keyPath} holds no key that is in force in ${groupPath}`);
}

// Throws unless the group file's coordinator or auditor signed these very bytes for this subject.
function verified(kind, message) {
  const lines = base64(message.hdrs).toString("latin1").split("\r\n");
  const headers = new Map(lines.map((line) => line.split(":").map((part) => part.trim())));
  const signer = group.members.find(
    (m) =>
      m.keys.sign === headers.get("Parley-Key") &&
      m.roles.includes(SIGNED_BY[kind]) &&
      !hasEnded(m, new Date(message.time)),
  );
  if (!signer) throw new Error(`not the key of a ${SIGNED_BY[kind]}`);
  const key = { key: Buffer.concat([SPKI, base64(signer.keys.sign)]), format: "der", type: "spki" };
  const signed = Buffer.concat([Buffer.from(`parley/1/${kind}\n`), base64(message.data)]);
  if (!verify(null, signed, key, base64(headers.get("Parley-Signature")))) {
    throw new Error("bad signature");
  }
  const body = JSON.parse(base64(message.data));
  if (body.version !== 1 || body.group !== group.id || body.id !== message.subject.split(".")[3]) {
    throw new Error("signed for another decision");
  }
  return { kind, signer: signer.name, ...body };
}

// Reading by sequence misses nothing. An announcement comes at most once, so it only wakes us.
async function follow(nats, kind) {
  let wake = () => {};
  nats.subscribe(`parley.${group.id}.stored.${kind}.>`, { callback: () => wake() });
  const get = `parley.${group.id}.api.STREAM.MSG.GET.parley-${group.id}-${kind}`;
  for (let seq = 1; ; ) {
    const { message, error } = (await nats.request(get, JSON.stringify({ seq }))).json();
    if (error) {
      if (error.err_code !== NO_MESSAGE) throw new Error(error.description);
      await new Promise((resolve) => setTimeout((wake = resolve), 1000));
      continue;
    }
    try {
      console.log(JSON.stringify(verified(kind, message)));
    } catch (cause) {
      console.error(JSON.stringify({ dropped: message.subject, cause: cause.message }));
    }
    seq += 1;
  }
}

// Off loopback, never log in without TLS.
const isLocal = ["127.0.0.1", "localhost", "[::1]"].includes(new URL(server).hostname);
const nats = await connect({ servers: server, ...(isLocal ? {} : { tls: {} }), ...login() });
await Promise.all(Object.keys(SIGNED_BY).map((kind) => follow(nats, kind)));
