// A layout's passwords, and the authority that etcd, Patroni and PostgreSQL know each other by.
// Each is made once and kept, so that filling the templates in again locks nobody out.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const PASSWORD_BYTES = 24;
const AUTHORITY_DAYS = 3650;
const CERTIFICATE_DAYS = 825;

export class Secrets {
  #directory;

  constructor(directory) {
    this.#directory = directory;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    if (!existsSync(this.authority)) {
      this.#certify("authority", AUTHORITY_DAYS, []);
    }
  }

  get authority() {
    return join(this.#directory, "authority.pem");
  }

  password(role) {
    const path = join(this.#directory, `${role}.password`);
    if (!existsSync(path)) {
      writeFileSync(path, randomBytes(PASSWORD_BYTES).toString("hex"), { mode: 0o600 });
    }
    return readFileSync(path, "utf8").trim();
  }

  /** Issues a new certificate for servers and clients at `addresses`. Returns the files' paths. */
  issue(name, addresses) {
    return this.#certify(name, CERTIFICATE_DAYS, [
      ...["-CA", "authority.pem", "-CAkey", "authority-key.pem"],
      ...["-addext", "basicConstraints=critical,CA:FALSE"],
      ...["-addext", "extendedKeyUsage=serverAuth,clientAuth"],
      ...["-addext", `subjectAltName=${addresses.map((address) => `IP:${address}`).join(",")}`],
    ]);
  }

  #certify(name, days, extraArgs) {
    const [certificate, key] = [`${name}.pem`, `${name}-key.pem`];
    const args = [
      ...["req", "-x509", "-days", String(days), "-subj", `/CN=holdfast-${name}`],
      ...["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"],
      ...["-out", certificate, "-keyout", key],
    ];
    execFileSync("openssl", [...args, ...extraArgs], { cwd: this.#directory, stdio: "pipe" });
    return { certificate: join(this.#directory, certificate), key: join(this.#directory, key) };
  }
}
