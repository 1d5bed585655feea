// A network namespace for each zone, joined by a bridge on which the clients and HAProxy live.
import { readlinkSync } from "node:fs";
import { ZONES } from "../../deploy/layout.js";
import { Child, output } from "../integration/support/process.js";
import { eventually } from "../integration/support/waiting.js";

const BRIDGE = "region";
const FIRST_ZONE_HOST = 11;

function endpoint(host) {
  return { address: `10.0.0.${host}`, mac: `02:00:00:00:00:${String(host).padStart(2, "0")}` };
}

function ip(prefix, commands) {
  const [program, ...args] = [...prefix, "ip", "-batch", "-"];
  return output(program, args, { input: `${commands.join("\n")}\n` });
}

export class Network {
  #front = endpoint(1);
  #zones = new Map(ZONES.map((name, i) => [name, endpoint(FIRST_ZONE_HOST + i)]));

  static async create() {
    const network = new Network();
    await ip([], [`link add name ${BRIDGE} type bridge`]);
    await ip([], network.#setUp(network.#front, BRIDGE));
    for (const name of ZONES) {
      await network.#addZone(name);
    }
    return network;
  }

  /** The part of a layout that says where things are. */
  get layout() {
    const zones = Object.fromEntries([...this.#zones].map(([name, zone]) => [name, zone.address]));
    const { address } = this.#front;
    return { hostname: address, front: address, network: "10.0.0.0/24", zones };
  }

  /** A command that runs another inside the zone. */
  prefixOf(name) {
    return ["nsenter", `--net=/proc/${this.#zones.get(name).holder.process.pid}/ns/net`];
  }

  /** Its cable stays plugged in, and every frame to or from it is dropped. */
  cutOff(name) {
    return ip([], [`link set dev zone-${name} nomaster`]);
  }

  reconnect(name) {
    return ip([], [`link set dev zone-${name} master ${BRIDGE}`]);
  }

  async #addZone(name) {
    const zone = this.#zones.get(name);
    zone.holder = new Child("unshare", ["--net", "sleep", "infinity"]);
    const { pid } = zone.holder.process;
    const namespaceOf = (process) => readlinkSync(`/proc/${process}/ns/net`);
    await eventually("a namespace", () => namespaceOf(pid) !== namespaceOf("self"));
    const cable = `link add name zone-${name} type veth peer name uplink netns ${pid}`;
    await ip([], [cable, `link set dev zone-${name} master ${BRIDGE} up`]);
    await ip(this.prefixOf(name), this.#setUp(zone, "uplink"));
  }

  // Neighbours are fixed, or an unanswered ARP request would turn silence into "no route to host".
  #setUp(self, device) {
    const others = [this.#front, ...this.#zones.values()].filter((other) => other !== self);
    return [
      "link set dev lo up",
      `link set dev ${device} address ${self.mac} up`,
      `address add ${self.address}/24 dev ${device}`,
      ...others.map(({ address, mac }) => `neighbour add ${address} lladdr ${mac} dev ${device}`),
    ];
  }
}
