// The source, with its layers, and two runs side by side.

const goToken = new RegExp([
  /(\/\/.*|\/\*[^]*?(?:\*\/|$))/, /("(?:\\.|[^"\\\n])*"|`[^`]*`|'(?:\\.|[^'\\\n])*')/,
  /\b(break|case|chan|const|continue|default|defer|else|fallthrough|for|func|go|goto|if|import|interface|map|package|range|return|select|struct|switch|type|var)\b/,
  /\b(\d[\w.]*|nil|true|false|iota)\b/,
].map(part => part.source).join('|'), 'g');

// tokensOf gives each line's pieces, as pairs of a text and its kind. Lines count from one.
function tokensOf(file) {
  if (file.lines) return file.lines;
  const lines = [[], []], text = file.Text.replaceAll('\r\n', '\n').replace(/\n$/, '');
  const add = (piece, kind) => piece.split('\n').forEach((part, i) => {
    if (i > 0) lines.push([]);
    if (part) lines.at(-1).push([part, kind]);
  });
  let done = 0;
  for (const match of text.matchAll(goToken)) {
    add(text.slice(done, match.index));
    add(match[0], ['comment', 'string', 'keyword', 'constant'][match.slice(1).findIndex(Boolean)]);
    done = match.index + match[0].length;
  }
  add(text.slice(done));
  return file.lines = lines;
}

const highlighted = (file, line) => h('code', {}, (tokensOf(file)[line] ?? []).map(([text, kind]) => kind ? h('span.' + kind, {}, text) : text));

// setOf returns the runs of tests that reach a line, or nothing if it has no code.
function setOf(file, line) {
  const hasCode = file.Reach?.[line] && tokensOf(file)[line]?.some(([text, kind]) => kind !== 'comment' && /[^\s{}()]/.test(text));
  return hasCode ? page.Sets[file.Reach[line] - 1] ?? [] : undefined;
}

function members(runs) {
  const numbers = [];
  for (let i = 0, next = 0; i < runs.length; i += 2) {
    next += runs[i];
    for (let n = 0; n < runs[i + 1]; n++) numbers.push(next++);
  }
  return numbers;
}

function has(runs, number) {
  for (let i = 0, end = 0; i < runs?.length && end <= number; i += 2) {
    end += runs[i] + runs[i + 1];
    if (number < end) return number >= end - runs[i + 1];
  }
  return false;
}

function linesOf(test) {
  const its = page.Sets.map(runs => has(runs, test));
  return page.Files.map(file => {
    const ranges = [];
    file.Reach?.forEach((set, line) => {
      if (its[set - 1] && ranges.at(-1)?.[1] === line - 1) ranges.at(-1)[1] = line;
      else if (its[set - 1]) ranges.push([line, line]);
    });
    return {file, ranges};
  }).filter(one => one.ranges.length);
}

const hidden = new Set();
const signs = {coverage: '◐', mutants: '✱', suspicion: '!', slice: ''};
const missing = {mutants: 'No surviving mutant is recorded here.', suspicion: 'No suspect is recorded here.'};
let opened, fileList;

function sourceView(route) {
  const files = page.Files.filter(f => !f.Base), [, path, line, by] = /^(.*?)(?::(\d+))?(?:\/by\/(\d+))?$/s.exec(route);
  const file = path ? files.find(f => f.Path === path) : opened?.file ?? files[0];
  if (!file) return h('div.sheet', {}, note('This report has no file ' + path + '.'));
  if (opened?.file !== file || opened.by !== by) opened = openFile(files, file, by);
  opened.settle = () => opened.select(+line || 0);
  return opened;
}

function fileRow(file) {
  const lines = (file.Reach ?? []).filter(Boolean), reached = lines.filter(set => page.Sets[set - 1]?.length);
  return h('li', {}, link('file/' + file.Path, h('span', {}, file.Path), lines.length > 0 && h('small', {title: 'of its lines are reached'}, Math.floor(100 * reached.length / lines.length) + '%')));
}

// Lines are made in parts, as they come near the screen, so that a long file opens as fast as a short one.
const partSize = 200;

function openFile(files, file, by) {
  const last = tokensOf(file).length - 1, marks = new Map(), rows = new Map(), panel = h('aside', {'aria-live': 'polite'});
  for (const layer of page.Layers.toReversed()) for (const mark of file.Marks?.[layer] ?? []) marks.set(mark.Line, [...marks.get(mark.Line) ?? [], {layer, ...mark}]);
  const route = line => `file/${file.Path}:${line}` + (by ? '/by/' + by : '');
  const shownMarks = line => (marks.get(line) ?? []).filter(mark => !hidden.has(mark.layer));
  const state = line => {
    const set = setOf(file, line);
    return !set ? '' : by ? (has(set, +by) ? 'reached' : '') : set.length ? 'reached' : 'unreached';
  };
  const row = line => {
    const layers = [...new Set(marks.get(line)?.map(mark => mark.layer))];
    rows.set(line, h(['div', 'line', state(line), ...layers].filter(Boolean).join('.'), {'data-line': line},
      h('a', {href: href(route(line)), tabindex: -1}, line), h('span.signs', {}, layers.map(layer => h('i.' + layer, {}, signs[layer]))), highlighted(file, line)));
    return rows.get(line);
  };
  const parts = Array.from({length: Math.ceil(last / partSize)}, (_, i) => h('div', {style: `min-height: ${20 * Math.min(partSize, last - i * partSize)}px`}));
  const make = i => parts[i].firstChild || parts[i].append(...Array.from({length: Math.min(partSize, last - i * partSize)}, (_, k) => row(i * partSize + k + 1)));
  const go = line => location.replace(href(route(Math.max(1, Math.min(line, last)))));
  const click = event => event.target.closest('.line') && !String(getSelection()) && go(+event.target.closest('.line').dataset.line);
  const code = h('div.code', {tabindex: 0, role: 'region', 'aria-label': file.Path, click}, h('div', {}, parts));
  const watcher = new IntersectionObserver(seen => seen.forEach(one => one.isIntersecting && make(parts.indexOf(one.target))), {root: code, rootMargin: '2000px'});
  parts.forEach(part => watcher.observe(part));
  make(0);

  let current = 0;
  const tell = () => {
    const set = setOf(file, current), tests = set && members(set).map(number => page.Tests[number]);
    panel.replaceChildren(h('div', {}, h('h2', {}, current ? 'Line ' + current : file.Path),
      shownMarks(current).map(mark => h('pre.mark.' + mark.layer, {}, mark.Text)),
      !current && [h('p.faint', {}, 'Click a line for what is known of it.'), page.Layers.map(layer => !file.Marks?.[layer]?.length && missing[layer] && h('p.faint', {}, missing[layer]))],
      current > 0 && page.Tests.length > 0 && (!file.Reach ? h('p.faint', {}, 'No test has a record.') : !tests ? h('p.faint', {}, 'No statement is here.') :
        [h('h3', {}, tests.length ? `Tests that reach it: ${tests.length}` : 'No test reaches it'), some(tests, t => h('li', {title: t.Package}, verdict(t.Verdict), ' ', testLink(t)))])));
  };
  const boxes = page.Layers.map(layer => h('input', {type: 'checkbox', checked: !hidden.has(layer), change: () => (hidden.delete(layer) || hidden.add(layer), paint())}));
  const paint = () => (page.Layers.forEach(layer => code.classList.toggle('show-' + layer, !hidden.has(layer))), tell());
  fileList ??= h('nav.files', {'aria-label': 'Files'}, filtered('Find a file', files, f => f.Path, found => some(found, fileRow)));
  const view = h('div.source', {}, fileList, h('section', {},
    h('div.tools', {}, h('h2', {}, file.Path), page.Layers.map((layer, i) => h('label', {}, boxes[i], ' ', h('i.' + layer, {}, signs[layer]), ' ' + layer))),
    by && h('p.note', {}, 'Lit: the lines of ', testLink(page.Tests[by] ?? {}), '. ', link('file/' + file.Path, 'Show all the tests.')), file.Notes?.map(note), code), panel);
  paint();

  view.select = line => {
    for (const a of fileList.querySelectorAll('a')) a.ariaCurrent = a.firstChild.textContent === file.Path ? 'page' : null;
    rows.get(current)?.classList.remove('current');
    const isNear = Math.abs(line - current) === 1 && current > 0;
    if ((current = Math.min(line, last)) > 0) {
      make(Math.floor((current - 1) / partSize));
      const box = rows.get(current).getBoundingClientRect(), room = code.getBoundingClientRect();
      rows.get(current).classList.add('current');
      if (box.top < room.top || box.bottom > room.bottom) code.scrollTop += box.top - room.top - (isNear && box.top > room.top ? room.height - 40 : isNear ? 0 : room.height / 3);
    }
    tell();
  };
  const seek = step => {
    for (let line = current + step; line > 0 && line <= last; line += step) {
      if (shownMarks(line).length || !hidden.has('coverage') && state(line) === 'unreached' && state(line - 1) !== 'unreached') return go(line);
    }
  };
  const turn = step => location.hash = href('file/' + files.at((files.indexOf(file) + step) % files.length).Path);
  view.keys = {j: () => go(current + 1), k: () => go(current - 1), n: () => seek(1), p: () => seek(-1), ']': () => turn(1), '[': () => turn(-1)};
  boxes.forEach((box, i) => view.keys[i + 1] = () => box.click());
  return Object.assign(view, {file, by});
}

function split(s) {
  const sides = h('div.sides', {});
  const pane = (side, k) => {
    const file = page.Files[side?.File], lines = side && Array.from({length: 9}, (_, i) => side.Line - 4 + i).filter(line => line > 0 && line < tokensOf(file).length);
    return h('div.side' + k, {}, h('h3', {}, ['Base', 'Now'][k], ' ', verdict(s.Verdicts[k]), ' ', side && h('span.faint', {}, `${file.Path}:${side.Line}`)), !side ? h('p.faint', {}, 'There is no such statement.') : [
      h('div.code', {}, h('div', {}, lines.map(line => h('div.line' + (line === side.Line ? '.parted' : ''), {}, h('a', {}, line), highlighted(file, line))))),
      h('pre.value', {}, (side.Value ? '→ ' + side.Value : side.Times ? 'run' : 'does not do what the other side does') + (side.Times > 1 ? ` (differs ${side.Times} times)` : ''))]);
  };
  const places = s.Places ?? [], open = i => sides.replaceChildren(...places[i].map(pane));
  const name = (pair, i) => `${i ? 'then' : 'first'} at ${page.Files[(pair[1] ?? pair[0]).File].Path}:${(pair[1] ?? pair[0]).Line}`;
  if (places.length) open(0);
  return h('section.card', {}, h('div.tools', {}, h('h2', {}, s.Test),
    places.length > 0 ? h('select', {'aria-label': 'Place', change: event => open(event.target.selectedIndex)}, places.map((pair, i) => h('option', {}, name(pair, i)))) :
      [verdict(s.Verdicts[0]), '→', verdict(s.Verdicts[1]), 'No traced statement shows why.']), sides);
}
