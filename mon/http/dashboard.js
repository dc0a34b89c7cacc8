// Draws the overview once a second. All text enters the page as text nodes, never as markup.
'use strict';

const MAX_PG_CELLS = 2048;
const MAX_TIMELINE_OSDS = 16;
const LEAST_SPAN_SECONDS = 30;
// Worst first.
const PG_STATES = {
  x: ['bad', 'down, unfound or damaged'], u: ['idle', 'unknown'], p: ['idle', 'peering'],
  l: ['lease', 'laggy or wait'], d: ['warn', 'degraded'], r: ['busy', 'recovering'],
  c: ['good', 'active'],
};
const SEVERITIES = {HEALTH_OK: 'good', HEALTH_WARN: 'warn', HEALTH_ERR: 'bad'};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const box = id => document.getElementById(id);
const show = (id, ...children) => box(id).replaceChildren(...children.flat(2));
const faint = text => html('p', {class: 'faint'}, text);
const badge = (color, text) => html('span', {class: `badge ${color}`}, text);
const tip = text => svg('title', {}, text);

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; unit++) value /= base;
  return `${value < 100 ? Number(value.toPrecision(3)) : Math.round(value)}${units[unit]}`;
}
const size = bytes => scaled(bytes, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);
const number = value => Math.round(value).toLocaleString('en');
const duration = seconds => scaled(seconds * 1e6, 1000, [' µs', ' ms', ' s']);
const percent = ratio => `${Math.round(ratio * 100)}%`;
const clock = time => new Date(time * 1000).toLocaleTimeString('en-GB');

function bar(color, ratio, mark) {
  const filled = html('i', {}), marker = html('u', {});
  filled.style.width = percent(Math.min(ratio, 1));
  marker.style.left = percent(Math.min(mark ?? 0, 1));
  return html('div', {class: `bar ${color}`}, filled, mark ? [marker] : []);
}

function table(headings, rows) {
  const row = (tag, cells) => html('tr', {}, cells.map(cell => html(tag, {}, cell)));
  return html('table', {}, row('th', headings), rows.map(cells => row('td', cells)));
}

function legend(entries) {
  return html('div', {class: 'legend'},
    entries.map(([color, text]) => html('span', {}, html('i', {class: color}), text)));
}

function drawFigures({status}) {
  const {monmap, osdmap, pgmap, activity} = status;
  show('figures', [
    ['Monitors', `${monmap.quorum.length} of ${monmap.num_mons}`, `led by mon.${monmap.leader}`],
    ['OSDs up', `${osdmap.num_up_osds} of ${osdmap.num_osds}`, `${osdmap.num_in_osds} in`],
    ['Clean PGs', `${number(pgmap.num_clean_pgs)} of ${number(pgmap.num_pgs)}`, `epoch ${osdmap.epoch}`],
    ['Objects', number(pgmap.num_objects), size(pgmap.data_bytes)],
    ['Space used', size(pgmap.bytes_used), `of ${size(pgmap.bytes_total)}`],
    ['Clients', `${number(activity.reads + activity.writes)} op/s`,
      `${size(activity.read_bytes + activity.write_bytes)}/s`],
  ].map(([name, value, note]) => html('div', {}, html('h2', {}, name), html('b', {}, value), faint(note))));
}

function drawHealth({status: {health, fsid}}) {
  const checks = Object.entries(health.checks);
  box('status').className = `badge ${SEVERITIES[health.status]}`;
  show('status', health.status);
  show('cluster', fsid);
  show('health', checks.length ? checks.map(([name, check]) => html('div', {class: 'check'},
    html('p', {}, badge(SEVERITIES[check.severity], name), ` ${check.detail[0].message}`,
      check.summary.count > 1 ? `, and ${check.summary.count - 1} more` : ''),
    faint(`${check.affects} ${check.mend}`))) : faint('Nothing is wrong.'));
}

function drawRecovery({recovery}) {
  if (!recovery.jobs) return show('recovery', faint('No background work.'));
  const timeLeft = recovery.seconds_left === null ? 'unknown' : `${number(recovery.seconds_left)} s`;
  return show('recovery',
    html('p', {}, `${number(recovery.objects_left)} objects (${size(recovery.bytes_left)}) left in ${recovery.jobs} PGs`),
    bar('busy', recovery.objects_done / (recovery.objects_done + recovery.objects_left || 1)),
    table(['rate', 'time left', 'limited by'], [[
      `${number(recovery.objects_per_second)} objects/s, ${size(recovery.bytes_per_second)}/s`,
      timeLeft, recovery.limited_by]]),
    recovery.pgs.slice(0, 3).map(job => faint(`pg ${job.pg} waits: ${job.reason}`)));
}

function drawHosts({osds}) {
  const place = osd => [osd.rack, osd.host].filter(Boolean).join(' / ');
  const sorted = [...osds].sort((a, b) => place(a).localeCompare(place(b), 'en', {numeric: true}));
  show('hosts', table(['host', 'OSD', 'state', 'PGs', 'used', ''], sorted.map((osd, i) => [
    i && place(sorted[i - 1]) === place(osd) ? '' : place(osd), `osd.${osd.id}`,
    badge(osd.up ? 'good' : 'bad', (osd.up ? 'up' : osd.dead ? 'dead' : 'down') + (osd.in ? '' : ', out')),
    number(osd.pgs), osd.bytes_total ? `${size(osd.bytes_used)} of ${size(osd.bytes_total)}` : '',
    osd.bytes_total ? bar('busy', osd.utilization / 100) : ''])));
}

// In a very large pool, a cell stands for the worst of several PGs.
function pgCells(pool, width) {
  const group = Math.ceil(pool.pgs.length / MAX_PG_CELLS), count = Math.ceil(pool.pgs.length / group);
  const pitch = count > 256 ? 9 : 18, columns = Math.max(Math.floor(width / pitch), 1);
  return svg('svg', {height: Math.ceil(count / columns) * pitch}, Array.from({length: count}, (_, i) => {
    const letters = pool.pgs.slice(i * group, (i + 1) * group);
    const [color, name] = Object.entries(PG_STATES).find(([letter]) => letters.includes(letter))[1];
    return svg('rect', {class: color, x: i % columns * pitch, y: Math.floor(i / columns) * pitch,
      width: pitch - 2, height: pitch - 2, rx: 2}, tip(`${pool.id}.${(i * group).toString(16)}: ${name}`));
  }));
}

function drawPgs({pools}) {
  const letters = [...pools.map(pool => pool.pgs).join('')];
  const counts = Object.entries(PG_STATES).map(([letter, [color, name]]) =>
    [color, name, letters.filter(each => each === letter).length]);
  show('pgs', pools.length ? pools.map(pool => [
    html('p', {}, html('bdi', {}, pool.name),
      html('span', {class: 'faint'}, ` ${number(pool.stats.objects)} objects, ${size(pool.stats.stored)}`)),
    pgCells(pool, box('pgs').clientWidth)]) : faint('There are no pools.'),
  legend(counts.filter(entry => entry[2]).map(([color, name, count]) => [color, `${count} ${name}`])));
}

// From a time to its place between `left` and `right`, and the labels of both ends.
function timeAxis({time, history}, left, right, y) {
  const start = Math.min(history[0]?.time ?? time, time - LEAST_SPAN_SECONDS);
  return {
    start,
    x: at => left + (right - left) * Math.max(at - start, 0) / (time - start),
    labels: [svg('text', {x: left, y}, clock(start)), svg('text', {x: right, y, 'text-anchor': 'end'}, clock(time))],
  };
}

function drawChart(overview, id, format, lines) {
  const {history} = overview, left = 66, top = 8, bottom = 100, width = box(id).clientWidth;
  const axis = timeAxis(overview, left, width, bottom + 15);
  const most = Math.max(...history.flatMap(sample => lines.map(([key]) => sample[key])), 0);
  const y = value => bottom - (bottom - top) * value / (most || 1);
  show(id, svg('svg', {height: bottom + 18}, axis.labels,
    (most ? [0, most / 2, most] : [0]).map(value => [
      svg('line', {x1: left, x2: width, y1: y(value), y2: y(value)}),
      svg('text', {x: left - 6, y: y(value) + 4, 'text-anchor': 'end'}, format(value))]),
    lines.map(([key, color]) => svg('polyline', {class: color,
      points: history.map(sample => `${axis.x(sample.time)},${y(sample[key])}`).join(' ')}))),
  legend(lines.map(([key, color, name]) => [color, `${name} ${format(history.at(-1)?.[key] ?? 0)}`])));
}

function drawCharts(overview) {
  drawChart(overview, 'requests', value => `${number(value)}/s`, [['reads', 'good', 'reads'], ['writes', 'busy', 'writes']]);
  drawChart(overview, 'throughput', value => `${size(value)}/s`,
    [['read_bytes', 'good', 'read'], ['write_bytes', 'busy', 'written'], ['recovery_bytes', 'warn', 'recovered']]);
  drawChart(overview, 'latency', duration, [['read_latency', 'good', 'read'], ['write_latency', 'busy', 'write'],
    ['read_p99', 'warn', 'read p99'], ['write_p99', 'lease', 'write p99']]);
}

const OSD_PHASES = {up: ['good', 'up'], down: ['warn', 'down, and may hold a lease'], dead: ['bad', 'dead: its lease is void']};

// [from, to, color, description]. Before its first event, an OSD was what that event ended.
function osdSpans(osd, {events, time}) {
  const own = events.filter(event => event.osd === osd.id && event.kind in OSD_PHASES);
  const present = osd.up ? 'up' : osd.dead ? 'dead' : 'down';
  const before = own.length ? {up: null, down: 'up', dead: 'down'}[own[0].kind] : present;
  const phases = [{time: 0, kind: before}, ...own];
  return phases.flatMap((phase, i) => phase.kind ? [[phase.time, phases[i + 1]?.time ?? time,
    OSD_PHASES[phase.kind][0], phase.message ?? OSD_PHASES[phase.kind][1]]] : []);
}

function drawTimeline(overview) {
  const {events, history, osds} = overview, left = 66, pitch = 16, width = box('timeline').clientWidth;
  const changed = osd => events.findLastIndex(event => event.osd === osd.id);
  const shown = [...osds].sort((a, b) => changed(b) - changed(a)).slice(0, MAX_TIMELINE_OSDS).sort((a, b) => a.id - b.id);
  const leaseRow = key => [`PGs ${key}`, history.filter(sample => sample[key]).map(sample =>
    [sample.time - 1, sample.time, 'lease', `${sample[key]} PGs: ${key}`])];
  const rows = [...shown.map(osd => [`osd.${osd.id}`, osdSpans(osd, overview)]), leaseRow('laggy'), leaseRow('wait')];
  const bottom = (rows.length + 1) * pitch, axis = timeAxis(overview, left, width, bottom + 14);
  let labelledAt = -Infinity;
  const epochs = events.filter(event => event.time >= axis.start && !['raised', 'cleared'].includes(event.kind)).map(event => {
    const x = axis.x(event.time), labelled = x - labelledAt > 36;
    if (labelled) labelledAt = x;
    return [svg('line', {x1: x, x2: x, y1: 12, y2: bottom}, tip(event.message)),
      ...labelled ? [svg('text', {x, y: 10, 'text-anchor': 'end'}, `e${event.epoch}`)] : []];
  });
  show('timeline', svg('svg', {height: bottom + 18}, axis.labels, epochs, rows.map(([name, spans], i) => [
    svg('text', {x: 0, y: (i + 1) * pitch + 10}, name),
    ...spans.filter(([from, to]) => to > from && to > axis.start).map(([from, to, color, text]) => svg('rect', {class: color,
      x: axis.x(from), y: (i + 1) * pitch + 1, width: Math.max(axis.x(to) - axis.x(from), 2), height: pitch - 5}, tip(text)))])),
  legend([...Object.values(OSD_PHASES), ['lease', 'PGs that wait for a lease']]));
}

function drawQueues({queues}) {
  show('queues', table(['queue', 'jobs', 'dominant', 'share', 'with the fair share marked'], queues.map(queue => [
    html('bdi', {}, queue.queue), number(queue.apps), queue.dominant ?? '', percent(queue.share),
    bar('busy', queue.share, queue.fair_share)])));
}

function drawLog({events}) {
  show('log', table([], events.slice(-50).reverse().map(event => [clock(event.time), `e${event.epoch}`, event.message])));
}

async function refresh() {
  try {
    const response = await fetch('overview.json', {signal: AbortSignal.timeout(5000)});
    if (!response.ok) throw new Error(await response.text());
    const overview = await response.json();
    for (const draw of [drawFigures, drawHealth, drawRecovery, drawHosts, drawPgs, drawCharts, drawTimeline, drawQueues, drawLog])
      draw(overview);
    show('problem');
  } catch (error) {
    show('problem', `What is shown is out of date. ${error.message}`);
  }
  box('problem').hidden = !box('problem').textContent;
  document.querySelector('main').className = box('problem').hidden ? '' : 'stale';
  setTimeout(refresh, 1000);
}

refresh();
