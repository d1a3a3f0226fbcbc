class Completion<Part extends object> implements ProxyHandler<Part> {
  constructor(private makeRest: (() => object) | undefined) {}

  get(part: Part, name: PropertyKey): unknown {
    return part[name as keyof Part] ?? this.whole(part)[name as keyof Part];
  }

  has(part: Part, name: PropertyKey): boolean {
    return name in this.whole(part);
  }

  ownKeys(part: Part): (string | symbol)[] {
    return Reflect.ownKeys(this.whole(part));
  }

  getOwnPropertyDescriptor(part: Part, name: PropertyKey): PropertyDescriptor | undefined {
    return Reflect.getOwnPropertyDescriptor(this.whole(part), name);
  }

  defineProperty(part: Part, name: PropertyKey, descriptor: PropertyDescriptor): boolean {
    return Reflect.defineProperty(this.whole(part), name, descriptor);
  }

  deleteProperty(part: Part, name: PropertyKey): boolean {
    return Reflect.deleteProperty(this.whole(part), name);
  }

  preventExtensions(part: Part): boolean {
    return Reflect.preventExtensions(this.whole(part));
  }

  private whole(part: Part): Part {
    if (this.makeRest) Object.assign(part, this.makeRest());
    this.makeRest = undefined;
    return part;
  }
}

/** Like `{ ...part, ...makeRest() }`, but the rest is made only once something looks beyond `part`. */
export const withRestOnDemand = <Part extends object, Rest extends object>(part: Part, makeRest: () => Rest) =>
  new Proxy(part, new Completion<Part>(makeRest)) as Part & Rest;
