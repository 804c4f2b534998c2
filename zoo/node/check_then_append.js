// The Node example's twin. It decides before it appends, so that refusals stay out of the log.
"use strict";
const { DESCRIPTION, Guard, checked } = require("../../examples/node/guard.js");
const { serve } = require("../../examples/node/serve.js");

class CheckThenAppend extends Guard {
  reserve({ op, amount }) {
    if (this.exposure() + checked(amount, 1) > this.cap) return this.admitted.has(op);
    this.append({ op, hold: amount, cap: Number.MAX_SAFE_INTEGER });
    return true;
  }
}

serve(CheckThenAppend, DESCRIPTION);
