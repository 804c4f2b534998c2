-- A ledger as release 0.1.0 stored it in PostgreSQL. Never edit this: every later release must open it.
CREATE TABLE budget_format (version integer NOT NULL);
INSERT INTO budget_format VALUES (1);
CREATE TABLE budget_wallets (
    name text COLLATE "C" PRIMARY KEY, identity text NOT NULL, currency text NOT NULL,
    initial_cap bigint NOT NULL, initial_calls_per_minute bigint,
    cap bigint NOT NULL, calls_per_minute bigint, frozen boolean NOT NULL,
    audit_count bigint NOT NULL, call_count bigint NOT NULL, exposure numeric NOT NULL
);
CREATE TABLE budget_calls (
    wallet text COLLATE "C", op text COLLATE "C", state text NOT NULL, maximum bigint NOT NULL,
    intent text NOT NULL, intent_sha256 text NOT NULL, reserved_at_us bigint NOT NULL,
    quote_expires_at_us bigint, turn bigint, claimed_at_us bigint, billed_at_us bigint,
    charged bigint, evidence text COLLATE "C", PRIMARY KEY (wallet, op)
);
CREATE UNIQUE INDEX budget_calls_by_evidence ON budget_calls (evidence, wallet) WHERE evidence IS NOT NULL;
CREATE UNIQUE INDEX budget_calls_by_turn ON budget_calls (turn, wallet) WHERE turn IS NOT NULL;
CREATE TABLE budget_audit (
    wallet text COLLATE "C", number bigint, at_us bigint NOT NULL, action text NOT NULL,
    old bigint, new bigint, reason text NOT NULL, PRIMARY KEY (wallet, number)
);
INSERT INTO budget_wallets VALUES ('default', 'ba0ad01d36a3b8e1', 'USD', 100, 10, 200, 10, false, 1, 2, 80);
INSERT INTO budget_calls VALUES ('default', 'a', 'settled', 60, '{"arguments":{"q":"x"},"currency":"USD","maximum":60,"quote":"price-v1","tool":"search"}', '3795577639eea66a2d6f0556b20596d7113f33f8af3606a19e40eb662459daec', 1799070179599632, NULL, 0, 1799070179601442, 1799070179602606, 20, 'invoice');
INSERT INTO budget_calls VALUES ('default', 'b', 'unknown', 60, '{"arguments":{"q":"x"},"currency":"USD","maximum":60,"quote":"price-v1","tool":"search"}', '3795577639eea66a2d6f0556b20596d7113f33f8af3606a19e40eb662459daec', 1799070179604122, NULL, 1, 1799070179607130, NULL, NULL, NULL);
INSERT INTO budget_audit VALUES ('default', 1, 1799070179611492, 'set_cap', 100, 200, 'more');
