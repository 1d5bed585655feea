// Triggers in a move's target that hold the move at one of its steps.
import { sql } from "../support/postgres.js";
import { eventually } from "../support/waiting.js";

const GATES = {
  copying: { table: "log", event: "INSERT", condition: "true", mode: "REPLICA" },
  sealed: {
    table: "shards",
    event: "UPDATE",
    condition: "NEW.brought_by_move IS DISTINCT FROM OLD.brought_by_move",
  },
  decided: { table: "shards", event: "UPDATE", condition: "NEW.is_here AND NOT OLD.is_here" },
};

const GATE_FUNCTION = `
  CREATE TABLE closed_gates (name text);
  CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    WHILE EXISTS (SELECT FROM public.closed_gates WHERE name = TG_NAME) LOOP
      PERFORM pg_sleep(0.02);
    END LOOP;
    RETURN NULL;
  END $$;`;

export function buildGates(url) {
  const triggers = Object.entries(GATES).map(
    ([name, { table, event, condition, mode = "" }]) => `
      CREATE TRIGGER ${name} AFTER ${event} ON holdfast.${table}
        FOR EACH ROW WHEN (${condition}) EXECUTE FUNCTION gate();
      ALTER TABLE holdfast.${table} ENABLE ${mode} TRIGGER ${name};`,
  );
  return sql(url, GATE_FUNCTION + triggers.join(""));
}

/** `name` is a key of GATES. */
export function closeGate(url, name) {
  return sql(url, `INSERT INTO closed_gates VALUES ('${name}')`);
}

export function openGates(url) {
  return sql(url, "DELETE FROM closed_gates");
}

export function untilHeldAtGate(url) {
  const sleepers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
  return eventually("the move to reach the gate", () => sql(url, sleepers));
}
