import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseMoment } from '../../../dist/cli/moment.js';

process.env.TZ = 'Europe/Berlin';
// The clocks went forward in the night before.
const NOW_MS = Date.parse('2027-03-28T10:30+02:00');

test('a time is read as people, Hadoop and Grafana write it', () => {
  const meant = {
    '2027-03-27T13:00Z': [
      'yesterday 14:00',
      '14:00',
      ' 14:00  Yesterday',
      'yesterday at 14:00',
      '2027-03-27 14:00',
      '2027-03-27T13:00:00Z',
      '2027-03-27 13:00 UTC',
      '2027-03-27T08:00-0500',
      '13:00z',
      '2027-03-27 14:00:00,000',
      '1806152400',
      '1806152400000',
    ],
    '2027-03-28T07:00Z': ['9:00', 'today 09:00', '90m', '1h30m ago', '-90m', 'now-90m', '1.5 hours ago'],
    '2027-03-27T23:00Z': ['today', '2027-03-28'],
    '2027-03-28T08:30Z': ['now'],
  };
  for (const [time, texts] of Object.entries(meant))
    for (const text of texts) assert.equal(parseMoment(text, NOW_MS), Date.parse(time), text);
});

test('what could mean two things, or nothing, is refused by name', () => {
  for (const text of [
    '',
    '01/02/2027',
    '14',
    '25:00',
    '14:60',
    '2027-02-30',
    '2027-13-01',
    '3M',
    '14:00 CST',
    '14:00+25',
    'x'.repeat(1e6),
  ])
    assert.throws(
      () => parseMoment(text, NOW_MS, 'since'),
      /^Error: --since: expected a time such as .{0,200}$/,
      text.slice(0, 20),
    );
});
