// Lets a Node.js server's listening sockets pass to the next generation, and come from the last.
// replacing/exchange.py describes what is said to the supervisor.
"use strict";

const fs = require("fs");
const net = require("net");
const path = require("path");

// The idle time after which Node.js itself closes a kept connection, unless told otherwise.
const IDLE_MS = 5000;
const SUN_PATH_BYTES = 108;

const [supervisor, knock, answer] = (process.env.HYAC_WATCHER || "").split(":");
// The names of the sockets that another generation listens on too.
let taken = JSON.parse(process.env.HYAC_TAKEN || "[]");
let following = false;
let guarding = false;
let leavingSince = 0;
const listeners = new Set();
const servers = new Set();
const setUp = net.Server.prototype._listen2;

// Only a pipe in IPC mode carries descriptors, and Node.js makes those for its children alone.
async function connect() {
  const { Pipe, constants } = process.binding("pipe_wrap");
  const { WriteWrap } = process.binding("stream_wrap");
  const pipe = new Pipe(constants.IPC);
  const socket = new net.Socket({ handle: pipe, manualStart: true });
  let asking;
  let received = "";
  const next = () => new Promise((resolve, reject) => (asking = { resolve, reject }));
  socket.on("error", () => {});
  socket.on("close", () => asking.reject(new Error("the supervisor has gone")));
  socket.setEncoding("utf8").on("data", (text) => {
    received += text;
    if (!received.endsWith("\n")) return;
    asking.resolve({ line: received.slice(0, -1), handle: pipe.pendingHandle });
    received = "";
    pipe.pendingHandle = null;
  });
  const ask = (line, handle) => {
    pipe.writeUtf8String(Object.assign(new WriteWrap(), { oncomplete() {} }), `${line}\n`, handle);
    return next();
  };
  socket.connect(`\0${supervisor}`.padEnd(SUN_PATH_BYTES, "-"), () => asking.resolve());
  await next();
  if ((await ask(knock)).line !== answer) throw new Error("something else is at its address");
  return { ask, socket };
}

// What a server takes for its handle, as in a cluster's worker. The real one can change under it.
class Listener {
  constructor(name, address) {
    Object.assign(this, { name, address, real: null, referenced: true, backlog: 511 });
  }

  use(real) {
    const before = this.real;
    this.real = real;
    real.onconnection = (...event) => this.onconnection(...event);
    if (!this.referenced) real.unref();
    real.listen(this.backlog);
    before?.close();
    listeners.add(this);
  }

  listen(backlog) {
    this.backlog = backlog;
    return this.real.listen(backlog);
  }

  getsockname(out) {
    Object.assign(out, this.address);
    return 0;
  }

  ref() {
    this.referenced = true;
    this.real?.ref();
  }

  unref() {
    this.referenced = false;
    this.real?.unref();
  }

  close(done) {
    if (listeners.delete(this) && this.name.startsWith("/")) fs.rmSync(this.name, { force: true });
    this.real?.close(done);
  }

  get fd() {
    return this.real?.fd;
  }
}

function listen(address, port, addressType, backlog, fd, flags) {
  const natively = (at) => setUp.call(this, at, port, addressType, backlog, fd, flags);
  servers.add(this);
  this.once("close", () => servers.delete(this));
  follow();
  const name = nameOf(address, port);
  if (this._handle || (!name && typeof fd !== "number")) {
    natively(address);
  } else if (taken.includes(name)) {
    inherit(this, name, address, port, () => natively(address));
  } else if (name.startsWith("/") && bindAside(this, name, natively)) {
    adopt(this, name, backlog);
  } else {
    natively(address);
    if (this._handle && !name.startsWith("/")) adopt(this, name, backlog);
  }
}

// Empty unless it is an address that a client could know.
function nameOf(address, port) {
  if (port > 0) return `${address || "*"}:${port}`;
  if (port !== -1 || !address) return "";
  return address.startsWith("\0") ? `@${address.slice(1)}` : path.resolve(address);
}

// libuv removes the file that it bound when it closes the socket, and we close it to stand aside.
function bindAside(server, name, natively) {
  const aside = `${name}.${process.pid}`;
  const handle = Buffer.byteLength(aside) < 108 && net._createServerHandle(aside, -1, -1);
  if (typeof handle !== "object") return false;
  try {
    fs.linkSync(aside, name);
    fs.unlinkSync(aside);
  } catch {
    handle.close();
    return false;
  }
  server._handle = handle;
  natively(name);
  return Boolean(server._handle);
}

function adopt(server, name, backlog) {
  const real = server._handle;
  const listener = new Listener(name, {});
  if (real.getsockname) real.getsockname(listener.address);
  else asPipe(listener);
  for (const symbol of Object.getOwnPropertySymbols(real)) listener[symbol] = real[symbol];
  Object.assign(listener, { onconnection: real.onconnection, referenced: real.hasRef() });
  listener.backlog = backlog || listener.backlog;
  listener.use(real);
  server._handle = listener;
}

// The supervisor's socket has the permissions that the first generation gave it.
function asPipe(listener) {
  listener.getsockname = undefined;
  listener.fchmod = () => 0;
}

async function inherit(server, name, address, port, natively) {
  const family = net.isIPv4(address) ? "IPv4" : "IPv6";
  const listener = new Listener(name, { address: address || "::", family, port });
  if (port === -1) asPipe(listener);
  server._handle = listener;
  let handle;
  try {
    const { ask, socket } = await connect();
    ({ handle } = await ask(`bind ${name}`));
    socket.destroy();
  } catch {
    // Binding by itself gives the program the error that it would have had without us.
  }
  if (server._handle !== listener) {
    handle?.close();
  } else if (handle) {
    listener.use(handle);
    natively();
  } else {
    taken = taken.filter((other) => other !== name);
    server._handle = null;
    natively();
  }
}

async function follow() {
  if (following) return;
  following = true;
  try {
    const { ask, socket } = await connect();
    socket.unref();
    for (;;) await look(ask, JSON.parse((await ask("wait")).line));
  } catch {
    // The server keeps its sockets, and is replaced as a program that we know nothing of.
  }
}

async function look(ask, handover) {
  taken = Object.keys(handover?.addresses ?? {});
  if (!handover) return;
  guardPaths();
  for (const listener of listeners) {
    const { handle } = await ask(`have ${listener.name}`, listener.real);
    if (handle && listeners.has(listener)) listener.use(handle);
    else handle?.close();
  }
  if (handover.leaving) letConnectionsGo();
  let connections = 0;
  for (const server of servers) connections += server._connections;
  await ask(`done ${handover.round} ${connections}`);
}

// A client that is told to close loses nothing. One whose connection is closed under it may.
function letConnectionsGo() {
  for (const server of servers) {
    if (!leavingSince) server.prependListener("request", closeAfter);
    else if (Date.now() - leavingSince > IDLE_MS) server.closeIdleConnections?.();
  }
  leavingSince = leavingSince || Date.now();
}

function closeAfter(request, response) {
  response.shouldKeepAlive = false;
}

// The new generation removes the file to make room, and the old one to clear up.
function guardPaths() {
  if (guarding || !taken.some((name) => name.startsWith("/"))) return;
  guarding = true;
  const guard = (owner, name, instead) => {
    const remove = owner[name];
    owner[name] = (file, ...rest) =>
      taken.includes(path.resolve(String(file))) ? instead(rest.at(-1)) : remove(file, ...rest);
  };
  for (const name of ["unlink", "rm"]) {
    guard(fs, `${name}Sync`, () => {});
    guard(fs, name, (done) => process.nextTick(done, null));
    guard(fs.promises, name, async () => {});
  }
  require("module").syncBuiltinESMExports();
}

// An earlier Node.js cannot connect to an abstract socket.
const [major, minor] = process.versions.node.split(".").map(Number);
const isRecent = major > 20 || (major === 20 && minor >= 8);
const isMain = require("worker_threads").isMainThread;
if (supervisor && process.platform === "linux" && isRecent && isMain) {
  net.Server.prototype._listen2 = listen;
  guardPaths();
}
