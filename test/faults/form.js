// COTENANT_FAULTS=long runs the long form, and COTENANT_SEED picks other moments.
import assert from 'node:assert/strict';
import { randomFrom } from '../rigs/models/simulation.js';

export const isLong = process.env.COTENANT_FAULTS === 'long';
export const SEED = Number(process.env.COTENANT_SEED || 1);
assert.ok(Number.isInteger(SEED), 'COTENANT_SEED is a whole number');

const random = randomFrom(Math.imul(SEED, 2654435761));
/** Both ends included. */
export const between = (least, most) => least + Math.floor(random() * (most - least + 1));
export const oneOf = (...choices) => choices[between(0, choices.length - 1)];
