// What the browser keeps over a reload. Where it blocks storage, the page's own copy has to do.
const copy = new Map();

export function remember(name, text, storage = "localStorage") {
  try {
    window[storage].setItem(`seckill-shop:${name}`, text);
  } catch {
    copy.set(name, text);
  }
}

export function recall(name, storage = "localStorage") {
  try {
    return copy.get(name) ?? window[storage].getItem(`seckill-shop:${name}`);
  } catch {
    return null;
  }
}
