import { type Kind, suggest } from './kind.js';

/**
 * ICU takes each of these for one place, as Java does, and often not the one that is meant: its BST is Dhaka, and its
 * EST has no summer time.
 */
const AMBIGUOUS: Record<string, string[]> = {
  ACT: ['Australia/Darwin', 'Australia/Sydney', 'America/Rio_Branco'],
  ART: ['America/Argentina/Buenos_Aires', 'Africa/Cairo'],
  AST: ['America/Halifax', 'Asia/Riyadh', 'America/Anchorage'],
  BST: ['Europe/London', 'Asia/Dhaka'],
  CST: ['Asia/Shanghai', 'America/Chicago', 'America/Havana'],
  ECT: ['America/Guayaquil', 'Europe/Paris'],
  EST: ['America/New_York', 'America/Panama'],
  IST: ['Asia/Kolkata', 'Asia/Jerusalem', 'Europe/Dublin'],
  MST: ['America/Denver', 'America/Phoenix', 'Asia/Kuala_Lumpur'],
  NST: ['America/St_Johns', 'Pacific/Auckland'],
  PST: ['America/Los_Angeles', 'Asia/Manila'],
  SST: ['Asia/Singapore', 'Pacific/Pago_Pago', 'Pacific/Guadalcanal'],
};

/** ICU does not know these. */
const UNKNOWN: Record<string, string[]> = {
  CDT: ['America/Chicago'],
  CEST: ['Europe/Berlin'],
  EDT: ['America/New_York'],
  HKT: ['Asia/Hong_Kong'],
  KST: ['Asia/Seoul'],
  MDT: ['America/Denver'],
  PDT: ['America/Los_Angeles'],
  SGT: ['Asia/Singapore'],
};

function icuNameOf(timeZone: string): string | undefined {
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

export const TIME_ZONE: Kind<string> = {
  expected: 'a time zone, such as Asia/Shanghai',
  json: { type: 'string', not: { enum: Object.keys(AMBIGUOUS) } },
  read(text) {
    const upper = text.toUpperCase();
    const candidates = AMBIGUOUS[upper];
    if (candidates) return suggest(candidates, `${upper} is ambiguous`);
    const name = icuNameOf(text);
    // Only its letter case is taken, since ICU has old names for some zones.
    if (name) return name.toUpperCase() === upper ? name : text;
    // POSIX and people give an offset opposite signs.
    const [, sign, hours] = /^(?:UTC|GMT)? ?([+-])0?(\d|1[0-2])(?::?00)?$/.exec(upper) ?? [];
    if (!sign) return suggest(UNKNOWN[upper] ?? []);
    return suggest([
      `Etc/GMT${sign === '+' ? '-' : '+'}${hours} for ${hours} h ${sign === '+' ? 'ahead of' : 'behind'} UTC`,
    ]);
  },
};
