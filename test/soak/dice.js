import { createHash } from 'node:crypto';

/** Seeded choices. Each activity has dice of its own, so that its choices do not depend on the timing of the others. */
export class Dice {
  #name;
  #throws = 0;

  constructor(seed, name) {
    this.#name = `${seed} ${name}`;
  }

  /** A whole number, both ends included. */
  between(least, most) {
    const drawn = createHash('sha256')
      .update(`${this.#name} ${this.#throws++}`)
      .digest()
      .readUInt32BE();
    return least + (drawn % (most - least + 1));
  }

  oneOf(...choices) {
    return choices[this.between(0, choices.length - 1)];
  }
}
