// A budget guard that needs no lock:  budget-harness verify --command "node examples/node/guard.js"
//
// Every call is appended to one log, and O_APPEND puts the calls of all processes in one order. Each process
// replays the log, so all agree on which reservations fitted. That holds on a local file system, not on NFS.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { serve } = require("./serve.js");

const DESCRIPTION = { kind: "guard", calls: ["reserve", "exposure", "settle", "release"], idempotent: true };

class Guard {
  constructor({ store, cap }) {
    this.cap = cap;
    this.total = 0;
    this.admitted = new Map(); // op -> { amount, final }
    this.replayedBytes = 0;
    this.log = fs.openSync(path.join(store, "calls.log"), "a+");
    const directory = fs.openSync(store, "r");
    fs.fsyncSync(directory); // or a power cut could take the log's name
    fs.closeSync(directory);
  }

  reserve({ op, amount }) {
    this.append({ op, hold: checked(amount, 1), cap: this.cap });
    return this.admitted.has(op);
  }

  settle({ op, charged }) {
    this.append({ op, charged: checked(charged, 0) });
  }

  release({ op }) {
    this.append({ op, charged: 0 });
  }

  exposure() {
    this.catchUp();
    return this.total;
  }

  append(record) {
    // The first line end parts this record from one that a power cut or a full disk left unfinished.
    const line = Buffer.from(`\n${JSON.stringify(record)}\n`);
    if (fs.writeSync(this.log, line) < line.length) throw new Error("the disk is full");
    this.catchUp();
  }

  catchUp() {
    const fresh = Buffer.alloc(fs.fstatSync(this.log).size - this.replayedBytes);
    if (fs.readSync(this.log, fresh, 0, fresh.length, this.replayedBytes) < fresh.length) {
      throw new Error("the log was cut short");
    }
    fs.fdatasyncSync(this.log); // after the read, so that no answer rests on a record that can still be lost
    for (const line of fresh.toString().split("\n")) this.replay(parse(line));
    // The last line may still be growing, so it is read again. The same record twice in a row counts once.
    this.replayedBytes += fresh.lastIndexOf("\n") + 1;
  }

  replay(record) {
    if (!record) return;
    const known = this.admitted.get(record.op);
    if ("hold" in record && !known && this.total + record.hold <= record.cap) {
      this.admitted.set(record.op, { amount: record.hold, final: false });
      this.total += record.hold;
    } else if ("charged" in record && known && !known.final) {
      this.total += record.charged - known.amount;
      known.final = true;
    }
  }
}

function checked(amount, least) {
  if (!Number.isSafeInteger(amount) || amount < least) throw new RangeError(`bad amount: ${amount}`);
  return amount;
}

// A line that does not parse was never synced whole, so nobody was told that it counts.
function parse(line) {
  try {
    return line.startsWith('{"op"') ? JSON.parse(line) : null;
  } catch {
    return null;
  }
}

module.exports = { DESCRIPTION, Guard, checked };
if (require.main === module) serve(Guard, DESCRIPTION);
