// The list of tests: which one is shown, the filter, and the keyboard.
const [list, filter, summary] = ["tests", "filter", "summary"].map(id => document.getElementById(id));
const stem = summary ? "" : document.title.split(".")[0] + "_";
const headings = new Map();
const tests = [...document.querySelectorAll("template[data-name]")].map(template => {
  const {key, name, status, group} = template.dataset;
  if (group && !headings.has(group)) {
    headings.set(group, list.appendChild(Object.assign(document.createElement("li"), {className: "group", textContent: group, title: group})));
  }
  const link = Object.assign(document.createElement("a"), {href: "#" + encodeURIComponent(key), className: status, title: status, tabIndex: -1});
  // Without the part that all names share, and free to wrap after each word.
  const label = name.startsWith(stem) ? name.slice(stem.length) : name;
  link.append(...label.split(/(?<=_)/).flatMap(word => [word, document.createElement("wbr")]));
  list.appendChild(document.createElement("li")).append(link);
  return {template, key, name, status, group, link};
});

const counts = new Map();
for (const {status} of tests) counts.set(status, (counts.get(status) ?? 0) + 1);
document.getElementById("tally").textContent = [...counts].map(([status, count]) => `${count} ${status}`).join(", ");

// The test that the address names. With none named, the summary, or else the first test that needs attention.
function show() {
  const first = summary ? undefined : tests.find(test => ["mismatch", "invalid"].includes(test.status)) ?? tests[0];
  const named = unescaped(location.hash.slice(1));
  const chosen = named ? tests.find(test => test.key === named) : first;
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  chosen?.link.setAttribute("aria-current", "page");
  chosen?.link.scrollIntoView({block: "nearest"});
  const missing = Object.assign(document.createElement("h2"), {textContent: `This page has no test called "${named}".`});
  display((chosen?.template ?? (named ? null : summary))?.content.cloneNode(true) ?? missing);
  main.focus({preventScroll: true});
  // On a narrow screen the test lies below the list.
  if (named && main.offsetTop > 0) {
    main.scrollIntoView();
    main.querySelector("[aria-selected]")?.scrollIntoView({block: "nearest", inline: "center"});
  }
}

function unescaped(text) {
  try { return decodeURIComponent(text); } catch { return text; }
}

function narrow() {
  const words = filter.value.toLowerCase().split(/\s+/);
  const groups = new Set();
  for (const {name, status, group, link} of tests) {
    link.parentNode.hidden = !words.every(word => `${name} ${status} ${group}`.toLowerCase().includes(word));
    if (!link.parentNode.hidden) groups.add(group);
  }
  for (const [group, heading] of headings) heading.hidden = !groups.has(group);
  document.getElementById("nothing").hidden = groups.size > 0;
}

// The list is no stop for Tab: the arrows walk it from the filter, and Enter opens a test.
addEventListener("keydown", event => {
  const links = tests.map(test => test.link).filter(link => !link.parentNode.hidden);
  const at = links.indexOf(event.target);
  const inFilter = event.target === filter;
  const action = {
    "/": !inFilter && (() => { filter.focus(); filter.select(); }),
    Escape: main.contains(event.target) && (() => (links.find(link => link.ariaCurrent) ?? filter).focus()),
    Enter: inFilter && (() => links[0]?.click()),
    ArrowDown: (inFilter || at >= 0) && (() => links[at + 1]?.focus()),
    ArrowUp: at >= 0 && (() => (links[at - 1] ?? filter).focus()),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
list.addEventListener("click", ({target}) => target.closest("a") && setTimeout(() => main.focus({preventScroll: true})));
filter.addEventListener("input", narrow);
addEventListener("pageshow", narrow);  // the browser has put the filter's text back by then
addEventListener("hashchange", show);
show();
