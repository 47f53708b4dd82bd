// Charts. Each also gives its numbers as text.

const svg = (tag, attributes, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

function amount(value, unit = '') {
  if (unit === '%') return value.toFixed(1) + '%';
  if (unit === 's') return value < 1 && value > 0 ? Math.round(value * 1000) + ' ms' : +value.toFixed(value < 100 ? 1 : 0) + ' s';
  return +value.toPrecision(4) + unit;
}

// roundUp gives the top of an axis with four even steps.
function roundUp(most) {
  const power = 10 ** Math.floor(Math.log10((most || 1) / 4));
  return 4 * power * [1, 2, 2.5, 5, 10].find(step => 4 * step * power >= most);
}

const plot = {width: 1000, height: 220, left: 64, top: 12, bottom: 30};

function frame(c, top, unit) {
  const y = value => plot.top + (plot.height - plot.top - plot.bottom) * (1 - value / top);
  return [y, svg('svg', {viewBox: `0 0 ${plot.width} ${plot.height}`, role: 'group', 'aria-label': c.Title}, [0, 1, 2, 3, 4].map(step => [
    svg('line', {x1: plot.left, x2: plot.width, y1: y(top * step / 4), y2: y(top * step / 4)}),
    svg('text', {x: plot.left - 8, y: y(top * step / 4) + 4, 'text-anchor': 'end'}, amount(top * step / 4, unit))]))];
}

// told makes part of a chart say its text below it, under the pointer or the keyboard's focus.
function told(caption, text, ...shapes) {
  const tell = () => caption.textContent = text;
  return svg('g', {tabindex: 0, role: 'img', 'aria-label': text.split('\n')[0], mouseenter: tell, focus: tell}, shapes);
}

function columns(c) {
  const stacked = c.Kind === 'columns', caption = h('p.caption', {});
  const [y, picture] = frame(c, roundUp(Math.max(...c.Rows.map(r => stacked ? r.Values[0] + r.Values[1] : Math.max(...r.Values)))), c.Unit);
  const step = Math.min((plot.width - plot.left) / c.Rows.length, 70), width = step * (stacked ? 0.7 : 0.38);
  const label = r => r.When ? when(r.When) : r.Label;
  c.Rows.forEach((r, i) => {
    const x = plot.left + step * (i + 0.15);
    caption.textContent = `${label(r)}: ${c.Series.map((name, k) => name + ' ' + amount(r.Values[k], c.Unit)).join(', ')}; ${r.Note}`;
    picture.append(told(caption, caption.textContent, r.Values.map((value, k) => svg('rect', {
      class: 'series' + k, x: stacked ? x : x + k * width, width, y: y(value + (stacked && k ? r.Values[0] : 0)), height: y(0) - y(value),
    }))));
    if (i % Math.ceil(190 / step) === 0 && x < plot.width - 150) picture.append(svg('text', {x, y: plot.height - 10}, label(r)));
  });
  return [h('p.legend', {}, c.Series.map((name, k) => h('span', {}, h('i.series' + k, {}), name))), picture, caption];
}

function points(c) {
  const [y, picture] = frame(c, 100, ''), caption = h('pre.caption', {}, 'Point at a choice, or tab to it, for its tests.');
  const right = roundUp(Math.max(...c.Rows.map(r => r.Values[0]))), most = Math.max(1, ...c.Rows.map(r => r.Values[2]));
  const x = value => plot.left + (plot.width - plot.left - 30) * value / right;
  for (const step of [0, 1, 2, 3, 4]) picture.append(svg('text', {x: x(right * step / 4), y: plot.height - 10, 'text-anchor': 'middle'}, amount(right * step / 4)));
  for (const r of c.Rows) {
    const text = `${r.Label}: ${c.Series.map((name, k) => amount(r.Values[k]) + ' ' + name).join(', ')}\n${r.Note}`;
    picture.append(told(caption, text, svg('circle', {class: 'series1', cx: x(r.Values[0]), cy: y(r.Values[1]), r: 4 + 5 * r.Values[2] / most})));
  }
  return [h('p.legend', {}, `Across: ${c.Series[0]}. Up: ${c.Series[1]}. Larger: more ${c.Series[2]}.`), picture, caption];
}

function bars(c) {
  const top = c.Unit === '%' ? 100 : c.Rows.reduce((most, r) => Math.max(most, r.Values?.[0] ?? 0), 0);
  return some(c.Rows, r => h('tr', {title: r.Note},
    h('th', {scope: 'row'}, r.Link ? link(r.Link, r.Label) : r.Label, r.Stale && h('span.stale', {}, 'older than the source')),
    c.Kind === 'list' ? h('td', {}, r.Note) : [
      h('td.bar', {}, h('div', {}, h('i.series1', {style: `width: ${100 * r.Values[0] / top}%`}))), h('td.number', {}, amount(r.Values[0], c.Unit))]),
  h('table.' + c.Kind, {}));
}

function chart(c) {
  return h('section.card' + (c.Wide ? '.wide' : ''), {}, h('h2', {}, c.Title),
    c.Rows ? {columns, pairs: columns, points, bars, list: bars}[c.Kind](c) : h('p.faint', {}, c.Missing));
}
