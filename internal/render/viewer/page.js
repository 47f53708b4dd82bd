// The frame, the links and the keys. All text goes into the page as text nodes, never as markup.

const page = JSON.parse(document.getElementById('data').textContent);
for (const name of ['Facts', 'Notes', 'Charts', 'Splits', 'Files', 'Tests', 'Sets', 'Layers']) page[name] ??= [];

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split('.');
  return fill(document.createElement(name), {class: classes.join(' ') || false, ...attributes}, children);
}

const href = route => '#' + route.split('/').map(part => encodeURIComponent(part).replaceAll('%3A', ':')).join('/');
const link = (route, ...children) => h('a', {href: href(route)}, children);
const testLink = t => link(`test/${t.Package}/${t.Name}`, t.Name);
const note = text => h('p.note', {role: 'note'}, text);
const when = seconds => new Date(seconds * 1000).toLocaleString([], {dateStyle: 'medium', timeStyle: 'short'});
const verdict = word => h('span.verdict.' + ({pass: 'pass', fail: 'fail'}[word] ?? 'other'), {}, word || 'no record');

// some shows a long list a part at a time.
function some(items, show, list = h('ul.plain', {})) {
  const more = h('button', {click: () => add()});
  let shown = 0;
  function add() {
    list.append(...items.slice(shown, shown += 200).map(show));
    more.textContent = `Show more of the other ${items.length - shown}`;
    more.hidden = shown >= items.length;
  }
  add();
  return [list, more];
}

// filtered puts a box above a list, which narrows it to the items whose text has all the words typed.
function filtered(label, items, text, show) {
  const results = h('div', {}, show(items));
  const input = event => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    const found = items.filter(item => words.every(word => text(item).toLowerCase().includes(word)));
    results.replaceChildren(h('div', {}, found.length ? show(found) : note('Nothing matches.')));
  };
  const keydown = event => event.key === 'Enter' && results.querySelector('a')?.click();
  return [h('input', {type: 'search', placeholder: label + ' ( / )', 'aria-label': label, input, keydown}), results];
}

function overview() {
  return h('div.sheet', {},
    h('div.facts', {}, page.Facts.map(([figure, what]) => h('div', {}, h('b', {}, figure), what))),
    page.Notes.map(note), page.Splits.length > 0 && some(page.Splits, split, h('div', {})), h('div.charts', {}, page.Charts.map(chart)));
}

function testList() {
  const order = page.Tests.toSorted((a, b) => (b.Verdict === 'fail') - (a.Verdict === 'fail'));
  return h('div.sheet', {}, filtered('Find a test', order, t => `${t.Package} ${t.Name} ${t.Verdict}`, found => some(found,
    t => h('tr', {}, h('td', {}, verdict(t.Verdict)), h('td', {}, testLink(t)), h('td.faint', {}, t.Package), h('td.number', {}, amount(t.Seconds ?? 0, 's')), h('td.faint', {}, t.Why)),
    h('table', {}, h('tr', {}, ['Verdict', 'Test', 'Package', 'Time', 'Why it last ran'].map(name => h('th', {}, name)))))));
}

function testView(name) {
  const number = page.Tests.findIndex(t => `${t.Package}/${t.Name}` === name), t = page.Tests[number];
  if (!t) return h('div.sheet', {}, note('This report has no test ' + name + '.'));
  const reached = linesOf(number), route = (file, line) => `file/${file.Path}:${line}/by/${number}`;
  return h('div.sheet', {},
    h('h2', {}, t.Name, ' ', verdict(t.Verdict)), h('p.faint', {}, `${t.Package} · ${amount(t.Seconds ?? 0, 's')}`),
    t.Stale && note('Its record is older than the source: ' + t.Stale + '.'),
    t.Flaky > 0 && note(`Times that its verdict has changed with nothing else: ${t.Flaky}.`),
    h('h3', {}, 'Why it last ran'), h('p', {}, t.Why ? `${t.Why} (${when(t.When)})` : 'That was not noted in this folder.'),
    t.Output && [h('h3', {}, 'Output'), h('pre', {}, t.Output)],
    h('h3', {}, 'Its lines'), reached.length === 0 && h('p', {}, 'It is not known to reach any code in this report.'),
    some(reached, ({file, ranges}) => h('li', {}, link(route(file, ranges[0][0]), h('b', {}, file.Path)), ' ',
      ranges.map(([from, to]) => [link(route(file, from), from === to ? from : `${from}–${to}`), ' ']))));
}

const main = h('main', {});
const tabs = [['overview', 'Overview', true], ['file', 'Source', page.Files.some(f => !f.Base)], ['test', 'Tests', page.Tests.length > 0]].filter(tab => tab[2]);

function show() {
  let route = location.hash.slice(1);
  try { route = decodeURIComponent(route); } catch { /* it is shown as not found */ }
  const [, kind, rest] = /^([^/]*)\/?(.*)$/s.exec(route || page.Start || 'overview');
  const view = kind === 'file' ? sourceView(rest) : kind !== 'test' ? overview() : rest ? testView(rest) : testList();
  if (main.firstChild !== view) main.replaceChildren(view), main.scrollTo(0, 0);
  for (const tab of document.querySelectorAll('header nav a')) tab.ariaCurrent = tab.hash === '#' + kind ? 'page' : null;
  view.settle?.();
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = isDark ? 'light' : 'dark';
}

addEventListener('keydown', event => {
  if (event.key === 'Escape') document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.type === 'search') return;
  const tab = tabs.find(tab => tab[1][0].toLowerCase() === event.key);
  const action = {d: switchTheme, '/': () => document.querySelector('[type=search]')?.focus(), ...main.firstChild.keys}[event.key] ?? (tab && (() => location.hash = tab[0]));
  if (action) action(), event.preventDefault();
});
addEventListener('hashchange', show);

document.body.append(
  h('header', {}, h('h1', {}, h('span', {}, 'winnow '), page.Title), h('nav', {}, tabs.map(([route, label]) => link(route, label))),
    h('span.faint', {}, when(page.Made)), h('button', {click: switchTheme}, 'Light or dark')),
  main,
  h('footer', {}, [...tabs.map(tab => [tab[1][0].toLowerCase(), tab[1].toLowerCase()]), ['d', 'dark'],
    ...(tabs.length > 1 ? [['/', 'find'], ['j k', 'line'], ['n p', 'marked line'], ['[ ]', 'file'], ['1 2 3', 'layers']] : [])].map(([key, what]) => h('span', {}, h('kbd', {}, key), ' ' + what))));
show();
