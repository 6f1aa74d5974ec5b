/** This machine cannot provide something. The message says why, and is shown as the reason for a skip. */
export class Unavailable extends Error {}
