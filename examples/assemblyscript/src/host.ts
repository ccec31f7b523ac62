// The wire: requests, answers and host functions.

import { Host, Memory } from "@extism/as-pdk";
import { error_set, length } from "@extism/as-pdk/lib/env";
import { Json, object } from "./json";

@external("extism:host/user", "http")
declare function hostHttp(block: u64): u64;

@external("extism:host/user", "log")
declare function hostLog(block: u64): u64;

/** Stands in for the import env.abort, which the host does not have. */
function abort(message: string | null, file: string | null, line: u32, column: u32): void {
  error_set(Memory.allocateString(`${message ? message : "abort"} at ${file ? file : "?"}:${line}:${column}`).offset);
  unreachable();
}

export function request(): Json {
  return Json.parse(Host.inputString());
}

export function answer(envelope: Json): i32 {
  // Host.outputString takes the length in UTF-16 units, and so cuts off text that is not ASCII.
  Host.outputMemory(Memory.allocateString(envelope.toString()));
  return 0;
}

export function success(result: Json): Json {
  return object().set("result", result);
}

export function failure(errorClass: string, message: string, mend: string = ""): Json {
  return object().set("error", object().put("class", errorClass).put("message", message).put("mend", mend));
}

export function failed(envelope: Json): bool {
  return !envelope.get("error").isNull;
}

export class Block {
  constructor(public envelope: Json, public body: string) {}
}

export function http(head: Json, body: string): Block {
  const sent = Memory.allocateString(head.toString() + (body == "" ? "" : "\n" + body));
  return receive(sent, hostHttp(sent.offset));
}

export function log(level: string, message: string): void {
  const sent = Memory.allocateString(object().put("level", level).put("message", message).toString());
  receive(sent, hostLog(sent.offset));
}

function receive(sent: Memory, offset: u64): Block {
  const got = new Memory(offset, length(offset));
  const text = got.toString();
  sent.free();
  got.free();
  const end = text.indexOf("\n");
  return end < 0 ? new Block(Json.parse(text), "") : new Block(Json.parse(text.substring(0, end)), text.substring(end + 1));
}
