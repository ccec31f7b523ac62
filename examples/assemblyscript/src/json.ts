// JSON, which AssemblyScript's standard library lacks.

const enum Type { Null, Literal, Text, List, Object }

/** A JSON value. What is absent reads as null, and null reads as empty. */
export class Json {
  /** A string's value, or a number or a boolean as it is written. */
  text: string = "";
  items: Json[] = [];
  private members: Map<string, Json> = new Map();

  constructor(private type: Type = Type.Null) {}

  static parse(text: string): Json {
    return new Parser(text).document();
  }

  get isNull(): bool {
    return this.type == Type.Null;
  }

  keys(): string[] {
    return this.members.keys();
  }

  get(key: string): Json {
    return this.members.has(key) ? this.members.get(key) : new Json();
  }

  /** The text of a member. */
  at(key: string): string {
    return this.get(key).text;
  }

  set(key: string, value: Json): Json {
    this.members.set(key, value);
    return this;
  }

  put(key: string, value: string): Json {
    return this.set(key, scalar(Type.Text, value));
  }

  /** Lays another object's members over this one's. */
  merge(other: Json): Json {
    const keys = other.keys();
    for (let i = 0; i < keys.length; i++) this.set(keys[i], other.get(keys[i]));
    return this;
  }

  remove(key: string): void {
    this.members.delete(key);
  }

  push(item: Json): Json {
    this.items.push(item);
    return this;
  }

  /** Writes the value on one line. */
  toString(): string {
    if (this.type == Type.Null) return "null";
    if (this.type == Type.Literal) return this.text;
    if (this.type == Type.Text) return quote(this.text);
    if (this.type == Type.List) return "[" + this.items.map<string>((item: Json) => item.toString()).join(",") + "]";
    const parts = this.keys();
    for (let i = 0; i < parts.length; i++) parts[i] = quote(parts[i]) + ":" + this.get(parts[i]).toString();
    return "{" + parts.join(",") + "}";
  }
}

export function object(): Json {
  return new Json(Type.Object);
}

export function list(): Json {
  return new Json(Type.List);
}

export function integer(value: i32): Json {
  return scalar(Type.Literal, value.toString());
}

function scalar(type: Type, text: string): Json {
  const value = new Json(type);
  value.text = text;
  return value;
}

function quote(text: string): string {
  const parts = text.split("");
  for (let i = 0; i < parts.length; i++) {
    const code = text.charCodeAt(i);
    if (code < 0x20 || code == 0x22 || code == 0x5c) parts[i] = "\\u" + code.toString(16).padStart(4, "0");
  }
  return '"' + parts.join("") + '"';
}

/** There are no exceptions, so a document that is cut off or is no JSON parses as null. */
class Parser {
  private next: i32 = 0;
  private failed: bool = false;

  constructor(private text: string) {}

  document(): Json {
    const value = this.value();
    return this.failed || this.peek() != "" ? new Json() : value;
  }

  private peek(): string {
    while (this.next < this.text.length && this.text.charCodeAt(this.next) <= 0x20) this.next++;
    return this.text.charAt(this.next);
  }

  private take(token: string): bool {
    if (this.failed || this.peek() != token) return false;
    this.next++;
    return true;
  }

  private expect(token: string): void {
    if (!this.take(token)) this.failed = true;
  }

  private value(): Json {
    if (this.take("{")) {
      const members = object();
      if (this.take("}")) return members;
      do {
        const key = this.string();
        this.expect(":");
        members.set(key, this.value());
      } while (this.take(","));
      this.expect("}");
      return members;
    }
    if (this.take("[")) {
      const items = list();
      if (this.take("]")) return items;
      do items.push(this.value());
      while (this.take(","));
      this.expect("]");
      return items;
    }
    if (this.peek() == '"') return scalar(Type.Text, this.string());
    const start = this.next;
    while (this.next < this.text.length && !",]} \t\r\n".includes(this.text.charAt(this.next))) this.next++;
    const word = this.text.substring(start, this.next);
    if (word == "null") return new Json();
    if (word != "true" && word != "false" && isNaN(parseInt(word))) this.failed = true;
    return scalar(Type.Literal, word);
  }

  private string(): string {
    this.expect('"');
    const units: i32[] = [];
    while (!this.failed && this.next < this.text.length) {
      let unit = this.text.charCodeAt(this.next++);
      if (unit == 0x22) return String.fromCharCodes(units);
      if (unit == 0x5c) {
        const letter = this.text.charAt(this.next++);
        const short = "bfnrt".indexOf(letter);
        unit = short < 0 ? letter.charCodeAt(0) : "\b\f\n\r\t".charCodeAt(short);
        if (letter == "u") {
          unit = i32.parse(this.text.substr(this.next, 4), 16);
          this.next += 4;
        }
      }
      units.push(unit);
    }
    this.failed = true;
    return "";
  }
}
