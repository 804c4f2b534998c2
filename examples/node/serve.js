// The JSON-lines protocol of docs/protocol.md, for any class whose methods take a request.
"use strict";
const readline = require("node:readline");

function serve(Target, description) {
  let handle;

  function answer(request) {
    if (request.call === "describe") return { protocol: 1, ...description };
    if (request.call === "create") return Target.create(request);
    if (request.call !== "open") return handle[request.call](request);
    handle = new Target(request);
  }

  readline.createInterface({ input: process.stdin }).on("line", (line) => {
    const request = JSON.parse(line);
    let reply;
    try {
      reply = { id: request.id, result: answer(request) };
    } catch (error) {
      reply = { id: request.id, error: String(error) };
    }
    console.log(JSON.stringify(reply));
  });
}

module.exports = { serve };
