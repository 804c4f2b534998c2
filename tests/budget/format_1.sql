-- A ledger as format 1 stores it. Never edit this: every later release must open it.
PRAGMA application_id = 1111770964;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE audit (
    wallet TEXT NOT NULL, number INTEGER NOT NULL, at_us INTEGER NOT NULL, action TEXT NOT NULL,
    old INTEGER, new INTEGER, reason TEXT NOT NULL, PRIMARY KEY (wallet, number)
) STRICT, WITHOUT ROWID;
INSERT INTO "audit" VALUES('default',1,1798898222027375,'set_cap',100,200,'more');
CREATE TABLE calls (
    wallet TEXT NOT NULL, op TEXT NOT NULL, state TEXT NOT NULL, maximum INTEGER NOT NULL,
    intent TEXT NOT NULL, intent_sha256 TEXT NOT NULL, reserved_at_us INTEGER NOT NULL,
    quote_expires_at_us INTEGER, turn INTEGER, claimed_at_us INTEGER, billed_at_us INTEGER,
    charged INTEGER, evidence TEXT, UNIQUE (wallet, op)
) STRICT;
INSERT INTO "calls" VALUES('default','a','settled',60,'{"arguments":{"q":"x"},"currency":"USD","maximum":60,"quote":"price-v1","tool":"search"}','3795577639eea66a2d6f0556b20596d7113f33f8af3606a19e40eb662459daec',1798898222023405,NULL,0,1798898222024581,1798898222025054,20,'invoice');
INSERT INTO "calls" VALUES('default','b','unknown',60,'{"arguments":{"q":"x"},"currency":"USD","maximum":60,"quote":"price-v1","tool":"search"}','3795577639eea66a2d6f0556b20596d7113f33f8af3606a19e40eb662459daec',1798898222025467,NULL,1,1798898222025949,NULL,NULL,NULL);
CREATE TABLE wallets (
    name TEXT PRIMARY KEY, identity TEXT NOT NULL, currency TEXT NOT NULL,
    initial_cap INTEGER NOT NULL, initial_calls_per_minute INTEGER,
    cap INTEGER NOT NULL, calls_per_minute INTEGER, frozen INTEGER NOT NULL,
    audit_count INTEGER NOT NULL, call_count INTEGER NOT NULL,
    exposure TEXT NOT NULL  -- decimal digits: enough breaches would overflow 64 bits
) STRICT, WITHOUT ROWID;
INSERT INTO "wallets" VALUES('default','ee9862813fd56811','USD',100,10,200,10,0,1,2,'80');
CREATE UNIQUE INDEX calls_by_evidence ON calls (wallet, evidence) WHERE evidence IS NOT NULL;
CREATE UNIQUE INDEX calls_by_turn ON calls (wallet, turn) WHERE turn IS NOT NULL;
COMMIT;
