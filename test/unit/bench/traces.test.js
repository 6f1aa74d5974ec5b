import assert from 'node:assert/strict';
import { test } from 'node:test';
import { arrivalsAt, readArrivals, readUsage } from '../../bench/traces.js';
import { rewritable } from '../scratch.js';

const TIMES = ['2024-02-29 23:59:59.5000000', '2024-02-29 23:59:59.75', '2024-03-01 00:00:01', '2024-03-01 00:00:01.5'];
const csv = (rows, end = '\n') => rows.join(end) + end;
const ARRIVALS = ['TIMESTAMP,Tokens', ...TIMES.map((time) => `${time},7`)];

test('request times read the same however the file was saved', (t) => {
  const write = rewritable(t);
  const forms = {
    plain: csv(ARRIVALS),
    'no last line end': ARRIVALS.join('\n'),
    'CRLF and a BOM': `\ufeff${csv(ARRIVALS, '\r\n')}`,
    quotes: csv(['"TIMESTAMP","Size; in ""tokens"""', ...TIMES.map((time) => `"${time}", "1,\n2"`)]),
    unsorted: csv([ARRIVALS[0], ...ARRIVALS.slice(1).reverse()]),
    semicolons: csv(ARRIVALS).replaceAll(',', ';'),
    tabs: csv(ARRIVALS).replaceAll(',', '\t'),
    'empty rows': `\n${csv(ARRIVALS, '\n,\n\n')}`,
    'no header': csv(TIMES),
    'the time second': csv(['Tokens,Time', ...TIMES.map((time) => `7,${time}`)]),
    zones: csv(['2024-02-29T23:59:59.5Z', '2024-03-01T05:29:59.75+05:30', '2024-02-29T19:00:01-05', TIMES[3]]),
    seconds: csv(['at', '10', '10.25', '11.5', '1.2e1']),
  };
  for (const [name, text] of Object.entries(forms)) {
    assert.deepEqual(readArrivals(write(text)), [0, 250, 1500, 2000], name);
  }
});

test('each column of use is a series, in the order of time', (t) => {
  assert.deepEqual(
    readUsage(rewritable(t)('timestamp,cpu,memory,host,\n600,3,30,n1,\n0,1.5,10,n1,\n300,2,2e1,n1,\n')),
    {
      stepMs: 300_000,
      series: [
        { name: 'cpu', values: [1.5, 2, 3] },
        { name: 'memory', values: [10, 20, 30] },
      ],
    },
  );
});

test('a bad file is refused with its path, line and cause', (t) => {
  const write = rewritable(t);
  const cases = [
    [readArrivals, '', ': is empty'],
    [readArrivals, 'time\n1\n', ': needs at least two rows of data'],
    [readArrivals, Buffer.from('time\n1\n2\n', 'utf16le'), ': is not text in UTF-8'],
    [readArrivals, 'time\n"1\n2\n', ', line 2: a quote is not closed'],
    [readArrivals, 'time\n5\n5\n', ': every request has the same time'],
    [readArrivals, 'time\n01/02/2024 10:00:00\n2\n', ', line 2: "01/02/2024 10:00:00" under time is not a number of'],
    [readArrivals, 'time\n2023-02-30 10:00:00\n2\n', ', line 2: "2023-02-30 10:00:00" under time is not'],
    [readArrivals, `time\n${TIMES[0]}\n\n2\n`, ', line 4: "2" under time is not a time like that of line 2'],
    [readUsage, 'time,cpu\n0,1,5\n5,2\n', ', line 2: has 3 cells'],
    [readUsage, 'time;cpu\n0;1,5\n5;2\n', ', line 2: "1,5" under cpu is not a number'],
    [readUsage, 'time,cpu\n0,1\n5,\n', ', line 3: "" under cpu is not a number'],
    [readUsage, 'time,cpu\n0,1\n5,-1\n', ', line 3: "-1" under cpu is not a number'],
    [readUsage, 'time,cpu\n0,1\n5,1\n5,2\n', ', line 4: has the same time as line 3'],
    [readUsage, 'time,cpu\n0,1\n5,1\n15,1\n', ', line 4: is 10 s after line 3, but rows are 5 s apart'],
    [readUsage, 'time\n0\n5\n', ': has no column of use'],
  ];
  for (const [read, text, cause] of cases) {
    const path = write(text);
    assert.throws(
      () => read(path),
      ({ message }) => message.startsWith(path + cause),
      cause,
    );
  }
  assert.throws(() => readUsage(`${write('')}.csv`), /file\.csv: cannot be read \(ENOENT\)/);
});

test('arrivals are scaled to a rate and a length, and begin again where they are too few', (t) => {
  const path = rewritable(t)('time\n100\n101\n104\n106\n');
  assert.deepEqual(arrivalsAt(path, { perSecond: 5, seconds: 0.6 }), [0, 100, 400]);
  assert.deepEqual(arrivalsAt(path, { perSecond: 5, seconds: 1.2 }), [0, 100, 400, 600, 800, 900]);
  assert.throws(() => arrivalsAt(path, { perSecond: 0, seconds: 1 }), /is not one request or more/);
});
